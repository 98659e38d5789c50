//! Turns flags into the engine's options for a plan.

use terrane_addr::{Mode, ResourceInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::PlanOptions;
use terrane_plan::PlanMode;

use crate::args::{self, Args, Flag, flags};
use crate::project::read_source;

pub fn mode(args: &Args) -> Result<PlanMode, Diagnostic> {
    match (args.is_on(&flags::DESTROY), args.is_on(&flags::REFRESH_ONLY)) {
        (true, true) => Err(args::conflict(&flags::DESTROY, &flags::REFRESH_ONLY)),
        (true, false) => Ok(PlanMode::Destroy),
        (false, true) => Ok(PlanMode::RefreshOnly),
        (false, false) => Ok(PlanMode::Normal),
    }
}

pub fn parse(args: &Args, mode: PlanMode) -> Result<PlanOptions, Diagnostics> {
    // A misspelt name must not wait for the end of a long plan.
    super::advice::switched_off(args)?;
    let options = PlanOptions {
        mode,
        skip_refresh: !args.is_on(&flags::REFRESH),
        targets: addresses(args, &flags::TARGET, &flags::TARGET_FILE)?,
        excludes: addresses(args, &flags::EXCLUDE, &flags::EXCLUDE_FILE)?,
        replace: args.values(&flags::REPLACE).map(replaceable).collect::<Result<_, _>>()?,
        ..PlanOptions::default()
    };
    let (one, other) = match mode {
        _ if !options.targets.is_empty() && !options.excludes.is_empty() => (&flags::TARGET, &flags::EXCLUDE),
        PlanMode::RefreshOnly if options.skip_refresh => (&flags::REFRESH_ONLY, &flags::REFRESH),
        PlanMode::RefreshOnly if !options.replace.is_empty() => (&flags::REFRESH_ONLY, &flags::REPLACE),
        PlanMode::Destroy if !options.replace.is_empty() => (&flags::DESTROY, &flags::REPLACE),
        _ => return Ok(options),
    };
    Err(args::conflict(one, other).into())
}

fn addresses(args: &Args, flag: &Flag, file_flag: &Flag) -> Result<Vec<Target>, Diagnostics> {
    let parse = |flag, text: &str| {
        text.parse::<Target>().map_err(|error| {
            args::invalid(flag, &format!("has {text:?}, which is not an address: {error}{}", quoting_hint(text)))
        })
    };
    let mut targets = args.values(flag).map(|text| parse(flag, text)).collect::<Result<Vec<_>, _>>()?;
    for path in args.values(file_flag) {
        let source = read_source(path)?;
        for (line, number) in source.text().lines().map(str::trim).zip(1..) {
            if !line.is_empty() && !line.starts_with('#') {
                targets.push(parse(file_flag, line).map_err(|error| error.at(&source.line(number)))?);
            }
        }
    }
    // No targets would mean everything, which is the opposite of what was asked.
    if targets.is_empty() && *flag == flags::TARGET && args.value(file_flag).is_some() {
        return Err(args::invalid(file_flag, "names a file that has no addresses").into());
    }
    Ok(targets)
}

/// A shell takes the quotation marks from `a.b["key"]`.
fn quoting_hint(text: &str) -> String {
    let quoted: String = text
        .split_inclusive(['[', ']'])
        .map(|piece| match piece.strip_suffix(']').map(|key| key.trim_matches(['\'', '"', '\\'])) {
            Some(key) if key.parse::<u64>().is_err() => format!("\"{key}\"]"),
            _ => piece.to_owned(),
        })
        .collect();
    quoted.parse::<Target>().map_or(String::new(), |meant| format!(". You may mean '{meant}', with all these quotes"))
}

fn replaceable(text: &str) -> Result<ResourceInstance, Diagnostic> {
    let fault = match text.parse::<ResourceInstance>() {
        Ok(address) if address.resource.mode == Mode::Managed => return Ok(address),
        Ok(address) => format!("is for managed resources, and {address} is not one"),
        Err(error) => format!("has {text:?}, which is not the address of an instance: {error}{}", quoting_hint(text)),
    };
    Err(args::invalid(&flags::REPLACE, &fault))
}
