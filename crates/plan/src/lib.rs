//! Changes as plain data, and the saved plan.
