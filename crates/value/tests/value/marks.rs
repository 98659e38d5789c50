//! How marks travel.

use terrane_value::{Marks, Path, PathStep, Type, Value, convert};

use crate::value;

const SECRET: Marks = Marks::SENSITIVE;

#[test]
fn marks_come_off_and_go_back_by_path() {
    let bare = value(r#"{"a":[1,2],"b":{"c":3}}"#);
    let paths = [Path::attribute("a").child(PathStep::Index(1)), Path::attribute("b")];
    let missing = [Path::attribute("z"), Path::attribute("a").child(PathStep::Index(2))];
    let marked = bare.with_marks_at(&[&missing[..], &paths].concat(), SECRET);
    assert_eq!(marked.marked_paths(SECRET), paths);
    assert_eq!(marked.marked_paths(Marks::EPHEMERAL), []);
    assert_eq!((marked.marks(), marked.deep_marks()), (Marks::NONE, SECRET));
    assert_eq!(format!("{marked:?}"), r#"{"a": [1, (sensitive)], "b": (sensitive)}"#);
    assert_eq!(marked.unmarked().deep_marks(), Marks::NONE);
    assert_eq!(marked.equals(&bare).marks(), SECRET);
}

#[test]
fn conversion_keeps_marks_and_a_set_takes_those_of_its_elements() {
    let tuple = Value::tuple(vec![Value::int(1).with_marks(SECRET), Value::null(Type::Dynamic).with_marks(SECRET)]);
    assert_eq!(convert(&tuple, &Type::list(Type::String)).unwrap().marked_paths(SECRET).len(), 2);
    let set = convert(&tuple, &Type::set(Type::String)).unwrap();
    assert_eq!(set.marked_paths(SECRET), [Path::default()]);
    assert_eq!(set.unmarked().with_marks_at(&[Path(vec![PathStep::Index(0)])], SECRET).marks(), SECRET);
}

#[test]
fn an_error_does_not_give_away_the_keys_of_a_sensitive_map() {
    let error = convert(&value(r#"{"hunter2":[]}"#).with_marks(SECRET), &Type::map(Type::String)).unwrap_err();
    assert_eq!(error.to_string(), "expected a string, but found a tuple of length 0");
}
