//! The language's function library.
