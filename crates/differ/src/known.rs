//! The deliberate differences from OpenTofu, by kind. They are counted apart and do not fail a run.
//!
//! The wording of errors is never compared.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::difference::Difference;
use crate::engine::CRASH;

/// What else is known about the round of a graph that a difference comes from.
pub struct Round<'a> {
    pub flag: Option<&'a str>,
    /// `-target` or `-exclude`.
    pub filter: Option<&'a str>,
    /// The facts of the peer's plan.
    pub plan: &'a Value,
    /// The objects of the state that the round started from.
    pub before: &'a BTreeMap<String, Value>,
    /// Why the peer's apply failed.
    pub peer_error: Option<&'a str>,
    /// The peer's apply succeeded without making every change of its plan.
    pub peer_skipped_changes: bool,
    /// Some resource has `ignore_changes`.
    pub ignores_changes: bool,
    /// The peer's plan changes an ignored attribute to an unknown value, and with it all that follows.
    pub peer_heeds_ignored: bool,
    /// The configuration has other managed instances than the state.
    pub instances_changed: bool,
    /// The engine's apply failed, maybe for another graph in the same configuration.
    pub batch_failed: bool,
    pub differences: &'a [Difference],
}

/// The kind of a difference in one round of a graph, if it is deliberate.
pub fn in_graph(difference: &Difference, round: &Round) -> Option<&'static str> {
    let Difference { path, engine, peer } = difference;
    if says(engine.as_ref(), CRASH) {
        return None;
    }
    let [section, address, field] = [0, 1, 2].map(|index| path.get(index).map_or("", String::as_str));
    let only_peer_refuses = section == "refusal" && engine.is_none();
    let peer_says = |text| says(peer.as_ref(), text);
    let after_apply = matches!(section, "object" | "output" | "check result" | "failure");
    let (destroys, filtered) = (round.flag == Some("-destroy"), round.filter.is_some());

    // The peer makes a normal plan before it plans a destroy, which leaves these traces.
    let from_normal_plan = match section {
        "check" | "check result" | "output change" => true,
        "prior" => address.contains("data.null_data_source") || field == "depends_on",
        "object" if field == "dependencies" => filtered || round.peer_error.is_some(),
        "object" | "change" => filtered && address.contains("data.null_data_source"),
        "output" => filtered,
        _ => only_peer_refuses,
    };
    let peer_has_no_verdict =
        peer.as_ref().is_none_or(|check| check.is_null() || check.to_string().contains("unknown"));
    let engine_forgets =
        |other: &Difference| other.path.get(1) == path.get(1) && other.engine == Some(json!(["forget"]));

    // A failure has no address. It may be that of a delete that only the peer makes.
    let only_peer_deletes = |other: &Difference| {
        let deleted = other.peer.as_ref().is_some_and(|change| change["actions"] == json!(["delete"]));
        let is_about_it = other.path.get(1) == path.get(1) || section == "failure" && engine.is_none();
        deleted && other.engine.is_none() && is_about_it
    };
    let is_replaced = round.plan["change"][address]["actions"].as_array().is_some_and(|actions| actions.len() == 2);
    let marks = |side: &Option<Value>| side.as_ref().map_or(0, |flags| flags.to_string().matches("true").count());
    let changes = || round.plan["change"].as_object().into_iter().flat_map(|changes| changes.values());
    let has_moves = changes().any(|change| change["previous_address"].is_string());
    let only_engine_moves =
        |other: &Difference| other.path.last().is_some_and(|it| it == "previous_address") && other.peer.is_none();
    let peer_deletes_moved = changes().any(|change| {
        change["previous_address"].is_string() && change["action_reason"] == "delete_because_wrong_repetition"
    });
    let only_peer_deletes_it = round.differences.iter().any(|other| {
        let same = |name: &String| name.split(" deposed ").next() == address.split(" deposed ").next();
        other.engine.is_none()
            && other.peer.as_ref().is_some_and(|it| [json!(["delete"]), json!(["forget"])].contains(&it["actions"]))
            && other.path.get(1).is_some_and(same)
    });
    let only_peer_drops_data = |other: &Difference| {
        matches!(&other.path[..], [section, address] if section == "prior" && address.contains("data.null_data_source"))
            && other.peer.is_none()
    };
    let only_peer_keeps_replaced = address.split_once(" deposed ").is_some_and(|(instance, _)| {
        section == "object"
            && engine.is_none()
            && round.plan["change"][instance]["actions"] == json!(["create", "delete"])
    });
    let is_orphan = round.plan["change"][address]["action_reason"] == "delete_because_no_resource_config";

    let kinds = [
        (
            "the peer reports a cycle where an order exists",
            only_peer_refuses && peer_says("Cycle: ")
                || after_apply && round.peer_error.is_some_and(|error| error.contains("Cycle: ")),
        ),
        (
            "the peer crashes",
            only_peer_refuses && peer_says(CRASH)
                || after_apply && round.peer_error.is_some_and(|error| error.starts_with(CRASH)),
        ),
        (
            "a targeted destroy also deletes the deposed objects of dependents",
            destroys
                && filtered
                && address.contains(" deposed ")
                && path.len() == 2
                && (section == "change") == peer.is_none(),
        ),
        (
            "a partial plan validates the variables that it uses, and no others",
            filtered && matches!(section, "check" | "check result") && address.split('.').any(|part| part == "var"),
        ),
        (
            "a replacement is sensitive where the configuration says so, also in an ignored argument",
            field == "after_sensitive" && marks(engine) > marks(peer) && is_replaced && round.ignores_changes,
        ),
        (
            "the peer stores a dependency on an object that leaves the state",
            matches!(field, "dependencies" | "depends_on") && adds_only_deleted(difference, round.plan),
        ),
        (
            "a destroy keeps what an excluded resource refers to, also if its state does not say so",
            destroys && round.filter == Some("-exclude") && round.differences.iter().any(only_peer_deletes),
        ),
        (
            "a destroy keeps the deposed objects of what an excluded resource needs",
            destroys && round.filter == Some("-exclude") && address.contains(" deposed ") && only_peer_deletes_it,
        ),
        (
            "the peer keeps old dependencies if an update comes to nothing",
            section == "object"
                && field == "dependencies"
                && round.plan["change"][address]["actions"] == json!(["update"])
                && round.before.get(address).is_some_and(|object| keeps_only(difference, &object[field])),
        ),
        (
            "with several -replace options, a race in the peer loses a triggered replacement",
            changes().any(|change| change["action_reason"] == "replace_by_triggers" && change["actions"][1].is_null()),
        ),
        (
            "a targeted destroy takes the dependents of a data source that the peer's first plan drops",
            destroys
                && round.filter == Some("-target")
                && path.len() == 2
                && (section == "change" && peer.is_none() || section == "object" && engine.is_none())
                && round.differences.iter().any(only_peer_drops_data),
        ),
        (
            "a deposed object is ordered by its own dependencies, so a failure among them keeps it",
            section == "object" && address.contains(" deposed ") && peer.is_none() && round.peer_error.is_some(),
        ),
        (
            "a destroy that fails keeps the data sources",
            destroys && round.batch_failed && section == "object" && address.contains("data.null_data_source"),
        ),
        (
            "a refresh keeps an output that it cannot know, where the peer stores null",
            round.flag == Some("-refresh-only")
                && section == "output"
                && round.plan["output change"][address]["after_unknown"].to_string().contains("true"),
        ),
        (
            "a refresh keeps a data source that it cannot read, where the peer drops it",
            round.flag == Some("-refresh-only")
                && matches!(section, "prior" | "object")
                && address.contains("data.null_data_source")
                && path.len() == 2
                && peer.is_none()
                && round.before.keys().any(|name| without_key(name) == without_key(address)),
        ),
        (
            "a refresh evaluates over the configured instances, and the peer over the stored ones",
            round.flag == Some("-refresh-only")
                && round.instances_changed
                && (matches!(section, "output" | "output change" | "check" | "check result")
                    || matches!(field, "dependencies" | "depends_on" | "create_before_destroy")
                    || only_peer_refuses && peer_says("Invalid index")),
        ),
        (
            "a partial plan leaves the deposed objects of what it leaves out, and the orphans of a module that it uses",
            filtered
                && !destroys
                && only_peer_deletes_it
                && (address.contains(" deposed ") || is_orphan && address.starts_with("module.")),
        ),
        (
            "an instance keeps its object when count comes or goes inside a module that moves",
            peer_deletes_moved && round.differences.iter().any(only_engine_moves),
        ),
        (
            "the peer's stored dependencies lag behind a move",
            section == "object" && field == "dependencies" && has_moves,
        ),
        (
            "a partial destroy leaves the flags of surviving objects as they are",
            destroys && filtered && section == "object" && field == "create_before_destroy",
        ),
        ("the peer does not ignore a map that is unknown", round.peer_heeds_ignored),
        (
            "a partial plan leaves what it does not name in a module instance that is gone",
            filtered
                && !destroys
                && only_peer_deletes_it
                && round.plan["change"][address]["action_reason"] == "delete_because_no_module",
        ),
        (
            "the peer's apply fails on an output that its partial plan does not show",
            filtered && after_apply && round.peer_error.is_some_and(|error| error.starts_with("Invalid index")),
        ),
        ("a destroy evaluates only what configures providers", destroys && from_normal_plan),
        ("a destroy honours a removed block that forgets", destroys && round.differences.iter().any(engine_forgets)),
        (
            "the peer stores no verdict for a check that apply did not repeat",
            section == "check result" && peer_has_no_verdict,
        ),
        ("the peer stores verdicts on what follows a failure", section == "check result" && round.peer_error.is_some()),
        (
            "the peer does not store an inherited create_before_destroy on every instance",
            section == "object" && field == "create_before_destroy" && peer.is_none(),
        ),
        (
            "the peer does not apply all of a partial plan",
            filtered && (after_apply && round.peer_skipped_changes || only_peer_keeps_replaced),
        ),
        (
            "the peer changes an output that its partial plan does not show",
            filtered && section == "output" && round.plan["output change"].get(address).is_none(),
        ),
        (
            "the peer's refresh checks the postcondition of an object that does not exist",
            round.flag == Some("-refresh-only") && only_peer_refuses && peer_says("attribute from null value"),
        ),
    ];
    kinds.into_iter().find_map(|(kind, applies)| applies.then_some(kind))
}

/// Whether the peer's list of resources is the engine's, plus some that the plan deletes or forgets.
fn adds_only_deleted(difference: &Difference, plan: &Value) -> bool {
    let list = |side: &Option<Value>| side.as_ref().and_then(Value::as_array).cloned().unwrap_or_default();
    let (engine, peer) = (list(&difference.engine), list(&difference.peer));
    let is_deleted = |resource: &Value| {
        let name = resource.as_str().and_then(|address| address.rsplit('.').next());
        let mut changes = plan["change"].as_object().into_iter().flat_map(|changes| changes.values());
        // A data source that leaves the state has no change to show for it.
        let gone = |address: &str| {
            address.contains("data.null_data_source") && !plan["prior"].to_string().contains(name.unwrap_or(address))
        };
        resource.as_str().is_some_and(gone)
            || changes.any(|change| {
                change["name"].as_str() == name && [json!(["delete"]), json!(["forget"])].contains(&change["actions"])
            })
    };
    engine.iter().all(|resource| peer.contains(resource))
        && peer.iter().all(|resource| engine.contains(resource) || is_deleted(resource))
}

/// Whether the peer's list is the stored one, perhaps with the engine's added.
fn keeps_only(difference: &Difference, stored: &Value) -> bool {
    let [engine, peer, stored] = [difference.engine.as_ref(), difference.peer.as_ref(), Some(stored)]
        .map(|list| list.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
    stored.iter().all(|it| peer.contains(it)) && peer.iter().all(|it| stored.contains(it) || engine.contains(it))
}

fn without_key(address: &str) -> &str {
    address.strip_suffix(']').and_then(|open| open.rsplit_once('[')).map_or(address, |(resource, _)| resource)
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
    let only_engine_hides =
        engine["sensitive"] == true && ["value", "unknown", "type"].iter().all(|part| engine[part] == peer[part]);
    let calls = |function: &str| text.contains(&format!("{function}("));
    let kinds = [
        ("the peer panics", peer_says("panic") || peer_says(CRASH)),
        ("contains looks for null", calls("contains") && peer_says("must not be null")),
        ("cidrsubnets takes any prefix that fits", calls("cidrsubnets") && peer_says("more than 32 bits")),
        ("matchkeys with an unknown element is unknown", calls("matchkeys") && engine["unknown"] == true),
        ("a negative netnum is an error", calls("cidrsubnet") && text.contains("(-") && engine_says("does not fit")),
        (
            "the peer's formatlist loses its place in later lists after an unknown element",
            calls("formatlist")
                && engine["unknown"] == peer["unknown"]
                && engine["unknown"].to_string().contains("true,")
                && engine["sensitive"] == peer["sensitive"],
        ),
        (
            "a set made with a sensitive null stays sensitive",
            only_engine_hides && calls("toset") && engine["value"].to_string().contains("null"),
        ),
        (
            "a set with unknown elements converts to a list of another type, as it does once they are known",
            peer_says("required, but received") && calls("toset") && engine["unknown"].to_string().contains("true"),
        ),
        (
            "a conditional converts the unlike items of a tuple or object, also beside a list or map",
            peer_says("result value has the wrong type: element types must all match") && engine.get("error").is_none(),
        ),
        ("coalesce passes over no argument for its type", calls("coalesce") && engine_says("the type of the others")),
        ("decoded bytes must be UTF-8", engine_says("not UTF-8")),
    ];
    kinds.into_iter().find_map(|(kind, applies)| applies.then_some(kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(path: [&str; 3], engine: Value, peer: Value, flag: Option<&str>) -> Option<&'static str> {
        let difference = Difference { path: path.map(String::from).into(), engine: Some(engine), peer: Some(peer) };
        let plan = json!({ "change": { "t.old": { "name": "old", "actions": ["delete"] } } });
        let round = Round {
            flag,
            filter: None,
            plan: &plan,
            before: &BTreeMap::new(),
            peer_error: None,
            peer_skipped_changes: false,
            ignores_changes: true,
            peer_heeds_ignored: false,
            batch_failed: false,
            instances_changed: false,
            differences: &[],
        };
        in_graph(&difference, &round)
    }

    #[test]
    fn a_destroy_excuses_outputs_but_not_actions() {
        assert!(kind(["output change", "o", "before"], json!(1), json!(2), Some("-destroy")).is_some());
        assert_eq!(kind(["output change", "o", "before"], json!(1), json!(2), None), None);
        assert_eq!(kind(["change", "t.a", "actions"], json!(["no-op"]), json!(["delete"]), Some("-destroy")), None);
    }

    #[test]
    fn a_missing_dependency_is_excused_only_if_it_was_deleted() {
        let path = ["object", "t.a", "dependencies"];
        assert!(kind(path, json!(["t.b"]), json!(["t.b", "t.old"]), None).is_some());
        assert_eq!(kind(path, json!(["t.b"]), json!(["t.b", "t.c"]), None), None);
    }

    #[test]
    fn a_crash_of_the_engine_is_never_excused() {
        let panics = json!({ "error": "panic in function" });
        assert_eq!(in_expression("f()", &[json!({ "value": 1 }), panics.clone()]), Some("the peer panics"));
        assert_eq!(in_expression("f()", &[json!({ "error": CRASH }), panics]), None);
    }
}
