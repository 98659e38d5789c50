//! Block schemas, proposed values, validity checks and wire codecs. Knows nothing of syntax or transports.

mod block;
mod compatible;
mod conform;
pub mod msgpack;
mod plan_check;
mod propose;
mod select;
mod shape;

pub use block::{Attribute, Block, Description, NestedBlock, NestedType, Nesting, Schema};
pub use compatible::{check_compatible, check_value_compatible};
pub use conform::{coerce, normalize_legacy};
pub use plan_check::check_plan;
pub use propose::{planned_data, proposed};
pub use select::{sensitive_paths, without_computed_only, without_write_only};
