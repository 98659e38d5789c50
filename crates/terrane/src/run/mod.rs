//! A run: the time for which a command holds the state and drives the engine.

pub mod advice;
pub mod apply;
pub mod deprecation;
pub mod edit;
pub mod files;
pub mod generated;
mod held;
pub mod options;
mod rounds;
pub mod saved;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use terrane_addr::Name;
use terrane_config::{Config, Input};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Engine, Setup};
use terrane_plan::{Event, EventSink, Plan};
use terrane_render::{Progress, text};
use terrane_review::PlanReview;
use terrane_state::{Snapshot, State};

use crate::args::flags;
use crate::commands::{Context, Outcome};
use crate::log::{self, log};
use crate::project::backend::{self, Place};
use crate::project::providers::{Plugins, adopt_registry};
use crate::project::{Project, recovery, variables};
use crate::until_exit;
pub use held::Held;

pub const DEFAULT_PARALLELISM: usize = 10;

pub struct Run {
    context: &'static Context,
    pub snapshot: &'static Snapshot,
    progress: Option<Progress>,
    /// The summary and address of each warning that [`Run::advise`] has given.
    advised: Mutex<BTreeSet<(String, Option<String>)>>,
}

/// What the engine needs to make a plan.
pub struct Planner {
    pub state: &'static State,
    pub inputs: BTreeMap<Name, Input>,
    pub plugins: Plugins,
}

pub struct Silent;

impl EventSink for Silent {
    fn emit(&self, _: Event) {}
}

impl EventSink for Run {
    fn emit(&self, event: Event) {
        log::event(&event);
        if let Some(progress) = &self.progress {
            progress.emit(event);
        }
    }

    fn tally(&self, done: usize, total: usize) {
        if let Some(progress) = &self.progress {
            progress.tally(done, total);
        }
    }
}

impl Run {
    /// Does `work` under the state's lock, which is released however that ends.
    pub fn writing(
        context: &'static Context,
        place: &Place,
        operation: &str,
        work: impl FnOnce(&Run, &Held<'_>) -> Outcome,
    ) -> Outcome {
        let held = Held::take(context, place, operation)?;
        let outcome = work(&Run::new(context, held.snapshot()), &held);
        match held.finish() {
            Ok(()) => outcome,
            Err(error) => Err(outcome.err().unwrap_or_default().into_iter().chain([error]).collect()),
        }
    }

    /// Like [`Run::writing`], but obeys `-backup` and `-state-out`. The file that is written is the one that is locked.
    pub fn redirected(
        context: &'static Context,
        place: &Place,
        operation: &str,
        work: impl FnOnce(&Run, &Held<'_>) -> Outcome,
    ) -> Outcome {
        let args = &context.args;
        if place.remote().is_some() {
            let given = flags::STATE_FILES.iter().filter(|flag| args.value(flag).is_some_and(|path| path != "-"));
            given.for_each(|flag| backend::warn_of_local_option(context, flag, place));
            return Run::writing(context, place, operation, work);
        }
        let Some(out) = files::other_output(context, place) else {
            return Run::writing(context, &files::with_backup(context, place, &[])?, operation, work);
        };
        Run::writing(context, &files::with_backup(context, &out, &[place])?, operation, |at_out, held| {
            let source = until_exit(place.read()?);
            let (old, new) = (&source.state, &at_out.snapshot.state);
            if !new.is_empty() && (old.lineage != new.lineage || old.serial < new.serial) {
                let detail =
                    format!("{out} holds a state that is newer than {place} or unrelated to it. It is not read.");
                context.ui.report([Diagnostic::warning("-state-out overwrites another state", detail)]);
            }
            held.source.set(Some(&source.state));
            work(&Run::new(context, source), held)
        })
    }

    /// For a plan. Under `-lock=false` it writes nothing at all: a journal that it finds may be that of a live apply.
    pub fn planning(context: &'static Context, place: &Place, work: impl FnOnce(&Run) -> Outcome) -> Outcome {
        if context.args.is_on(&flags::LOCK) {
            return Run::writing(context, place, "OperationTypePlan", |run, _| work(run));
        }
        held::watch_signals(context)?;
        work(&Run::new(context, until_exit(place.read()?)))
    }

    fn new(context: &'static Context, snapshot: &'static Snapshot) -> Run {
        let Context { args, ui, .. } = context;
        let State { lineage, serial, instances, .. } = &snapshot.state;
        log!(Info, "Read the state. Lineage: {lineage:?}, serial: {serial}, instances: {}", instances.len());
        let warnings = recovery::warnings(snapshot);
        if !warnings.is_empty() {
            // At once, since they must come before a request for approval or a second create.
            ui.report(warnings);
            ui.show_diagnostics();
        }
        let progress = match &ui.stream {
            Some(stream) => Some(Progress::json(stream.clone())),
            None => {
                (!args.is_on(&flags::CONCISE)).then(|| Progress::text(ui.printer.clone(), ui.style, ui.secrets.clone()))
            }
        };
        Run { context, snapshot, progress, advised: Mutex::default() }
    }

    pub fn events(&self) -> &dyn EventSink {
        self
    }

    pub fn planner(&self, project: &Project) -> Result<Planner, Diagnostics> {
        let state = adopt_registry(&self.snapshot.state, project.config);
        let plugins = Plugins::locate(self.context, project.config, &[state])?;
        let root = project.config.root();
        let inputs = variables::resolve(self.context, &project.inputs, root, |variable| variable.default.is_none())?;
        Ok(Planner { state, inputs, plugins })
    }

    pub fn show_plan(&self, plan: &Plan, config: &Config, plugins: &Plugins) -> Result<(), Diagnostics> {
        log!(Info, "Planned: {:?}", plan.counts());
        let ui = &self.context.ui;
        match &ui.stream {
            Some(stream) => stream.plan(plan),
            None => ui.print(&text::plan(&PlanReview::new(plan, config, &plugins.handles), ui.style)?),
        }
        Ok(self.advise(plan, config)?)
    }
}

pub fn engine<'a>(
    context: &'a Context,
    config: &'a Config,
    workspace: &'a str,
    plugins: &'a Plugins,
    events: &'a dyn EventSink,
) -> Result<Engine<'a>, Diagnostics> {
    context.ui.hide(deprecation::Hidden::new(&context.args, config)?);
    // tofu takes 0 for the default too.
    let parallelism = context.args.number(&flags::PARALLELISM)?.filter(|&calls| calls > 0);
    let defers = rounds::deferral_is_on(context)?;
    let engine = Engine::new(Setup {
        config,
        context: until_exit(terrane_os::Context::of_process().expect("the run has started in this folder")),
        providers: &plugins.handles,
        events,
        interrupt: &context.interrupt,
        workspace,
        parallelism: parallelism.unwrap_or(DEFAULT_PARALLELISM),
        original_dir: &context.environment.launch_dir,
    })?;
    Ok(engine.with_transport(&context.ssh).deferring(defers).confiding_in(&*context.ui.secrets))
}
