//! Provisioners: commands that run when an object has been created, or before it is destroyed.
//!
//! A block is decoded against its schema, and then run. When it runs, and what is reported of that, is for the apply.

mod argument;
mod connection;
mod file;
mod local_exec;
mod provisioner;
mod remote_exec;

pub use self::provisioner::{decode, schema, validate};
