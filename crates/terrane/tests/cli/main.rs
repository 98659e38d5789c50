//! Runs the real `terrane` on small configurations. Each file is one topic, and `harness` is what they share.

mod arguments;
mod backend;
mod crashes;
mod harness;
mod lifecycle;
mod locking;
mod plugins;
mod saved_plans;
mod showing;
mod variables;
