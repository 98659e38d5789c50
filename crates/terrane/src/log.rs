//! terrane's own log, for `TF_LOG`. A line names things and never holds a value, so it can be shared.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;

use terrane_diag::Diagnostic;
use terrane_os::Context;
use terrane_plan::{Event, EventKind};
pub use terrane_plugin::Level;
use terrane_run::variable;

struct Log {
    threshold: Level,
    json: bool,
    /// Standard error if there is none.
    file: Option<File>,
}

static LOG: OnceLock<Log> = OnceLock::new();

/// Takes a level and the arguments of `format!`.
macro_rules! log {
    ($level:ident, $($line:tt)*) => {
        $crate::log::write($crate::log::Level::$level, format_args!($($line)*))
    };
}
pub(crate) use log;

pub fn start(context: &Context) -> Result<(), Diagnostic> {
    let Some(setting) = variable(context, "TF_LOG")?.or(variable(context, "TF_LOG_CORE")?) else { return Ok(()) };
    let setting = setting.to_uppercase();
    if setting == "OFF" {
        return Ok(());
    }
    let open = |path: &str| {
        terrane_os::write_options(0o600).create(true).append(true).open(context.path(path)).map_err(|error| {
            let detail = format!("TF_LOG_PATH names {path}, which cannot be written: {error}.");
            Diagnostic::error("Cannot write the log", detail)
        })
    };
    let file = variable(context, "TF_LOG_PATH")?.map(open).transpose()?;
    let (level, json) = (Level::named(&setting), setting == "JSON");
    LOG.get_or_init(|| Log { threshold: level.unwrap_or(Level::Trace), json, file });
    if level.is_none() && !json {
        log!(Warn, "The log level {setting:?} is none of TRACE, DEBUG, INFO, WARN, ERROR, JSON and OFF. Using TRACE");
    }
    Ok(())
}

pub fn write(level: Level, message: fmt::Arguments<'_>) {
    let Some(log) = LOG.get().filter(|log| level >= log.threshold) else { return };
    let (time, level, message) = (jiff::Timestamp::now(), level.name(), message.to_string());
    let line = match log.json {
        true => {
            let (level, time) = (level.to_lowercase(), format!("{time:.6}"));
            format!("{}\n", serde_json::json!({ "@level": level, "@message": message, "@timestamp": time }))
        }
        false => format!("{time:.3} [{level}] {}\n", message.replace(char::is_control, " ")),
    };
    // One write, so that lines from other threads and from plugins stay whole. A full disk must not stop an apply.
    let _ = match log.file.as_ref() {
        Some(mut file) => file.write_all(line.as_bytes()),
        None => io::stderr().write_all(line.as_bytes()),
    };
}

pub fn event(Event { address, kind, .. }: &Event) {
    match kind {
        EventKind::Started { activity, .. } => log!(Trace, "{address}: {activity:?} started"),
        EventKind::Finished { activity, elapsed, .. } => log!(Debug, "{address}: {activity:?} took {elapsed:.1?}"),
        EventKind::Failed { activity, elapsed } => log!(Error, "{address}: {activity:?} failed after {elapsed:.1?}"),
        EventKind::ProvisionerStarted { provisioner } => log!(Debug, "{address}: {provisioner} started"),
        EventKind::ProvisionerFinished { provisioner, failed: true } => log!(Error, "{address}: {provisioner} failed"),
        _ => {}
    }
}
