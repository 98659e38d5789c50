//! Each backend against its server, beside tofu. `.ci/backends` installs the servers and runs these tests.

mod azurerm;
mod gcs;
mod http;
mod kubernetes;
mod pg;
mod s3;
mod suite;
