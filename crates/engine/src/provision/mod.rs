//! Provisioners: commands that run when an object has been created, or before it is destroyed.

mod connection;
mod file;
mod local_exec;
mod remote_exec;

use terrane_config::Provisioner;
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_eval::Evaluator;
use terrane_plan::EventKind;
use terrane_provider::remote::{Failure, Observer};
use terrane_schema::Block;
use terrane_syntax::Body;
use terrane_value::Value;

use crate::object::Site;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    File,
    LocalExec,
    RemoteExec,
}

impl Kind {
    const NAMES: [(&str, Kind); 3] =
        [("file", Kind::File), ("local-exec", Kind::LocalExec), ("remote-exec", Kind::RemoteExec)];

    fn of(provisioner: &Provisioner) -> Result<Kind, Diagnostics> {
        let written = provisioner.kind.as_str();
        Kind::NAMES.iter().find(|(name, _)| *name == written).map(|(_, kind)| *kind).ok_or_else(|| {
            let hint = did_you_mean(written, Kind::NAMES.map(|(name, _)| name));
            let detail = format!("There is no provisioner {written:?}.{hint}");
            Diagnostic::error("Unsupported provisioner", detail).at(&provisioner.span).into()
        })
    }

    /// The arguments of which exactly one must be set.
    fn one_of(self) -> &'static [&'static str] {
        match self {
            Kind::File => file::ONE_OF,
            Kind::LocalExec => &[],
            Kind::RemoteExec => remote_exec::ONE_OF,
        }
    }
}

pub fn schema(provisioner: &Provisioner) -> Result<&'static Block, Diagnostics> {
    Ok(match Kind::of(provisioner)? {
        Kind::File => file::schema(),
        Kind::LocalExec => local_exec::schema(),
        Kind::RemoteExec => remote_exec::schema(),
    })
}

struct Decoded {
    kind: Kind,
    config: Value,
    connection: Option<Value>,
}

/// `inherited` is the `connection` block of the resource.
fn decode(
    provisioner: &Provisioner,
    inherited: Option<&Body>,
    evaluator: &mut Evaluator<'_>,
) -> Result<Decoded, Diagnostics> {
    let kind = Kind::of(provisioner)?;
    let mut errors = Diagnostics::new();
    let config = errors.keep(evaluator.decode(&provisioner.body, schema(provisioner)?));
    let connection = errors.keep(connection::decode(inherited, provisioner.connection.as_ref(), evaluator));
    let (Some(config), Some(connection)) = (config, connection) else { return Err(errors) };

    let choices = kind.one_of();
    let set = choices.iter().filter(|name| config.get(name).is_some_and(|value| !value.is_null())).count();
    if !choices.is_empty() && set != 1 {
        let detail = format!("The {:?} provisioner needs exactly one of: {}.", provisioner.kind, choices.join(", "));
        return Err(Diagnostic::error("Invalid provisioner", detail).at(&provisioner.span).into());
    }
    Ok(Decoded { kind, config, connection })
}

pub fn validate(provisioner: &Provisioner, inherited: Option<&Body>, evaluator: &mut Evaluator<'_>) -> Diagnostics {
    match decode(provisioner, inherited, evaluator) {
        Err(errors) => errors,
        // Not an error yet: the object may exist already, or never be created.
        Ok(Decoded { kind, connection: Some(block), .. })
            if kind != Kind::LocalExec && connection::is_winrm(&block) =>
        {
            Diagnostic::warning("This provisioner will fail if it runs", connection::NO_WINRM)
                .at(&provisioner.span)
                .into()
        }
        Ok(_) => Diagnostics::new(),
    }
}

/// Runs the provisioners in order. `evaluator` has `self` bound.
pub fn run<'p>(
    site: &Site<'_>,
    provisioners: impl Iterator<Item = &'p Provisioner>,
    inherited: Option<&Body>,
    evaluator: &mut Evaluator<'_>,
    may_start: impl Fn() -> Result<(), Diagnostics>,
) -> Result<(), Diagnostics> {
    for provisioner in provisioners {
        may_start()?;
        let decoded = decode(provisioner, inherited, evaluator)?;
        let name = || provisioner.kind.to_string();
        site.emit(EventKind::ProvisionerStarted { provisioner: name() });

        // A command may print any of its arguments. Of the connection it sees only its own path.
        let script_path = decoded.connection.as_ref().and_then(|block| block.get("script_path"));
        let script_path = script_path.filter(|_| decoded.kind == Kind::RemoteExec);
        let secret = script_path.into_iter().chain([&decoded.config]).any(|value| !value.deep_marks().is_empty());
        let progress = Progress { site, provisioner, secret };
        if secret {
            progress.say("(output hidden, since an argument is sensitive or ephemeral)");
        }
        let result = match decoded.kind {
            Kind::LocalExec => local_exec::run(&decoded.config, &progress),
            Kind::File | Kind::RemoteExec => run_remotely(&decoded, &progress),
        };
        site.emit(EventKind::ProvisionerFinished { provisioner: name(), failed: result.is_err() });

        let Err(Failure { reason, evidence }) = result else { continue };
        if provisioner.continue_on_failure && !progress.is_interrupted() {
            progress.say(&format!("{reason} Going on, since on_failure = continue."));
            continue;
        }
        let detail = if secret || evidence.is_empty() { reason } else { format!("{reason}\n\n{evidence}") };
        return Err(Diagnostic::error("Provisioner failed", detail).at(&provisioner.span).about(site.address).into());
    }
    Ok(())
}

fn run_remotely(decoded: &Decoded, progress: &Progress<'_, '_>) -> Result<(), Failure> {
    let Some(block) = &decoded.connection else {
        return Err(Failure::new("This provisioner needs a connection block, in itself or in its resource."));
    };
    if !block.is_wholly_known() || !decoded.config.is_wholly_known() {
        return Err(Failure::new("An argument of the provisioner or of its connection is unknown."));
    }
    let connection = connection::resolve(block, progress)?;
    let tasks = match decoded.kind {
        Kind::File => vec![file::task(&decoded.config)?],
        _ => remote_exec::tasks(&decoded.config, text(block, "script_path"), connection.platform)?,
    };
    let transport = progress.site.walk.engine.transport;
    transport.ok_or_else(|| Failure::new("This run has no SSH transport."))?.run(&connection, &tasks, progress)
}

/// An empty string counts as not set.
fn text<'v>(block: &'v Value, name: &str) -> Option<&'v str> {
    block.get(name).and_then(Value::as_str).filter(|text| !text.is_empty())
}

struct Progress<'a, 'w> {
    site: &'a Site<'w>,
    provisioner: &'a Provisioner,
    secret: bool,
}

impl Progress<'_, '_> {
    fn say(&self, line: &str) {
        let provisioner = self.provisioner.kind.to_string();
        self.site.emit(EventKind::ProvisionerOutput { provisioner, line: line.to_owned() });
    }
}

impl Observer for Progress<'_, '_> {
    fn line(&self, line: &str) {
        if !self.secret {
            self.say(line);
        }
    }

    fn is_interrupted(&self) -> bool {
        self.site.walk.engine.setup.interrupt.is_raised()
    }
}
