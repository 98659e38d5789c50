//! HCL and its JSON form.
