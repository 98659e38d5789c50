//! A small scope, and values as text.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use terrane_diag::{Diagnostic, Diagnostics, Source};
use terrane_eval::{CallError, Context, Evaluator, Phase, ProviderFunction, Scope};
use terrane_syntax::{Body, Expr, Ident, Traversal, parse_expression, parse_file, parse_json_file};
use terrane_value::{Marks, PathStep, Type, Value, View};

/// The locals that every test may use. `later` is an unknown string.
const LOCALS: [(&str, &str); 12] = [
    ("s", "later"),
    ("any", "jsondecode(later)"),
    ("n", "tonumber(later)"),
    ("b", "tobool(later)"),
    ("list", r#"split(",", later)"#),
    ("set", "toset(local.list)"),
    ("map", r#"local.b ? tomap({ a = "1" }) : tomap({ b = "2", c = "3" })"#),
    ("obj", r#"local.b ? { a = "1" } : { a = "2" }"#),
    ("tup", r#"local.b ? ["a", 1] : ["b", 2]"#),
    ("objs", "local.b ? tolist([{ a = 1 }]) : tolist([{ a = 1 }, { a = 2 }])"),
    ("r", "local.b ? 1 : 3"),
    ("k", r#""key""#),
];

pub struct Fixture {
    pub context: Context,
    pub names: BTreeMap<String, Value>,
    /// How often `provider::test::tick`, which returns its argument, has been called.
    pub ticks: AtomicUsize,
    pub lookups: AtomicUsize,
}

impl Fixture {
    pub fn new() -> Fixture {
        let context = Context::new(
            Phase::Apply { timestamp: "2024-01-01T00:00:00Z".into() },
            &terrane_os::Context::of_process().unwrap(),
        );
        let names = [("later".into(), Value::unknown(Type::String))].into();
        let mut fixture = Fixture { context, names, ticks: 0.into(), lookups: 0.into() };
        let mut locals = Vec::new();
        for (name, text) in LOCALS {
            locals.push((name, fixture.evaluate(text).unwrap()));
            fixture.names.insert("local".into(), Value::object(locals.clone()));
        }
        fixture.lookups = 0.into();
        fixture
    }

    pub fn with(mut self, name: &str, text: &str) -> Fixture {
        self.names.insert(name.into(), self.evaluate(text).unwrap());
        self
    }

    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(&self.context, self)
    }

    pub fn evaluate(&self, text: &str) -> Result<Value, Diagnostics> {
        self.evaluator().evaluate(&parse_expression(&Source::new("test.tf", text))?)
    }
}

impl Scope for Fixture {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostics> {
        self.lookups.fetch_add(1, Ordering::Relaxed);
        let undeclared = || Diagnostic::error("Undeclared", "").at(&traversal.span()).into();
        self.names.get(traversal.root.text.as_str()).map(|value| (value.clone(), 0)).ok_or_else(undeclared)
    }

    fn provider_function(&self, name: &Ident) -> Result<Box<dyn ProviderFunction + '_>, Diagnostics> {
        match name.text.as_str() {
            "provider::test::tick" => Ok(Box::new(Tick(&self.ticks))),
            _ => Err(Diagnostic::error("Undeclared", "").at(&name.span).into()),
        }
    }
}

struct Tick<'a>(&'a AtomicUsize);

impl ProviderFunction for Tick<'_> {
    fn call(&self, arguments: &[Value]) -> Result<Value, CallError> {
        self.0.fetch_add(1, Ordering::Relaxed);
        arguments.first().cloned().ok_or_else(|| CallError::new("one is required", None))
    }
}

pub fn expr(text: &str) -> Expr {
    parse_expression(&Source::new("test.tf", text)).unwrap()
}

/// The body of a block. Text that starts with a brace is JSON.
pub fn body(text: &str) -> Body {
    if !text.starts_with('{') {
        let (body, errors) = parse_file(&Source::new("test.tf", text));
        return errors.into_result(body).unwrap();
    }
    let (file, errors) = parse_json_file(&Source::new("test.tf.json", format!(r#"{{"block": {text}}}"#)));
    errors.into_result(file).unwrap().blocks_of("block", 0).unwrap()[0].body.clone()
}

/// Each error as `summary @ the text at fault`.
pub fn places(errors: &Diagnostics) -> Vec<String> {
    errors.iter().map(|error| format!("{} @ {}", error.summary, error.subject.as_ref().unwrap().text())).collect()
}

/// Much like JSON.
pub fn content(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value.view() {
        View::Null => "null".into(),
        View::Unknown => "(unknown)".into(),
        View::Bool(truth) => truth.to_string(),
        View::Number(number) => number.to_string(),
        View::String(text) => quoted(text),
        View::List(items) | View::Set(items) | View::Tuple(items) => {
            format!("[{}]", joined(items.iter().map(content).collect()))
        }
        View::Map(entries) | View::Object(entries) => {
            format!("{{{}}}", joined(entries.iter().map(|(k, v)| format!("{}: {}", quoted(k), content(v))).collect()))
        }
    }
}

fn quoted(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ (b'"' | b'\\' | b'\n' | b'\r' | b'\t')) => byte.escape_ascii().to_string(),
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    format!("\"{}\"", text.encode_utf16().map(escape).collect::<String>())
}

pub fn type_name(ty: &Type) -> String {
    match ty {
        Type::Dynamic => "dynamic".into(),
        Type::List(element) => format!("list({})", type_name(element)),
        Type::Set(element) => format!("set({})", type_name(element)),
        Type::Map(element) => format!("map({})", type_name(element)),
        Type::Tuple(types) => format!("tuple([{}])", types.iter().map(type_name).collect::<Vec<_>>().join(", ")),
        Type::Object(object) => {
            let attribute = |(name, ty): (&terrane_value::Name, &Type)| {
                format!("{}={}", quoted(name).trim_matches('"'), type_name(ty))
            };
            format!("object({{{}}})", object.iter().map(attribute).collect::<Vec<_>>().join(", "))
        }
        _ => ty.to_string(),
    }
}

/// The outermost sensitive parts, such as `.a [1]`. The value itself is `.`.
pub fn sensitive_places(value: &Value) -> String {
    let paths = value.marked_paths(Marks::SENSITIVE);
    let outermost = paths.iter().filter(|path| !paths.iter().any(|other| other != *path && path.starts_with(other)));
    let step = |step: &PathStep| match step {
        PathStep::Attribute(name) | PathStep::Key(name) => format!(".{name}"),
        PathStep::Index(position) => format!("[{position}]"),
    };
    let place = |steps: &[PathStep]| if steps.is_empty() { ".".into() } else { steps.iter().map(step).collect() };
    outermost.map(|path| place(&path.0)).collect::<Vec<String>>().join(" ")
}

/// The content, the type if all is known, and what is sensitive.
pub fn describe(value: &Value) -> String {
    let mut text = content(value);
    if value.is_wholly_known() {
        text += &format!(" : {}", type_name(&value.ty()));
    }
    if value.deep_marks().contains(Marks::SENSITIVE) {
        text += &format!(" sensitive at {}", sensitive_places(value));
    }
    text
}

/// Runs on a stack of the size that the program gives its threads.
pub fn on_large_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 20).spawn(test).unwrap().join().unwrap();
}
