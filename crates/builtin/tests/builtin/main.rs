//! The built-ins through the provider interface. Expected results were recorded from the real plugins.

mod context;
mod driver;
mod ignition;
mod local;
mod random;
mod schemas;
mod template;
mod terraform;
mod time;
