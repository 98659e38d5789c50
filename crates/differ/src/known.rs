//! The deliberate differences from OpenTofu, by kind. They are counted apart and do not fail a run.
//!
//! The wording of errors is never compared.

use serde_json::Value;

use crate::difference::Difference;
use crate::engine::CRASH;

/// The kind of a difference in one round of a graph, if it is deliberate.
pub fn in_graph(difference: &Difference, flags: &[String]) -> Option<&'static str> {
    let only_peer_refuses = difference.path == ["refusal"] && difference.engine.is_none();
    let peer_says = |text| says(difference.peer.as_ref(), text);
    let destroys = flags.iter().any(|flag| flag == "-destroy");
    let in_section = |name: &str| difference.path.first().is_some_and(|section| section == name);
    let peer_has_no_verdict = difference.peer.as_ref().is_some_and(|check| check.to_string().contains("\"unknown\""));
    let field = difference.path.get(2).map(String::as_str);
    let of_data_source = difference.path.get(1).is_some_and(|address| address.contains("data.null_data_source"));
    // What the peer's extra, normal plan before a destroy leaves behind.
    let is_evaluated = in_section("check")
        || in_section("check result")
        || in_section("prior") && (of_data_source || field == Some("depends_on"))
        || in_section("output change") && matches!(field, Some("before" | "before_sensitive"));
    let kinds = [
        (
            "the peer stores as unknown a check that apply did not repeat",
            in_section("check result") && peer_has_no_verdict,
        ),
        ("the peer reports a cycle where an order exists", only_peer_refuses && peer_says("Cycle: ")),
        ("a destroy evaluates only what configures providers", destroys && (only_peer_refuses || is_evaluated)),
    ];
    kinds.into_iter().find_map(|(kind, applies)| applies.then_some(kind))
}

fn says(error: Option<&Value>, text: &str) -> bool {
    error.and_then(Value::as_str).is_some_and(|message| message.contains(text))
}

/// The kind of a difference in an expression that cannot be made smaller, if it is deliberate.
pub fn in_expression(text: &str, [engine, peer]: &[Value; 2]) -> Option<&'static str> {
    let engine_says = |words| says(engine.get("error"), words);
    let peer_says = |words| says(peer.get("error"), words);
    if engine_says(CRASH) {
        return None;
    }
    let calls = |function: &str| text.contains(&format!("{function}("));
    let kinds = [
        ("the peer panics", peer_says("panic") || peer_says(CRASH)),
        ("contains looks for null", calls("contains") && peer_says("must not be null")),
        ("cidrsubnets takes any prefix that fits", calls("cidrsubnets") && peer_says("more than 32 bits")),
        ("matchkeys with an unknown element is unknown", calls("matchkeys") && engine["unknown"] == true),
        ("a negative netnum is an error", calls("cidrsubnet") && text.contains("(-") && engine_says("does not fit")),
        ("decoded bytes must be UTF-8", engine_says("not UTF-8")),
    ];
    kinds.into_iter().find_map(|(kind, applies)| applies.then_some(kind))
}
