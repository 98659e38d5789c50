//! Providers in other processes.
