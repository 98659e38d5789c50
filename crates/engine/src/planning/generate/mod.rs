//! Finds a `resource` block under which an imported object stays as it is.
//!
//! A schema does not say which arguments conflict, which values are valid or what the defaults are. So the provider is
//! asked. The first draft has nothing blank, deprecated or secret. What validation refuses is taken out, and what a plan
//! would change is put back. What cannot be put back goes into `ignore_changes`.

mod draft;
mod settings;
mod text;

pub use self::draft::resource_block;
