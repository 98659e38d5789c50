//! Values for variables, and the backend settings that may use them.

use terrane_config::{Inputs, Origin};
use terrane_diag::Source;
use terrane_value::{Marks, Value};

use crate::{load, outside};

#[test]
fn text_is_an_expression_only_if_the_type_is_not_primitive() {
    let config = load(
        r#"variable "untyped" {}
        variable "string" { type = string }
        variable "any" { type = any }
        variable "unset" {}"#,
    );
    let mut inputs = Inputs::default();
    for name in ["untyped", "string", "any"] {
        inputs.add_text(name, "[1]", Origin::Flag);
    }
    let values: Vec<_> = inputs.resolve(config.root()).0.into_values().map(|input| input.value).collect();
    assert_eq!(values, [Value::tuple(vec![Value::int(1)]), Value::string("[1]"), Value::string("[1]")]);
}

#[test]
fn the_last_value_wins_and_earlier_ones_are_not_evaluated() {
    let config = load("variable \"a\" { type = any }");
    let mut inputs = Inputs::default();
    inputs.add_text("a", "[", Origin::Environment);
    assert!(inputs.add_file(&Source::new("a.tfvars", "a = var.b")).is_empty());
    assert!(inputs.add_file(&Source::new("a.tfvars.json", r#"{"a": "${plain}"}"#)).is_empty());
    let (values, diagnostics) = inputs.resolve(config.root());
    assert!(diagnostics.is_empty());
    assert_eq!(values["a"].value, Value::string("${plain}"));
}

#[test]
fn an_undeclared_name_matters_by_where_it_is_given() {
    let mut inputs = Inputs::default();
    inputs.add_text("a", "1", Origin::Environment);
    inputs.add_file(&Source::new("a.tfvars", "b = 1"));
    inputs.add_text("c", "1", Origin::Flag);
    let (values, diagnostics) = inputs.resolve(load("").root());
    assert!(values.is_empty());
    assert_eq!(diagnostics.iter().map(|diagnostic| diagnostic.is_error()).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn a_faulty_value_leaves_a_required_variable_without_one() {
    let mut inputs = Inputs::default();
    inputs.add_file(&Source::new("a.tfvars", "a = var.b"));
    let (values, diagnostics) = inputs.resolve(load("variable \"a\" {}").root());
    assert!(values.is_empty());
    let files: Vec<_> = diagnostics.iter().map(|error| error.subject.as_ref().unwrap().source.name()).collect();
    assert_eq!(files, ["a.tfvars", "main.tf"]);
}

#[test]
fn a_variables_file_holds_no_blocks() {
    for text in ["variable \"a\" {}", "a {}"] {
        assert!(Inputs::default().add_file(&Source::new("a.tfvars", text)).has_errors(), "{text}");
    }
}

#[test]
fn errors_do_not_quote_a_sensitive_value() {
    let config = load("variable \"a\" {\ntype = map(number)\nsensitive = true\n}");
    let mut inputs = Inputs::default();
    inputs.add_text("a", "{ k = hunter2 }", Origin::Flag);
    let (_, diagnostics) = inputs.resolve(config.root());
    assert!(diagnostics.has_errors());
    assert!(diagnostics[0].subject.is_none() && !diagnostics.to_string().contains("hunter2"));
    let error = config.root().variables["a"].prepare(Some(&Value::object([("hunter2", Value::string("x"))])));
    assert!(!error.unwrap_err().contains("hunter2"));
}

#[test]
fn null_takes_the_default_only_if_the_variable_is_not_nullable() {
    let config = load(
        r#"variable "nullable" { default = 1 }
        variable "strict" {
          type = number
          default = 1
          nullable = false
          sensitive = true
        }
        variable "required" { nullable = false }"#,
    );
    let prepare = |name: &str, given: Option<&Value>| config.root().variables[name].prepare(given);
    let null = Value::null(terrane_value::Type::Dynamic);
    assert_eq!(prepare("nullable", None), Ok(Value::int(1)));
    assert!(prepare("nullable", Some(&null)).unwrap().is_null());
    assert_eq!(prepare("strict", Some(&null)), Ok(Value::int(1)));
    assert_eq!(prepare("strict", Some(&Value::string("2"))), Ok(Value::int(2)));
    assert_eq!(prepare("strict", None).unwrap().marks(), Marks::SENSITIVE);
    assert!(prepare("required", Some(&null)).is_err() && prepare("required", None).is_err());
}

#[test]
fn backend_settings_come_from_variables_that_are_not_secret() {
    let text = r#"variable "dir" { sensitive = false }
        locals { path = "${var.dir}/${terraform.workspace}" }
        terraform {
          backend "local" { path = local.path }
        }"#;
    let mut inputs = Inputs::default();
    assert!(load(text).backend_settings(outside(&inputs, "dev")).is_err());
    inputs.add_text("dir", "states", Origin::Flag);
    assert_eq!(load(text).backend_settings(outside(&inputs, "dev")).unwrap()["path"], Value::string("states/dev"));
    assert!(load(&text.replace("false", "true")).backend_settings(outside(&inputs, "dev")).is_err());
}

#[test]
fn a_file_whose_name_tells_no_syntax_may_hold_json() {
    let config = load("variable \"a\" {}");
    for text in [" \n{\"a\": 1}", "\u{feff}{\"a\": 1}", "a = 1"] {
        let mut inputs = Inputs::default();
        assert!(inputs.add_file(&Source::new("/dev/fd/63", text)).is_empty(), "{text}");
        assert_eq!(inputs.resolve(config.root()).0["a"].value, Value::int(1));
    }
    for (name, text) in [("a.tfvars", r#"{"a": 1}"#), ("a.json", r#"[{"a": 1}]"#)] {
        assert!(Inputs::default().add_file(&Source::new(name, text)).has_errors(), "{name}");
    }
}
