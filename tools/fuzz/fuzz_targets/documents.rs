//! The documents and encodings inside strings, as diffs and warnings read them.
//!
//! An input is an old text, a new text and a secret, with a zero byte between them. The texts are also tried in
//! base64, in gzip and as a file of an Ignition config.

#![no_main]

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use libfuzzer_sys::fuzz_target;
use serde_json::json;
use terrane_config::Config;
use terrane_plan::{Action, Change, OutputChange, Plan};
use terrane_render::{Style, text};
use terrane_review::diff::{Sight, of_value};
use terrane_review::{DiffForm, PlanReview};
use terrane_value::Value;

fuzz_target!(|input: &str| {
    let mut parts = input.splitn(3, '\0');
    let [before, after, secret] = [(); 3].map(|()| parts.next().unwrap_or(""));
    let config = Config::of_root(Default::default());
    let wrap: fn(&str) -> String = match input.len() % 3 {
        0 => |text| STANDARD.encode(text),
        1 => |text| STANDARD.encode(terrane_formats::gzip::compress(text.as_bytes(), false)),
        _ => in_ignition,
    };
    check_diff([before, after], secret, &config);
    check_diff([&wrap(before), &wrap(after)], secret, &config);
    check_warnings([before, after], &config);
});

fn in_ignition(text: &str) -> String {
    let file = json!({"path": "/a.yaml", "contents": {"source": format!("data:;base64,{}", STANDARD.encode(text))}});
    json!({"ignition": {"version": "3.4.0"}, "storage": {"files": [file]}}).to_string()
}

fn check_diff(texts: [&str; 2], secret: &str, config: &Config) {
    let [before, after] = texts.map(Value::string);
    if before == after {
        return;
    }
    assert!(!of_value(Some(&before), Some(&after), Sight::default()).is_quiet());
    let output = |action, before, after, hidden| OutputChange {
        action,
        before,
        after,
        before_sensitive: hidden,
        after_sensitive: hidden,
    };
    let outputs = [
        ("o".into(), output(Action::Update, before, after, false)),
        ("s".into(), output(Action::NoOp, Value::string(secret), Value::string(secret), true)),
    ];
    let plan = Plan { outputs: outputs.into(), ..Plan::default() };
    for diff in [DiffForm::Keys, DiffForm::Text] {
        let shown =
            text::plan(&PlanReview::new(&plan, config, &Default::default()), Style { diff, ..Style::PLAIN }).unwrap();
        assert!(shown.contains("  ~ o = "), "{shown}");
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{shown:?}");
        let body: Vec<_> = shown.lines().skip_while(|line| !line.starts_with("  ~ o = ")).take(2).collect();
        assert!(!(body[0].ends_with('{') && body[1] == "    }"), "no change is shown: {shown}");
        if body[0].ends_with("(only the formatting changes)")
            && let [Ok(old), Ok(new)] = texts.map(terrane_formats::yaml::decode_all)
        {
            let [old, new] = [old, new].map(|all| all.into_iter().filter(|it| !it.is_null()).collect::<Vec<_>>());
            assert!(old == new || body[0].contains("base64") || body[0].contains("data-url"), "{shown}");
        }
    }
}

fn check_warnings([before, after]: [&str; 2], config: &Config) {
    let provider = Arc::new(r#"provider["example.com/a/b"]"#.parse().unwrap());
    let replace = |address: &str, name: &str, texts: [&str; 2]| {
        let [before, after] = texts.map(|text| Value::object([(name, Value::string(text))]));
        Change::new(address.parse().unwrap(), Arc::clone(&provider), Action::DeleteThenCreate, before, after)
    };
    let changes = vec![
        replace("kubectl_manifest.a", "yaml_body", [before, after]),
        replace("machine.a", "user_data", [before, after]),
        replace("machine.b", "user_data", ["", &in_ignition(after)]),
    ];
    for warning in terrane_advice::warnings(&Plan { changes, ..Plan::default() }, config, &[]) {
        let words = warning.summary + &warning.detail;
        assert!(!words.contains(|c: char| c.is_control() && c != '\n'), "{words:?}");
    }
}
