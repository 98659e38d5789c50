//! Types, exact numbers, unknowns, marks and conversion.
