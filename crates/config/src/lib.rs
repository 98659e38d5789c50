//! Modules as typed declarations.
