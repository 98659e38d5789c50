//! Finds the places where two JSON documents differ.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Difference {
    /// The keys that lead to the place.
    pub path: Vec<String>,
    /// `None` where that side has nothing.
    pub engine: Option<Value>,
    pub peer: Option<Value>,
}

/// Objects are compared key by key, and all else as a whole.
pub fn between(engine: &Value, peer: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    descend(Some(engine), Some(peer), &mut Vec::new(), &mut found);
    found
}

fn descend(engine: Option<&Value>, peer: Option<&Value>, path: &mut Vec<String>, found: &mut Vec<Difference>) {
    match (engine, peer) {
        _ if engine == peer => {}
        (Some(Value::Object(engine)), Some(Value::Object(peer))) => {
            for key in engine.keys().chain(peer.keys()).collect::<BTreeSet<_>>() {
                path.push(key.clone());
                descend(engine.get(key), peer.get(key), path, found);
                path.pop();
            }
        }
        _ => found.push(Difference { path: path.clone(), engine: engine.cloned(), peer: peer.cloned() }),
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let show = |side: &Option<Value>| match side {
            Some(value) => value.to_string().chars().take(400).collect(),
            None => "(absent)".to_owned(),
        };
        let path = self.path.join(" > ");
        writeln!(f, "  {path}\n    engine: {}\n    peer:   {}", show(&self.engine), show(&self.peer))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn null_differs_from_absent_and_equal_parts_are_left_out() {
        let found = between(&json!({"a": {"b": null, "c": 1}, "d": [1]}), &json!({"a": {"c": 1}, "d": [2]}));
        let paths: Vec<String> = found.iter().map(|difference| difference.path.join(".")).collect();
        assert_eq!(paths, ["a.b", "d"]);
        assert_eq!((&found[0].engine, &found[0].peer), (&Some(Value::Null), &None));
    }
}
