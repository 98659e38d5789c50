//! Planning: finds what exists, and decides a change for every instance.
//!
//! It takes the graph, the stored state, the variables and the options, and gives a plan. It changes nothing outside,
//! and leaves the stored state as it is. [`stages`] joins these, each of which takes and gives plain data:
//!
//! | Stage | Takes | Gives |
//! | --- | --- | --- |
//! | [`moves`] | The stored state | The state with each object at its new address |
//! | [`extent`] | That, the options, the last round | What is to be planned |
//! | [`reads`] | An object or a data source, and its provider | What the world has now |
//! | [`decide`] | The extent and the reads | [`decisions`]: a change or a deferral for each instance |
//! | [`settle`] | The decisions | The deletes that must wait, and the deferrals that no round could end |
//! | [`assemble`] | Both | The plan |
//! | [`verify`] | The plan | The errors and warnings that only the whole plan shows |
//!
//! A provider may be configured from what is planned for another object, so `decide` asks for each read when it gets
//! there. No stage edits what an earlier one gave.

mod assemble;
mod decide;
mod decisions;
mod departures;
mod earlier;
mod extent;
mod generate;
mod moves;
mod reads;
mod resources;
mod settle;
mod stages;
mod verify;

pub use self::departures::departures;
pub use self::moves::keep_moves;
pub use self::stages::{import, plan, plan_next};
