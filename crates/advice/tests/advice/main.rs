//! Plans written as data, and the warnings that they draw.

mod deletion;
mod facts;
mod fixture;
mod ignition;
mod objects;
