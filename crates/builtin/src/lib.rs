//! Providers that run in process.
