//! Provider and module installation, and the lock file.
