//! Takes objects through their life as the engine does, and holds every plan and result to the engine's rules.

use std::sync::Arc;

use terrane_addr::{self as addr, Mode};
use terrane_os::Context;
use terrane_provider::*;
use terrane_schema::{Block, check_compatible, check_plan, coerce, proposed};
use terrane_value::{Value, json};

/// The provider of a type, by the start of its name.
pub fn provider(type_name: &str) -> Arc<dyn Provider> {
    provider_in(&Context::of_process().unwrap(), type_name)
}

fn provider_in(context: &Context, type_name: &str) -> Arc<dyn Provider> {
    let address = match type_name.split('_').next().unwrap() {
        "ignition" => "community-terraform-providers/ignition".parse().unwrap(),
        name => addr::Provider::implied(name),
    };
    terrane_builtin::provider(&address, None, context).unwrap()
}

/// A value from JSON with single quotes.
pub fn value(text: &str) -> Value {
    json::decode_implied(&text.replace('\'', "\"")).unwrap()
}

/// Attributes of an object as JSON with single quotes, in which an unknown is `?`.
pub fn show(object: &Value, names: &str) -> String {
    let one = |name| {
        let mut text = String::new();
        json::encode_plain(object.get(name).unwrap(), &mut text).map_or("?".into(), |()| text.replace('"', "'"))
    };
    names.split(' ').map(one).collect::<Vec<_>>().join(" ")
}

pub fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object.get(name).unwrap().as_str().unwrap()
}

fn outcome<T>(reply: Reply<T>) -> Result<T, String> {
    if reply.has_errors() {
        return Err(reply.problems.iter().map(|problem| problem.detail.as_str()).collect::<Vec<_>>().join(" "));
    }
    Ok(reply.value.unwrap())
}

fn block(mode: Mode, type_name: &str) -> Block {
    provider(type_name).resource_schema(mode, type_name).unwrap().unwrap().block.clone()
}

fn validated(mode: Mode, type_name: &str, config: &Value) -> Result<Value, String> {
    let config = coerce(&block(mode, type_name), config).unwrap();
    outcome(provider(type_name).validate_resource(mode, type_name, &config)).map(|()| config)
}

pub fn read_value(type_name: &str, config: &Value) -> Result<Value, String> {
    let config = validated(Mode::Data, type_name, config)?;
    outcome(provider(type_name).read_data(ReadData { address: None, type_name, config: &config, meta: None }))
}

pub fn read_in(context: &Context, type_name: &str, config: &str) -> Result<Value, String> {
    let config = validated(Mode::Data, type_name, &value(config))?;
    let request = ReadData { address: None, type_name, config: &config, meta: None };
    outcome(provider_in(context, type_name).read_data(request))
}

pub fn read(type_name: &str, config: &str) -> Result<Value, String> {
    read_value(type_name, &value(config))
}

pub fn open(type_name: &str, config: &str) -> Value {
    let config = validated(Mode::Ephemeral, type_name, &value(config)).unwrap();
    outcome(provider(type_name).open_ephemeral(type_name, &config)).unwrap().object.value
}

pub fn call(provider_name: &str, function: &str, argument: Value) -> Result<Value, String> {
    provider(provider_name).call_function(function, &[argument]).map_err(|error| error.message)
}

/// One resource instance and its object, which is null at first.
pub struct Instance {
    pub provider: Arc<dyn Provider>,
    type_name: &'static str,
    block: Block,
    pub object: Value,
}

fn object(value: &Value) -> Object {
    Object::bare(value.clone())
}

impl Instance {
    pub fn new(type_name: &'static str) -> Instance {
        let block = block(Mode::Managed, type_name);
        Instance { provider: provider(type_name), type_name, object: Value::null(block.ty()), block }
    }

    pub fn created(type_name: &'static str, config: &str) -> Result<Instance, String> {
        let mut instance = Instance::new(type_name);
        instance.apply(config).map(|()| instance)
    }

    pub fn created_in(context: &Context, type_name: &'static str, config: &str) -> Result<Instance, String> {
        let mut instance = Instance { provider: provider_in(context, type_name), ..Instance::new(type_name) };
        instance.apply(config).map(|()| instance)
    }

    pub fn stored(type_name: &'static str, version: u64, attributes: &str) -> Result<Instance, String> {
        let (instance, text) = (Instance::new(type_name), attributes.replace('\'', "\""));
        let object =
            outcome(instance.provider.upgrade(Upgrade { type_name, version, attributes: Stored::Json(&text) }))?;
        Ok(Instance { object, ..instance })
    }

    pub fn imported(type_name: &'static str, id: &str) -> Result<Instance, String> {
        let instance = Instance::new(type_name);
        let object = outcome(instance.provider.import(type_name, id))?.remove(0).1.value;
        Ok(Instance { object, ..instance })
    }

    pub fn show(&self, names: &str) -> String {
        show(&self.object, names)
    }

    fn planned(&self, config: &str) -> Result<(Value, Planned), String> {
        let (type_name, config) = (self.type_name, validated(Mode::Managed, self.type_name, &value(config))?);
        let (prior, proposed) = (object(&self.object), proposed(&self.block, &self.object, &config));
        let request = PlanChange { type_name, prior: &prior, proposed: &proposed, config: &config, meta: None };
        let planned = outcome(self.provider.plan(request))?;
        if !planned.legacy_type_system {
            assert_eq!(check_plan(&self.block, &self.object, &config, &planned.object.value), []);
        }
        Ok((config, planned))
    }

    pub fn plan(&self, config: &str) -> Value {
        self.planned(config).unwrap().1.object.value
    }

    /// `none`, `update`, or the paths that force a replacement.
    pub fn action(&self, config: &str) -> String {
        match self.planned(config).unwrap().1 {
            planned if planned.object.value == self.object => "none".into(),
            planned if planned.requires_replace.is_empty() => "update".into(),
            planned => planned.requires_replace.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "),
        }
    }

    /// Creates or updates the object, after which there must be nothing left to do.
    pub fn apply(&mut self, config: &str) -> Result<(), String> {
        let (value, planned) = self.planned(config)?;
        assert_eq!(planned.requires_replace, []);
        self.change(&planned.object.value, &value)?;
        assert!(self.object.is_wholly_known());
        if !planned.legacy_type_system {
            assert_eq!(check_compatible(&self.block, &planned.object.value, &self.object), []);
        }
        assert_eq!(self.action(config), "none");
        Ok(())
    }

    pub fn destroy(&mut self) -> Result<(), String> {
        let null = Value::null(self.block.ty());
        self.change(&null, &null)
    }

    fn change(&mut self, planned: &Value, config: &Value) -> Result<(), String> {
        let request = ApplyChange {
            type_name: self.type_name,
            prior: &self.object,
            planned: &object(planned),
            config,
            meta: None,
        };
        self.object = outcome(self.provider.apply(request))?.object.value;
        Ok(())
    }

    pub fn still_exists(&self) -> bool {
        let request = Read { type_name: self.type_name, prior: &object(&self.object), meta: None };
        !outcome(self.provider.read(request)).unwrap().value.is_null()
    }
}

/// Checks that a configuration is refused with a message that holds `expected`.
#[track_caller]
pub fn refused<T>(result: Result<T, String>, expected: &str) {
    let message = result.err().unwrap_or_else(|| panic!("no error that says {expected:?}"));
    assert!(message.contains(expected), "{message}");
}
