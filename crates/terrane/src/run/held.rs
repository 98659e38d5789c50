//! A state whose lock this process has. However a command ends, the lock is released or the user is told how.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use terrane_addr::ResourceInstance;
use terrane_diag::Diagnostic;
use terrane_state::{LockRequest, Session, Snapshot, State, StateError, Unfinished};

use crate::args::flags;
use crate::commands::Context;
use crate::log::log;
use crate::project::backend::Place;
use crate::project::{recovery, state_error};
use crate::{signals, until_exit};

/// Every session so far, for the thread that answers signals.
static SESSIONS: Mutex<Vec<(&'static dyn Session, Place)>> = Mutex::new(Vec::new());

static OPENING: Mutex<Opening> = Mutex::new(Opening::None);

/// A lock that has no session yet.
#[derive(Clone)]
enum Opening {
    None,
    Asked,
    /// With its id, if it is a remote one.
    Taken(String, Box<Place>),
}

/// The right to change the state.
pub struct Held<'a> {
    context: &'static Context,
    pub(super) session: &'static dyn Session,
    place: &'a Place,
    /// Under `-state-out`, the state that was read. The held file is left alone until there is something to write.
    pub(super) source: Cell<Option<&'static State>>,
    is_backed_up: Cell<bool>,
    is_finished: Cell<bool>,
}

impl<'a> Held<'a> {
    pub fn take(context: &'static Context, place: &'a Place, operation: &str) -> Result<Held<'a>, Diagnostic> {
        watch_signals(context)?;
        set_opening(Opening::Asked);
        let session = lock(context, place, operation).inspect_err(|_| set_opening(Opening::None))?;
        let session: &dyn Session = &**until_exit(session);
        SESSIONS.lock().unwrap_or_else(PoisonError::into_inner).push((session, place.clone()));
        set_opening(Opening::None);
        let (source, is_backed_up, is_finished) = Default::default();
        Ok(Held { context, session, place, source, is_backed_up, is_finished })
    }

    /// The state as it was when the lock was taken.
    pub fn snapshot(&self) -> &'static Snapshot {
        self.session.snapshot()
    }

    pub fn replace(&self, new: &State) -> Result<(), Diagnostic> {
        if let Some(source) = self.source.take() {
            self.overwrite(source)?;
        }
        self.back_up_before(new)?;
        self.session.recover().map_err(state_error)?;
        self.session.replace(new);
        Ok(())
    }

    /// Makes `new` the state, with its own lineage and serial.
    pub fn overwrite(&self, new: &State) -> Result<(), Diagnostic> {
        self.require_no_interrupt()?;
        self.back_up_before(new)?;
        self.session.start_from(new).map_err(state_error)
    }

    /// Ends the warnings about those instances that a crashed run left unfinished and the user has now dealt with.
    pub fn settle(&self, is_settled: impl Fn(&ResourceInstance) -> bool) {
        let intents = self.snapshot().unfinished.iter();
        intents.filter(|intent| is_settled(&intent.address)).for_each(|intent| self.session.settle(intent));
    }

    /// Takes over what a crashed run left unfinished in the state that this one is a copy of.
    pub fn inherit(&self, intents: &[Unfinished]) {
        intents.iter().for_each(|intent| _ = self.session.append(intent.clone().into()));
    }

    /// Makes `new` the state and unlocks. Only then may a command report success.
    pub fn commit(&self, new: &State, is_settled: impl Fn(&ResourceInstance) -> bool) -> Result<(), Diagnostic> {
        self.require_no_interrupt()?;
        self.replace(new)?;
        self.settle(is_settled);
        self.finish()
    }

    /// Writes the state and unlocks. A second call does nothing.
    pub fn finish(&self) -> Result<(), Diagnostic> {
        if self.is_finished.replace(true) {
            return Ok(());
        }
        let finished = self.session.finish();
        self.context.ui.report(self.session.notices().iter().map(recovery::notice));
        finished.map_err(|error| recovery::rescue(self.context, self.session, self.place, &error))
    }

    /// A local session keeps its own backup.
    pub fn back_up_before(&self, new: &State) -> Result<(), Diagnostic> {
        let (Some(remote), old) = (self.place.remote(), &self.snapshot().state) else { return Ok(()) };
        if !remote.keeps_backup() || old.is_empty() || old.same_content(new) || self.is_backed_up.replace(true) {
            return Ok(());
        }
        let path = recovery::back_up(remote, &self.place.encode(old)?)?;
        self.context.ui.say(&format!("The state as it was is kept in {}.", path.display()));
        Ok(())
    }

    fn require_no_interrupt(&self) -> Result<(), Diagnostic> {
        match self.context.interrupt.is_raised() {
            true => Err(Diagnostic::error("Interrupted", "The state was not changed.")),
            false => Ok(()),
        }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        let (ui, is_panicking) = (&self.context.ui, std::thread::panicking());
        // A local lock ends with the process, and the journal is on this disk.
        if is_panicking && self.place.remote().is_none() {
            return;
        }
        match catch_unwind(AssertUnwindSafe(|| self.finish())) {
            Ok(finished) => ui.report(finished.err()),
            Err(_) => ui.eprint(&abandoned_locks(self.context)),
        }
        if is_panicking {
            ui.show_diagnostics();
            ui.printer.flush();
        }
    }
}

fn lock(context: &Context, place: &Place, operation: &str) -> Result<Box<dyn Session>, Diagnostic> {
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
    let on_lock = &|id: &str| set_opening(Opening::Taken(id.into(), place.clone().into()));
    let user = context.os.user_name();
    place.open().lock(&LockRequest { operation, user, exclusive, timeout, keep_waiting, on_lock }).map_err(|error| {
        let advice = match (&error, place.remote()) {
            (StateError::Locked { info, .. }, Some(remote)) => format!(
                "\n\nTo wait for the lock, use -lock-timeout=5m. If you are sure that its holder has ended, release \
                 it:\n\n  {}",
                recovery::unlock_command(context, remote, info.as_ref().map_or("LOCK_ID", |info| &info.id))
            ),
            (StateError::LeftLocked { id, .. }, Some(remote)) => {
                format!(" Once the store works again, run:\n\n  {}", recovery::unlock_command(context, remote, id))
            }
            (StateError::Locked { .. }, None) if timeout == Duration::ZERO => {
                "\n\nThe lock ends with the process that holds it. To wait for that, use -lock-timeout=5m.".into()
            }
            _ => String::new(),
        };
        // Wrappers look for these words.
        let lead =
            if matches!(error, StateError::Locked { .. } | StateError::NotLocked(_)) { "Error message: " } else { "" };
        Diagnostic::error(error.summary(), format!("{lead}{error}{advice}"))
    })
}

fn sessions() -> Vec<(&'static dyn Session, Place)> {
    SESSIONS.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

fn opening() -> Opening {
    OPENING.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

fn set_opening(lock: Opening) {
    *OPENING.lock().unwrap_or_else(PoisonError::into_inner) = lock;
}

/// Saves and unlocks every state, without waiting for the calls in progress. The process must end next.
fn let_go(context: &'static Context) {
    let abandon = |(session, place): &(&dyn Session, Place)| {
        if let Some(error) = session.abandon().err().filter(|_| !session.is_durable()) {
            let rescued = recovery::rescue(context, *session, place, &error);
            signals::briefly(|| {
                context.ui.show(vec![rescued]);
                context.ui.printer.flush();
            });
        }
    };
    let open = sessions();
    open.iter().for_each(abandon);
    while let Opening::Asked = opening() {
        std::thread::sleep(Duration::from_millis(5));
    }
    match opening() {
        Opening::Taken(id, place) if place.remote().is_some_and(|remote| remote.store.unlock(&id).is_ok()) => {
            set_opening(Opening::None);
        }
        _ => sessions()[open.len()..].iter().for_each(abandon),
    }
}

/// A store without a journal keeps no record of them.
fn abandoned_calls() -> String {
    let mut list = String::new();
    for (session, _) in sessions() {
        for intent in session.unfinished().iter().filter(|intent| !session.snapshot().unfinished.contains(intent)) {
            list += &format!("\n  the {} of {}", intent.operation.name(), recovery::object_of(intent));
        }
    }
    if list.is_empty() { list } else { format!("\nThese were in progress, and their outcome is not known:{list}\n") }
}

/// What to tell the user if the process ends now.
fn abandoned_locks(context: &Context) -> String {
    let opening = if let Opening::Taken(id, place) = opening() { Some((id, *place)) } else { None };
    let open = sessions().into_iter().filter_map(|(session, place)| Some((session.lock_id()?, place)));
    let advice = |(id, place): (String, Place)| {
        let command = recovery::unlock_command(context, place.remote()?, &id);
        Some(format!("\nThe lock on {place} was not released. To release it, run:\n  {command}\n"))
    };
    open.chain(opening).filter_map(advice).collect()
}

/// A second call does nothing.
pub(super) fn watch_signals(context: &'static Context) -> Result<(), Diagnostic> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if IS_WATCHING.swap(true, Ordering::SeqCst) {
        return Ok(());
    }
    let stop = move || {
        context.interrupt.raise();
        let news = "Interrupted. Waiting for the calls in progress; a second interrupt gives them up.";
        signals::briefly(|| context.ui.say(news));
        // Whoever sent the signal may not wait for the end, and tofu reads only the state file. The end of the run
        // reports a fault that lasts.
        sessions().iter().for_each(|(session, _)| _ = session.checkpoint());
    };
    signals::on_first(stop, move || let_go(context), move || abandoned_locks(context) + &abandoned_calls())
        .map_err(|error| Diagnostic::error("Cannot watch for signals", format!("The system refused: {error}.")))
}

#[cfg(test)]
mod tests {
    use terrane_loopback::http_backend::States;
    use terrane_state::{DEFAULT_WORKSPACE, Encryption};
    use terrane_value::Value;

    use super::*;
    use crate::args::Args;
    use crate::project::backend::Home;
    use crate::ui::{Output, Ui};

    #[test]
    fn a_panic_saves_a_remote_state_and_releases_its_lock() {
        let states = States::default();
        let server = states.serve();
        let address = |path: &str| Value::string(format!("{}{path}", server.url()));
        let arguments = [("address", "/s"), ("lock_address", "/s/lock"), ("unlock_address", "/s/lock")];
        let settings = Value::object(arguments.map(|(name, path)| (name, address(path))));
        let settings = terrane_backends::Settings::new(settings, terrane_os::Context::new("/", [("HOME", "/")]));
        let service = (terrane_backends::find("http").unwrap().connect)(&settings).ok().unwrap();
        let place = Home::Remote { kind: "http", service }.place(DEFAULT_WORKSPACE, &Encryption::default()).unwrap();
        let (interrupt, ciphers) = Default::default();
        let os = terrane_os::Context::of_process().unwrap();
        let ui = Ui::new(&Args::default(), Output::Log);
        let context = until_exit(Context {
            args: Args::default(),
            ui,
            environment: terrane_install::Environment { context: os.clone(), launch_dir: ".".into() },
            ssh: terrane_ssh::Ssh(os.clone()),
            os,
            interrupt,
            ciphers,
        });
        let seen = || states.with("/s", |slot| (slot.lock.is_some(), slot.text.is_some()));

        let before = Cell::new(None);
        let run = catch_unwind(AssertUnwindSafe(|| {
            let held = Held::take(context, &place, "test").unwrap();
            held.replace(&State::default()).unwrap();
            before.set(Some(seen()));
            panic!("a bug");
        }));
        assert!(run.is_err());
        assert_eq!((before.get(), seen()), (Some((true, false)), (false, true)));
    }
}
