//! What terrane asks of the operating system. Knows nothing of Terraform.

mod context;

pub use context::Context;
