//! Has one engine evaluate many expressions in one plan.

use serde_json::{Value, json};

use crate::Result;
use crate::engine::{Engine, Fault, Folder};

const CASES_FILE: &str = "cases.tf";

/// For each expression its `value`, `type`, exact `text`, and `unknown` and `sensitive` parts, or else its `error`.
pub fn evaluate(engine: &Engine, expressions: &[String]) -> Result<Vec<Value>> {
    let folder = engine.folder()?;
    folder.write("fixtures.tf", include_str!("fixtures.tf"))?;
    folder.write("greeting.txt", "Hello, ${a}!\n")?;
    let mut answers = vec![Value::Null; expressions.len()];
    let mut pending: Vec<Vec<usize>> = vec![(0..expressions.len()).collect()];
    while let Some(mut members) = pending.pop() {
        match plan(&folder, expressions, &members)? {
            Ok(plan) => members.iter().for_each(|&number| answers[number] = answer(&plan, &format!("e{number}"))),
            Err(faults) => {
                let before = members.len();
                for fault in &faults {
                    if let Some(number) = culprit(fault, &members) {
                        answers[number] = json!({ "error": fault.message });
                    }
                }
                members.retain(|&number| answers[number].is_null());
                // An error without a place is found by halving.
                let size = if members.len() == before { before.div_ceil(2) } else { before };
                pending.extend(members.chunks(size).map(<[usize]>::to_vec));
            }
        }
    }
    Ok(answers)
}

/// The expressions stand one on each line, from the second.
fn culprit(fault: &Fault, members: &[usize]) -> Option<usize> {
    match members {
        [only] => Some(*only),
        _ => members.get(fault.line.checked_sub(2)?).copied().filter(|_| fault.file == CASES_FILE),
    }
}

fn plan(folder: &Folder, expressions: &[String], members: &[usize]) -> Result<std::result::Result<Value, Vec<Fault>>> {
    let entries = |value: &dyn Fn(usize) -> String| -> String {
        members.iter().map(|&number| format!("e{number} = {}\n", value(number))).collect()
    };
    folder.write(CASES_FILE, &format!("locals {{\n{}}}\n", entries(&|number| expressions[number].clone())))?;
    // A resource shows unknown and sensitive paths, and an output shows types. A null takes the type of the other
    // branch and is known even if that is not. JSON in a string keeps every digit of a number.
    let values = entries(&|number| format!("local.e{number}"));
    let types = entries(&|number| format!("true ? null : local.e{number}"));
    let texts = entries(&|number| format!("try(jsonencode(local.e{number}), null)"));
    let probes = format!(
        "resource \"terraform_data\" \"probe\" {{\ninput = {{\n{values}}}\ntriggers_replace = {{\n{texts}}}\n}}\n\
         output \"types\" {{\nsensitive = true\nvalue = {{\n{types}}}\n}}\n"
    );
    folder.write("probes.tf", &probes)?;
    folder.plan(&[])
}

fn answer(plan: &Value, name: &str) -> Value {
    let mut changes = plan["resource_changes"].as_array().into_iter().flatten();
    let change = changes.find(|change| change["name"] == "probe").map_or(&Value::Null, |change| &change["change"]);
    json!({
        "value": change["after"]["input"][name],
        "unknown": change["after_unknown"]["input"][name],
        "sensitive": change["after_sensitive"]["input"][name],
        "text": change["after"]["triggers_replace"][name],
        "type": plan["planned_values"]["outputs"]["types"]["type"][1][name],
    })
}
