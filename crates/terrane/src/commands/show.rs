//! `terrane show`

use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{OutlineKind, OutlineNode};
use terrane_plan::{SavedPlan, SavedPlanError};
use terrane_render::{html, json, text};
use terrane_review::{PlanReview, Schemas, StateReview};
use terrane_state::{LocalPaths, State, decrypt_journal};

use super::{Command, Context, Exit, Outcome};
use crate::args::{self, Flag, flags};
use crate::project::backend::Place;
use crate::project::modules::Alone;
use crate::project::providers::{Plugins, adopt_registry};
use crate::project::{Project, encryption, read_state, state_error, variables, workspace};
use crate::run::{self, saved};
use crate::ui::Output;
use crate::until_exit;

pub const COMMAND: Command = Command {
    name: "show",
    summary: "Show the state, a saved plan or the configuration.",
    description: "FILE is a saved plan or a state file. The JSON form holds sensitive values.",
    operands: "[FILE]",
    max_operands: 1,
    flags: &[
        &[flags::JSON, HTML, STATE, PLAN, CONFIG, MODULE, flags::SHOW_SENSITIVE, flags::DIFF, flags::NO_WARN],
        flags::VARIABLES,
    ],
    lacks: &[],
    output: Output::Data,
    run,
};

const HTML: Flag = Flag::switch("html", "Show a saved plan as one web page that needs nothing else.");
const STATE: Flag = Flag::switch("state", "Show the current state. This is the default.");
const PLAN: Flag = Flag::with_value("plan", "PATH", "Show this saved plan.");
const CONFIG: Flag = Flag::switch("config", "Show the configuration. It needs -json.");
const MODULE: Flag = Flag::with_value("module", "DIR", "Show what one module declares, with no init. It needs -json.");

fn run(context: &'static Context) -> Outcome {
    let args = &context.args;
    if args.is_on(&HTML) {
        if let Some(other) = [flags::JSON, flags::SHOW_SENSITIVE].iter().find(|flag| args.is_on(flag)) {
            return Err(args::conflict(&HTML, other).into());
        }
        if args.value(&PLAN).is_none() && args.operands.is_empty() {
            return Err(args::invalid(&HTML, "needs a saved plan, as \"terrane plan -out=FILE\" writes it").into());
        }
    }
    let asked =
        (args.is_on(&STATE), args.value(&PLAN), args.is_on(&CONFIG), args.value(&MODULE), args.operands.first());
    let text = match asked {
        (_, None, false, None, None) => show_state(context, &read_state(context)?.state, Origin::Workspace)?,
        (false, Some(path), false, None, None) => show_plan(context, saved::read(context, path)?)?,
        (false, None, true, None, None) => show_config(context)?,
        (false, None, false, Some(dir), None) => show_module(context, dir)?,
        (false, None, false, None, Some(path)) => show_file(context, path)?,
        _ => {
            let detail = "Give only one of -state, -plan, -config, -module and a file.";
            return Err(Diagnostic::error("Conflicting options", detail).into());
        }
    };
    context.ui.print(&text);
    Ok(Exit::Success)
}

fn show_file(context: &'static Context, path: &str) -> Result<String, Diagnostics> {
    let bytes = saved::bytes(path)?;
    if let Some(saved) = saved::open(context, path, &bytes)? {
        return show_plan(context, saved);
    }
    if context.args.is_on(&HTML) {
        return Err(args::invalid(&HTML, &format!("needs a saved plan, and {path} is not one")).into());
    }
    let encryption = &encryption::here(context, &Default::default())?.state;
    // A journal that was kept after a conflict is for the user to read.
    if let Some(text) = decrypt_journal(&bytes, path.as_ref(), encryption) {
        return Ok(String::from_utf8_lossy(&text.map_err(state_error)?).into_owned());
    }
    let snapshot = Place::local(LocalPaths::new(context.os.locate(path)), encryption).read()?;
    if !snapshot.exists() {
        return Err(saved::unreadable(path, SavedPlanError::NotAPlan).into());
    }
    show_state(context, &until_exit(snapshot).state, Origin::File)
}

#[derive(PartialEq)]
enum Origin {
    Workspace,
    /// It may have come from anywhere, so the other states that it names are not read.
    File,
}

fn show_state(context: &'static Context, state: &'static State, origin: Origin) -> Result<String, Diagnostics> {
    let config: &Config = match state.instances.is_empty() {
        true => until_exit(Config::of_root(Default::default())),
        false => Project::load(context)?.config,
    };
    let state = adopt_registry(state, config);
    let plugins = Plugins::locate(context, config, &[state])?;
    match context.args.is_on(&flags::JSON) {
        true => json::state(state, Schemas(&plugins.handles)),
        false => {
            let style = context.ui.style;
            let readers = Some(&plugins.handles).filter(|_| origin == Origin::Workspace && !style.show_sensitive);
            let borrowed = terrane_secrets::borrowed_by(state, readers);
            text::state(&StateReview::new(state, Some(config), &borrowed, &plugins.handles), style)
        }
    }
}

fn show_plan(context: &'static Context, saved: &'static SavedPlan) -> Result<String, Diagnostics> {
    let (config, plan) = (saved::config(context, saved)?, &saved.plan);
    let plugins = Plugins::locate(context, config, &[&plan.previous_state, &plan.prior_state])?;
    if context.args.is_on(&HTML) {
        return show_page(context, saved, config, &plugins);
    }
    match context.args.is_on(&flags::JSON) {
        true => json::plan(plan, config, Schemas(&plugins.handles)),
        false => {
            context.ui.report(run::advice::warnings(context, plan, config)?);
            text::plan(&PlanReview::new(plan, config, &plugins.handles), context.ui.style)
        }
    }
}

fn show_page(context: &Context, saved: &SavedPlan, config: &Config, plugins: &Plugins) -> Result<String, Diagnostics> {
    let node = |OutlineNode { name, kind, needs }| html::Node {
        resource: (kind == OutlineKind::Resource).then_some(name),
        needs,
    };
    let outline = run::engine(context, config, &saved.workspace, plugins, &run::Silent)?.outline();
    let graph = outline.into_iter().map(node).collect();
    let warnings = &run::advice::warnings(context, &saved.plan, config)?;
    let setting = html::Setting { workspace: &saved.workspace, graph, warnings };
    html::plan(&PlanReview::new(&saved.plan, config, &plugins.handles), context.ui.style, setting)
}

fn show_module(context: &'static Context, dir: &str) -> Result<String, Diagnostics> {
    if !context.args.is_on(&flags::JSON) {
        return Err(args::invalid(&MODULE, "needs -json").into());
    }
    let (config, diagnostics) =
        Config::load_for_init(&Alone(dir), context.outside(&variables::gather(context)?, &workspace(context)?));
    // Its warnings would be about the empty modules that stand in for the called ones.
    json::root_module(&config.ok_or(diagnostics)?)
}

fn show_config(context: &'static Context) -> Result<String, Diagnostics> {
    if !context.args.is_on(&flags::JSON) {
        return Err(args::invalid(&CONFIG, "needs -json").into());
    }
    let config = Project::load(context)?.config;
    json::configuration(config, Schemas(&Plugins::locate(context, config, &[])?.handles))
}
