//! Runs the real `terrane` on small configurations. Each file is one topic, and `harness` is what they share.

mod arguments;
mod backend;
mod completion;
mod console;
mod crashes;
mod describing;
mod formatting;
mod harness;
mod importing;
mod json_forms;
mod lifecycle;
mod locking;
mod logging;
mod modules;
mod plugins;
mod provisioners;
mod rounds;
mod saved_plans;
mod showing;
mod state_edits;
mod state_files;
mod testing;
mod variables;
mod visibility;
mod workspaces;
