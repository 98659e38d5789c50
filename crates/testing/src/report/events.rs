//! Results as the messages of OpenTofu's `test -json`.

use serde_json::{Map, Value as Json, json};
use terrane_diag::{Diagnostic, Result};
use terrane_provider::Providers;
use terrane_render::{Stream, json};
use terrane_review::Schemas;

use super::{FileReport, Leftover, Product, RunReport, Summary};
use crate::Suite;

pub fn suite(stream: &Stream, suite: &Suite) {
    let names = |file: &crate::TestFile| file.runs.iter().map(|run| json!(run.name.as_str())).collect();
    let files: Map<_, _> = suite.files.iter().map(|file| (file.path.to_owned(), Json::Array(names(file)))).collect();
    let runs: usize = suite.files.iter().map(|file| file.runs.len()).sum();
    let text = format!("Test files: {}. Runs: {runs}.", files.len());
    send(stream, "info", "test_abstract", &text, &Json::Object(files).to_string(), &[]);
}

pub fn file(stream: &Stream, FileReport { path, status, .. }: &FileReport) {
    let body = json!({ "path": path, "status": status.name() }).to_string();
    send(stream, "info", "test_file", &format!("{path}: {}", status.name()), &body, &[path]);
}

pub fn run(stream: &Stream, path: &str, RunReport { name, status, .. }: &RunReport) {
    let body = json!({ "path": path, "run": name.as_str(), "status": status.name() }).to_string();
    send(stream, "info", "test_run", &format!("  run {name:?}: {}", status.name()), &body, &[path, name]);
}

/// `place` is a file and a run, here and below.
pub fn product(stream: &Stream, place: [&str; 2], product: &Product, providers: &Providers) -> Result<()> {
    let (kind, text, body) = match product {
        Product::Plan(plan, config) => ("test_plan", "The plan", json::plan(plan, config, Schemas(providers))?),
        Product::State(state, _) => ("test_state", "The state", json::state(state, Schemas(providers))?),
    };
    send(stream, "info", kind, text, &body, &place);
    Ok(())
}

pub fn diagnostics(stream: &Stream, place: [&str; 2], diagnostics: &[Diagnostic]) {
    let quoted = quoted(&place);
    stream.diagnostics_with(diagnostics, &labelled(&quoted));
}

pub fn leftover(stream: &Stream, leftover: &Leftover) {
    let body = json!({ "failed_resources": objects(leftover) }).to_string();
    send(stream, "error", "test_cleanup", "Objects were left behind", &body, &[&leftover.file, &leftover.run]);
}

/// What is left when the tests end without their clean-up.
pub fn abandoned(stream: &Stream, leftovers: &[Leftover]) {
    let Some(first) = leftovers.first() else { return };
    let mut body = json!({});
    for leftover in leftovers.iter().filter(|leftover| leftover.objects().next().is_some()) {
        match leftover.is_main {
            true => body["state"] = objects(leftover),
            false => body["states"][leftover.run.as_str()] = objects(leftover),
        }
    }
    let planned: Vec<_> = leftovers.iter().flat_map(|leftover| &leftover.unfinished).map(ToString::to_string).collect();
    if !planned.is_empty() {
        body["planned"] = planned.into();
    }
    send(stream, "error", "test_interrupt", "The tests ended before their clean-up", &body.to_string(), &[&first.file]);
}

pub fn summary(stream: &Stream, summary: Summary) {
    let (Summary { passed, failed, errored, skipped }, status) = (summary, summary.status().name());
    let body = json!({ "status": status, "passed": passed, "failed": failed, "errored": errored, "skipped": skipped });
    send(stream, "info", "test_summary", &summary.to_string(), &body.to_string(), &[]);
}

fn objects(leftover: &Leftover) -> Json {
    let objects = leftover.objects().map(|(address, deposed)| match deposed {
        Some(key) => json!({ "instance": address.to_string(), "deposed_key": key.0.as_str() }),
        None => json!({ "instance": address.to_string() }),
    });
    objects.collect()
}

/// The body goes in a field that is named like the type of the message.
fn send(stream: &Stream, level: &str, kind: &str, text: &str, body: &str, place: &[&str]) {
    let quoted = quoted(place);
    let mut fields = labelled(&quoted);
    fields.push((kind, body));
    stream.message(level, kind, text, &fields);
}

fn quoted(place: &[&str]) -> Vec<String> {
    place.iter().map(|name| json!(name).to_string()).collect()
}

fn labelled(place: &[String]) -> Vec<(&str, &str)> {
    ["@testfile", "@testrun"].into_iter().zip(place.iter().map(String::as_str)).collect()
}
