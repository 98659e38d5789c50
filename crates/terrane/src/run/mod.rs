//! A run: the time for which a command holds the state and drives the engine.

pub mod apply;
pub mod deprecation;
pub mod edit;
pub mod files;
pub mod generated;
pub mod options;
mod rounds;
pub mod saved;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use terrane_addr::Name;
use terrane_config::{Config, Input};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Engine, Setup};
use terrane_plan::{Event, EventSink, Plan};
use terrane_render::{Progress, text};
use terrane_state::{Backend, LocalBackend, LocalPaths, LockRequest, Session, Snapshot, State, StateError};

use crate::args::flags;
use crate::commands::{Context, Outcome};
use crate::log::{self, log};
use crate::project::providers::{Plugins, adopt_registry};
use crate::project::{Project, recovery, state_error, variables};
use crate::{signals, until_exit};

pub const DEFAULT_PARALLELISM: usize = 10;

pub struct Run {
    context: &'static Context,
    pub snapshot: &'static Snapshot,
    progress: Option<Progress>,
}

/// The right to change the state.
pub struct Held<'a> {
    session: &'static dyn Session,
    paths: &'a LocalPaths,
    /// Under `-state-out`, the state that was read. The held file is left alone until there is something to write.
    source: Cell<Option<&'static State>>,
}

impl Held<'_> {
    pub fn replace(&self, new: &State) -> Result<(), Diagnostic> {
        if let Some(source) = self.source.take() {
            self.overwrite(source)?;
        }
        self.session.replace(new);
        Ok(())
    }

    /// Writes the state and unlocks. A second call does nothing.
    pub fn finish(&self, context: &Context) -> Result<(), Diagnostic> {
        self.session.finish().map_err(|error| recovery::rescue(&context.ui, self.session, self.paths, &error))
    }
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
}

impl Run {
    /// Does `work` under the state's lock, which is released however that ends.
    pub fn writing(
        context: &'static Context,
        paths: &LocalPaths,
        operation: &str,
        work: impl FnOnce(&Run, &Held<'_>) -> Outcome,
    ) -> Outcome {
        let watched = Arc::new(OnceLock::new());
        watch_signals(context, watched.clone())?;
        let session: &dyn Session = &**until_exit(lock(context, paths, operation)?);
        watched.get_or_init(|| session);
        let held = Held { session, paths, source: Cell::new(None) };
        let outcome = work(&Run::new(context, session.snapshot()), &held);
        match held.finish(context) {
            Ok(()) => outcome,
            Err(error) => Err(outcome.err().unwrap_or_default().into_iter().chain([error]).collect()),
        }
    }

    /// Like [`Run::writing`], but obeys `-backup` and `-state-out`. The file that is written is the one that is locked.
    pub fn redirected(
        context: &'static Context,
        paths: &LocalPaths,
        operation: &str,
        work: impl FnOnce(&Run, &Held<'_>) -> Outcome,
    ) -> Outcome {
        let Some(out) = files::other_output(&context.args, paths) else {
            return Run::writing(context, &files::with_backup(&context.args, paths, &[])?, operation, work);
        };
        Run::writing(context, &files::with_backup(&context.args, &out, &[paths])?, operation, |at_out, held| {
            let source = until_exit(LocalBackend::new(paths.clone()).read().map_err(state_error)?);
            let (old, new) = (&source.state, &at_out.snapshot.state);
            if !new.is_empty() && (old.lineage != new.lineage || old.serial < new.serial) {
                let (out, state) = (out.state.display(), paths.state.display());
                let detail =
                    format!("{out} holds a state that is newer than {state} or unrelated to it. It is not read.");
                context.ui.report([Diagnostic::warning("-state-out overwrites another state", detail)]);
            }
            held.source.set(Some(&source.state));
            work(&Run::new(context, source), held)
        })
    }

    /// For a plan. Under `-lock=false` it writes nothing at all: a journal that it finds may be that of a live apply.
    pub fn planning(context: &'static Context, paths: &LocalPaths, work: impl FnOnce(&Run) -> Outcome) -> Outcome {
        if context.args.is_on(&flags::LOCK) {
            return Run::writing(context, paths, "OperationTypePlan", |run, _| work(run));
        }
        watch_signals(context, Arc::default())?;
        work(&Run::new(context, until_exit(LocalBackend::new(paths.clone()).read().map_err(state_error)?)))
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
            None => (!args.is_on(&flags::CONCISE)).then(|| Progress::text(ui.printer.clone(), ui.style)),
        };
        Run { context, snapshot, progress }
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

    pub fn show_plan(&self, plan: &Plan, plugins: &Plugins) -> Result<(), Diagnostics> {
        log!(Info, "Planned: {:?}", plan.counts());
        let ui = &self.context.ui;
        match &ui.stream {
            Some(stream) => stream.plan(plan),
            None => ui.print(&text::plan(plan, &plugins.handles, ui.style)?),
        }
        Ok(())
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
        providers: &plugins.handles,
        events,
        interrupt: &context.interrupt,
        workspace,
        parallelism: parallelism.unwrap_or(DEFAULT_PARALLELISM),
        original_dir: &context.environment.launch_dir,
    })?;
    Ok(engine.with_transport(&terrane_ssh::Ssh).deferring(defers))
}

pub fn lock(context: &Context, paths: &LocalPaths, operation: &str) -> Result<Box<dyn Session>, Diagnostic> {
    let Context { args, ui, interrupt, .. } = context;
    log!(Debug, "Opening the state for {operation}");
    let announced = Cell::new(false);
    let keep_waiting = &|| {
        if !announced.replace(true) {
            ui.say("Waiting for the state lock...");
        }
        !interrupt.is_raised()
    };
    let (exclusive, timeout) = (args.is_on(&flags::LOCK), args.duration(&flags::LOCK_TIMEOUT)?);
    LocalBackend::new(paths.clone()).lock(&LockRequest { operation, exclusive, timeout, keep_waiting }).map_err(
        |error| {
            let may_wait = matches!(error, StateError::Locked { .. }) && timeout == Duration::ZERO;
            let mut error = state_error(error);
            if may_wait {
                error.detail +=
                    "\n\nThe lock ends with the process that holds it. To wait for that, use -lock-timeout=5m.";
            }
            error
        },
    )
}

fn watch_signals(context: &'static Context, session: Arc<OnceLock<&'static dyn Session>>) -> Result<(), Diagnostic> {
    let stop = move || {
        context.interrupt.raise();
        context.ui.say("Interrupted. Waiting for the calls in progress; a second interrupt ends terrane at once.");
        // Whoever sent the signal may not wait for the end, and tofu reads only the state file. The end of the run
        // reports a fault that lasts.
        if let Some(session) = session.get() {
            let _ = session.checkpoint();
        }
    };
    signals::on_first(stop)
        .map_err(|error| Diagnostic::error("Cannot watch for signals", format!("The system refused: {error}.")))
}
