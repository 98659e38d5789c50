//! The values of root variables, from each source in OpenTofu's order of precedence.

use std::collections::BTreeMap;

use terrane_addr::Name;
use terrane_config::{Input, Inputs, Module, Origin, Variable};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::Interrupt;

use super::{modules, read_source};
use crate::args::{self, Args, flags};
use crate::commands::Context;
use crate::log::log;
use crate::ui::{Echo, Prompt};

/// From lowest to highest: the environment, `terraform.tfvars`, `*.auto.tfvars`, and the flags in their order.
pub fn gather(context: &Context) -> Result<Inputs, Diagnostics> {
    gather_also(context, None)
}

/// The files of one more folder, if it exists, come after those of the working directory.
pub fn gather_also(context: &Context, folder: Option<&str>) -> Result<Inputs, Diagnostics> {
    let (mut inputs, mut diagnostics) = (Inputs::default(), Diagnostics::new());
    for (key, value) in context.os.variables() {
        let Some(name) = key.to_str().and_then(|key| key.strip_prefix("TF_VAR_")) else { continue };
        match value.to_str() {
            Some(text) => inputs.add_text(name, text, Origin::Environment),
            None => {
                diagnostics.push(Diagnostic::error("Invalid environment variable", format!("{key:?} is not UTF-8.")))
            }
        }
    }
    let is_default = |name: &str| matches!(name, "terraform.tfvars" | "terraform.tfvars.json");
    let is_automatic = |name: &str| name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json");
    for dir in ["."].into_iter().chain(folder.filter(|dir| std::path::Path::new(dir).is_dir())) {
        let mut files = modules::list(dir, |name| is_default(name) || is_automatic(name))?;
        files.sort_by_key(|name| is_automatic(name));
        for path in files {
            diagnostics.extend(add_file(&mut inputs, &path));
        }
    }
    diagnostics.extend(add_flags(&mut inputs, &context.args));
    if context.ui.may_ask_first() {
        // Signals are not caught this early, so an interrupt just ends the process.
        let prompt = context.ui.prompt();
        inputs.ask_early_with(move |variable| ask(&prompt, variable, &Interrupt::default()));
    }
    context.ui.check(diagnostics).map(|()| inputs)
}

pub fn add_flags(inputs: &mut Inputs, args: &Args) -> Diagnostics {
    let mut diagnostics = Diagnostics::new();
    for (flag, value) in &args.flags {
        if **flag == flags::VAR_FILE {
            diagnostics.extend(add_file(inputs, value));
        } else if **flag == flags::VAR {
            match value.split_once('=') {
                Some((name, text)) if !name.ends_with(' ') => inputs.add_text(name, text, Origin::Flag),
                // The text is not shown, since it may be a secret.
                _ => diagnostics.push(args::invalid(flag, "is written as NAME=VALUE, with no space before \"=\"")),
            }
        }
    }
    diagnostics
}

fn add_file(inputs: &mut Inputs, path: &str) -> Diagnostics {
    read_source(path).map_or_else(|errors| errors, |source| inputs.add_file(&source))
}

/// The values for a run. Asks for those that `is_needed` picks and that have none.
pub fn resolve(
    context: &Context,
    inputs: &Inputs,
    root: &Module,
    is_needed: impl Fn(&Variable) -> bool,
) -> Result<BTreeMap<Name, Input>, Diagnostics> {
    let (mut values, mut diagnostics) = inputs.resolve(root);
    let (mut answers, mut may_ask) = (Inputs::default(), context.ui.may_ask && !diagnostics.has_errors());
    for variable in
        root.variables.values().filter(|variable| is_needed(variable) && !values.contains_key(&variable.name))
    {
        match may_ask.then(|| ask(&context.ui.prompt(), variable, &context.interrupt)).flatten() {
            Some(text) => answers.add_text(variable.name.clone(), text, Origin::Prompt),
            None => {
                may_ask = false;
                diagnostics.push(missing(variable));
            }
        }
    }
    let (answered, faults) = answers.resolve(root);
    values.extend(answered);
    diagnostics.extend(faults);
    values.iter().for_each(|(name, input)| log!(Debug, "var.{name} has its value from {}", input.origin));
    context.ui.check(diagnostics).map(|()| values)
}

fn ask(prompt: &Prompt, variable: &Variable, interrupt: &Interrupt) -> Option<String> {
    let echo = if variable.sensitive || variable.ephemeral { Echo::Hidden } else { Echo::Shown };
    let description = variable.description.as_deref().unwrap_or_default();
    prompt.ask(&format!("var.{}", variable.name), description, echo, interrupt)
}

fn missing(Variable { name, ephemeral, span, .. }: &Variable) -> Diagnostic {
    let why = if *ephemeral { " It is ephemeral, so a saved plan does not keep it." } else { "" };
    let detail =
        format!("The variable {name:?} needs a valid value.{why} Set it with -var, -var-file or TF_VAR_{name}.");
    Diagnostic::error("No value for a required variable", detail).at(span)
}
