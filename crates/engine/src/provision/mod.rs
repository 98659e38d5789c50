//! Provisioners: commands that run when an object has been created, or before it is destroyed.

mod local_exec;

use terrane_config::Provisioner;
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_eval::Evaluator;
use terrane_plan::EventKind;
use terrane_schema::Block;
use terrane_value::Value;

use crate::object::Site;

pub fn schema(provisioner: &Provisioner) -> Result<&'static Block, Diagnostics> {
    let detail = match provisioner.kind.as_str() {
        "local-exec" => return Ok(local_exec::schema()),
        kind @ ("file" | "remote-exec") => format!("terrane does not support the {kind:?} provisioner."),
        kind => format!("There is no provisioner {kind:?}.{}", did_you_mean(kind, ["local-exec"])),
    };
    Err(Diagnostic::error("Unsupported provisioner", detail).at(provisioner.span).into())
}

pub fn decode(provisioner: &Provisioner, evaluator: &mut Evaluator<'_>) -> Result<Value, Diagnostics> {
    evaluator.decode(&provisioner.body, schema(provisioner)?)
}

/// Runs the provisioners in order. `evaluator` has `self` bound.
pub fn run<'p>(
    site: &Site<'_>,
    provisioners: impl Iterator<Item = &'p Provisioner>,
    evaluator: &mut Evaluator<'_>,
) -> Result<(), Diagnostics> {
    for provisioner in provisioners {
        let config = decode(provisioner, evaluator)?;
        let name = || provisioner.kind.to_string();
        let say = |line: &str| site.emit(EventKind::ProvisionerOutput { provisioner: name(), line: line.to_owned() });
        site.emit(EventKind::ProvisionerStarted { provisioner: name() });

        // A command may print any of its arguments.
        let secret = !config.deep_marks().is_empty();
        if secret {
            say("(output hidden, since an argument is sensitive or ephemeral)");
        }
        let output = |line: &str| {
            if !secret {
                say(line)
            }
        };
        let result = local_exec::run(&config, &output, site.walk.engine.setup.interrupt);
        site.emit(EventKind::ProvisionerFinished { provisioner: name(), failed: result.is_err() });

        if let Err(Failure { reason, output }) = result
            && (!provisioner.continue_on_failure || site.walk.engine.setup.interrupt.is_raised())
        {
            let detail = if secret || output.is_empty() { reason } else { format!("{reason}\n\n{output}") };
            return Err(Diagnostic::error("Provisioner failed", detail)
                .at(provisioner.span)
                .about(site.address)
                .into());
        }
    }
    Ok(())
}

struct Failure {
    /// Holds no argument.
    reason: String,
    /// The command and the end of what it printed.
    output: String,
}
