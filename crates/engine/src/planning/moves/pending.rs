//! Keeps a command that edits the state from spoiling a move that the next plan would make.
//!
//! An object at the destination of a resource or a module blocks all of its move, and the plan then deletes what stays.

use terrane_addr::{Mode, ResourceInstance};
use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics, Result};
use terrane_state::State;
use terrane_state::edit::Move;

use super::apply::Moves;

/// Makes those moves in `edited` that were pending in `before` and that the edit would block, and leaves the others.
pub fn keep_moves(config: &Config, before: &State, edited: &mut State) -> Result<Vec<Move>> {
    // No plan can be made while the moves contradict each other, so there is nothing to spoil.
    let Ok((_, Moves { origins: mut pending, .. })) = Moves::apply(config, before) else {
        return Ok(Vec::new());
    };
    let mut made = Vec::new();
    loop {
        pending.retain(|_, from| from.resource.mode == Mode::Managed && edited.instances.contains_key(from));
        let (_, later) = Moves::apply(config, edited)?;
        let blocked: Vec<_> = pending.extract_if(.., |to, from| later.origin(to) != Some(from)).collect();
        if blocked.is_empty() {
            return Ok(made);
        }
        for (to, from) in blocked {
            // Only the provider can give an object another type.
            if edited.instances.contains_key(&to) || to.resource.type_name != from.resource.type_name {
                return Err(in_the_way(&from, &to));
            }
            let instance = edited.instances.remove(&from).expect("a pending move has its source in the state");
            edited.instances.insert(to.clone(), instance);
            made.push(Move { from, to });
        }
    }
}

pub fn in_the_way(from: &ResourceInstance, to: &ResourceInstance) -> Diagnostics {
    let detail = format!(
        "The next plan moves {from} to {to}. This command would block that move, and the plan would destroy the \
         object instead. Apply the move first, as with \"terrane apply -refresh-only\"."
    );
    Diagnostic::error("A move is pending", detail).into()
}
