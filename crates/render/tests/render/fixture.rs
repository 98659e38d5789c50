//! A provider that has only schemas, and short ways to write changes for it.

use std::sync::Arc;

use terrane_addr::{Mode, Name, ProviderInstance};
use terrane_plan::{Action, Change, Plan};
use terrane_provider::*;
use terrane_render::{Style, text};
use terrane_review::PlanReview;
use terrane_schema::{Attribute, Block, NestedBlock, NestedType, Nesting, Schema};
use terrane_state::{Attributes, Instance, State};
use terrane_value::{Marks, Path, PathStep, Type, Value, json};

pub const SCHEMA_VERSION: u64 = 1;

pub fn block() -> Block {
    let text = || Attribute::optional(Type::String);
    let nested = |nesting| NestedBlock::new(nesting, Block::of_attributes([("a", text()), ("b", text())]));
    let routes = NestedType { nesting: Nesting::List, attributes: [("a".into(), text()), ("b".into(), text())].into() };
    Block::new(
        [
            ("id", Attribute::computed(Type::String)),
            ("input", Attribute::optional(Type::Dynamic)),
            ("output", Attribute::computed(Type::Dynamic)),
            ("labels", Attribute::optional(Type::map(Type::String))),
            ("list", Attribute::optional(Type::list(Type::Number))),
            ("routes", Attribute::optional(Type::Dynamic).with_nested(routes)),
            ("set", Attribute::optional(Type::set(Type::String))),
            ("text", text()),
            ("secret", text().sensitive()),
            ("token", text().write_only()),
        ],
        [("item", nested(Nesting::List)), ("member", nested(Nesting::Set)), ("named", nested(Nesting::Map))],
    )
}

/// An object of `block()`. What the JSON leaves out is unset.
pub fn thing(attributes: &str) -> Value {
    let Type::Object(types) = block().ty() else { panic!("a block is an object") };
    let given = value(attributes);
    Value::object(block().empty_value().entries().unwrap().iter().map(|(name, unset)| {
        let ty = types.iter().find(|(each, _)| *each == name).unwrap().1;
        let mut text = String::new();
        let value = match given.get(name) {
            None => unset.clone(),
            Some(value) if *ty == Type::Dynamic => value.clone(),
            Some(value) => json::encode_plain(value, &mut text).and_then(|()| json::decode(&text, ty)).unwrap(),
        };
        (name.clone(), value)
    }))
}

pub fn nothing() -> Value {
    Value::null(block().ty())
}

pub fn value(text: &str) -> Value {
    json::decode_implied(text).unwrap()
}

/// From a form such as `item.0.a`.
pub fn path(text: &str) -> Path {
    Path(text.split('.').map(|step| step.parse().map_or(PathStep::Attribute(step.into()), PathStep::Index)).collect())
}

pub fn sensitive(value: Value, at: &str) -> Value {
    value.with_marks_at(&[path(at)], Marks::SENSITIVE)
}

pub fn unknown(object: Value, name: &str) -> Value {
    let entries = object.entries().unwrap().iter();
    let forget = |(key, value): &(Name, Value)| {
        (key.clone(), if key == name { Value::unknown(value.ty()) } else { value.clone() })
    };
    object.with_entries(entries.map(forget).collect())
}

fn provider_instance() -> Arc<ProviderInstance> {
    Arc::new(r#"provider["registry.opentofu.org/hashicorp/test"]"#.parse().unwrap())
}

pub fn change(address: &str, action: Action, before: Value, after: Value) -> Change {
    Change {
        address: address.parse().unwrap(),
        moved_from: None,
        deposed: None,
        provider: provider_instance(),
        action,
        reason: None,
        before,
        after,
        replace_paths: Vec::new(),
        private: Vec::new(),
        import: None,
        generated_config: None,
    }
}

pub fn state(objects: &[(&str, Value)]) -> State {
    let instances = objects.iter().map(|(address, value)| {
        let attributes = Attributes::from_value(&value.unmarked(), &block().ty()).unwrap();
        let mut object = terrane_state::Object::new(attributes, SCHEMA_VERSION);
        object.sensitive_paths = value.marked_paths(Marks::SENSITIVE);
        let instance = Instance { provider: provider_instance(), current: Some(Arc::new(object)), deposed: [].into() };
        (address.parse().unwrap(), instance)
    });
    State { instances: instances.collect(), ..State::default() }
}

pub fn no_config() -> terrane_config::Config {
    terrane_config::Config::of_root(Default::default())
}

pub fn plan_text(plan: &Plan) -> String {
    text::plan(&PlanReview::new(plan, &no_config(), &providers()), Style::PLAIN).unwrap()
}

/// Compares text with an expectation that starts with a newline, and prints it in full if they differ.
#[track_caller]
pub fn check(actual: &str, expected: &str) {
    assert!(actual == &expected[1..], "got:\n{actual}<end>");
}

pub fn providers() -> Providers {
    [(provider_instance().config.provider.clone(), Schemas.fresh())].into()
}

struct Schemas;

fn refuse<T>() -> Reply<T> {
    Problem::unsupported("this call".to_owned()).into()
}

impl Provider for Schemas {
    fn fresh(&self) -> Arc<dyn Provider> {
        Arc::new(Schemas)
    }

    fn provider_schema(&self) -> Result<Arc<Schema>, Problem> {
        Ok(Arc::new(Schema {
            version: 0,
            block: Block::of_attributes([("region", Attribute::optional(Type::String))]),
        }))
    }

    fn resource_schema(&self, _: Mode, type_name: &str) -> Result<Option<Arc<Schema>>, Problem> {
        Ok(matches!(type_name, "test_thing" | "kubernetes_secret_v1")
            .then(|| Arc::new(Schema { version: SCHEMA_VERSION, block: block() })))
    }

    fn type_names(&self, mode: Mode) -> Result<Vec<Name>, Problem> {
        Ok(if mode == Mode::Managed { vec!["test_thing".into()] } else { Vec::new() })
    }

    fn upgrade(&self, request: Upgrade<'_>) -> Reply<Value> {
        Reply::ok(thing(&format!(r#"{{"id": "upgraded from {}"}}"#, request.version)))
    }

    fn validate_provider(&self, _: &Value) -> Reply<()> {
        refuse()
    }

    fn configure(&self, _: Configure<'_>) -> Reply<()> {
        refuse()
    }

    fn validate_resource(&self, _: Mode, _: &str, _: &Value) -> Reply<()> {
        refuse()
    }

    fn read(&self, _: Read<'_>) -> Reply<Object> {
        refuse()
    }

    fn plan(&self, _: PlanChange<'_>) -> Reply<Planned> {
        refuse()
    }

    fn apply(&self, _: ApplyChange<'_>) -> Reply<Applied> {
        refuse()
    }

    fn read_data(&self, _: ReadData<'_>) -> Reply<Value> {
        refuse()
    }
}
