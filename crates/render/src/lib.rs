//! Plans, state, diagnostics and events as text and JSON.
