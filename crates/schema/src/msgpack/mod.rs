//! Values in the MessagePack form of the plugin protocol. Marks are ignored.

mod decode;
mod encode;

pub use decode::decode;
pub use encode::encode;

/// Every extension is an unknown value. This one holds a map of refinements, with the keys below.
const REFINED_UNKNOWN: i8 = 12;

const IS_NULL: u8 = 1;
const PREFIX: u8 = 2;
const MIN: u8 = 3;
const MAX: u8 = 4;
const MIN_LENGTH: u8 = 5;
const MAX_LENGTH: u8 = 6;
