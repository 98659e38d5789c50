//! Expressions, and bodies decoded against a schema.
