//! `terrane output`

use std::collections::BTreeMap;

use terrane_addr::Name;
use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_render::{json, text};
use terrane_secrets::{Secrets, borrowed_by, may_have_copies};
use terrane_state::{self as state, State};

use super::{Command, Context, Exit, Outcome};
use crate::args::{self, Flag, flags};
use crate::project::providers::{Plugins, adopt_registry};
use crate::project::{Project, read_state};
use crate::ui::Output;

pub const COMMAND: Command = Command {
    name: "output",
    summary: "Show the outputs of the root module.",
    description: "It reads them from the state. A sensitive output, or a copy of a secret, is shown only by name, or as JSON.",
    operands: "[NAME]",
    max_operands: 1,
    flags: &[&[flags::JSON, RAW, SHOW_SENSITIVE, flags::STATE], flags::VARIABLES],
    lacks: &[],
    output: Output::Data,
    run,
};

const RAW: Flag = Flag::switch("raw", "Print a string, number or bool as it is, with no newline.");
const SHOW_SENSITIVE: Flag = Flag::switch("show-sensitive", "Show sensitive values in the list too.");

fn run(context: &'static Context) -> Outcome {
    let Context { args, ui, .. } = context;
    let (as_json, raw, name) = (args.is_on(&flags::JSON), args.is_on(&RAW), args.operands.first());
    if as_json && raw {
        return Err(args::conflict(&flags::JSON, &RAW).into());
    }
    if raw && name.is_none() {
        return Err(args::invalid(&RAW, "needs the name of an output").into());
    }
    let state = &read_state(context)?.state;
    let mut outputs = state.outputs.clone();
    if outputs.is_empty() && !as_json {
        ui.report([Diagnostic::warning("No outputs", "The state has no outputs. They are saved by an apply.")]);
        return Ok(Exit::Success);
    }
    let Some(name) = name else {
        if args.is_on(&SHOW_SENSITIVE) && !as_json {
            outputs.values_mut().for_each(|output| output.sensitive = false);
        } else if !as_json && outputs.values().any(|output| !output.sensitive) && may_have_copies(state) {
            hide_copies(context, state, &mut outputs)?;
        }
        ui.print(&if as_json { json::outputs(&outputs) } else { text::outputs(&outputs) });
        return Ok(Exit::Success);
    };
    let output = outputs.get(name.as_str()).ok_or_else(|| {
        let hint = did_you_mean(name, outputs.keys());
        Diagnostic::error(
            "Output not found",
            format!("The state has no output {name:?}.{hint} An apply saves new ones."),
        )
    })?;
    match (as_json, raw) {
        (true, _) => ui.print(&json::value(&output.value)),
        (_, true) => ui.print_exact(&text::raw(name, &output.value)?),
        _ => ui.print(&(text::value(&output.value) + "\n")),
    }
    Ok(Exit::Success)
}

/// As in the list after an apply.
fn hide_copies(
    context: &Context,
    state: &'static State,
    outputs: &mut BTreeMap<Name, state::Output>,
) -> Result<(), Diagnostics> {
    let config = Project::load_most(context)?.config;
    let state = adopt_registry(state, config);
    // The command must work where no plugin is installed. Without schemas, more is taken for a copy.
    let plugins = Plugins::locate(context, config, &[state])
        .or_else(|_| Plugins::locate(context, &Config::of_root(Default::default()), &[]))?;
    let borrowed = borrowed_by(state, Some(&plugins.handles));
    let secrets = Secrets::of_state(state, &borrowed, &plugins.handles);
    outputs.values_mut().for_each(|output| output.sensitive |= secrets.in_outputs().is_in(&output.value));
    Ok(())
}
