//! Reading values and types from JSON.

use std::sync::Arc;

use super::scanner::{Scanner, Token};
use crate::{Name, Number, ObjectType, PathError, Type, Value, check_one_type, convert, normalize};

/// Reads the form of state files. Attributes that are missing become null.
pub fn decode(text: &str, ty: &Type) -> Result<Value, PathError> {
    Scanner::document(text, |scanner| typed(scanner, ty, Extra::Refuse))
}

/// Like `decode`, but drops the attributes that the type lacks.
pub fn decode_lenient(text: &str, ty: &Type) -> Result<Value, PathError> {
    Scanner::document(text, |scanner| typed(scanner, ty, Extra::Drop))
}

/// Reads any JSON as `jsondecode` does: arrays become tuples.
pub fn decode_implied(text: &str) -> Result<Value, PathError> {
    Scanner::document(text, implied)
}

pub fn decode_type(text: &str) -> Result<Type, PathError> {
    Scanner::document(text, read_type)
}

/// What to do with an attribute that the type lacks.
#[derive(Clone, Copy)]
enum Extra {
    Refuse,
    Drop,
}

fn number(text: &str) -> Result<Value, PathError> {
    Number::parse(text).map(Value::number).ok_or_else(|| PathError::new("the number has too many digits"))
}

fn implied(scanner: &mut Scanner<'_>) -> Result<Value, PathError> {
    match scanner.token()? {
        Token::Null => Ok(Value::null(Type::Dynamic)),
        Token::Bool(value) => Ok(Value::bool(value)),
        Token::Number(text) => number(text),
        Token::String(text) => Ok(Value::string(text)),
        Token::Array => {
            let mut items = Vec::new();
            scanner.elements(|scanner| implied(scanner).map(|item| items.push(item)))?;
            Ok(Value::tuple(items))
        }
        Token::Object => {
            let mut entries = Vec::new();
            scanner.members(|scanner, name| implied(scanner).map(|item| entries.push((Name::from(&*name), item))))?;
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            if entries.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[0].1.ty() != pair[1].1.ty()) {
                return Err(PathError::new("an object repeats a property with a value of another type"));
            }
            Ok(Value::object(entries))
        }
    }
}

fn typed(scanner: &mut Scanner<'_>, ty: &Type, extra: Extra) -> Result<Value, PathError> {
    match (scanner.token()?, ty) {
        (Token::Null, _) => Ok(Value::null(ty.clone())),
        (Token::String(text), Type::String) => Ok(Value::string(text)),
        (Token::Number(text), Type::Number) => number(text),
        (Token::Bool(value), Type::Bool) => Ok(Value::bool(value)),
        // Old states hold primitives of the wrong kind.
        (Token::Number(text), Type::String) => Ok(Value::string(text)),
        (Token::Bool(value), Type::String) => convert(&Value::bool(value), ty),
        (Token::String(text), Type::Number | Type::Bool) => convert(&Value::string(text), ty),
        (Token::Array, Type::List(element) | Type::Set(element)) => {
            let mut items = Vec::new();
            scanner.elements(|scanner| {
                items.push(typed(scanner, element, extra).map_err(|error| error.in_element(items.len()))?);
                Ok(())
            })?;
            check_one_type(element, &items)?;
            Ok(Value::sequence_of(ty.clone(), items))
        }
        (Token::Array, Type::Tuple(types)) => {
            let wrong_length = || PathError::new(format!("expected an array of length {}", types.len()));
            let mut items = Vec::with_capacity(types.len());
            scanner.elements(|scanner| {
                let ty = types.get(items.len()).ok_or_else(wrong_length)?;
                items.push(typed(scanner, ty, extra).map_err(|error| error.in_element(items.len()))?);
                Ok(())
            })?;
            if items.len() == types.len() { Ok(Value::tuple(items)) } else { Err(wrong_length()) }
        }
        (Token::Object, Type::Map(element)) => {
            let mut entries = Vec::new();
            scanner.members(|scanner, key| {
                let key = Name::from(&*key);
                let item = typed(scanner, element, extra).map_err(|error| error.in_key(&key))?;
                entries.push((key, item));
                Ok(())
            })?;
            check_one_type(element, entries.iter().map(|(_, item)| item))?;
            Ok(Value::mapping_of(ty.clone(), entries))
        }
        (Token::Object, Type::Object(object)) => typed_object(scanner, object, extra),
        (Token::Object, Type::Dynamic) => value_with_type(scanner),
        (_, Type::Dynamic) => Err(PathError::new("expected an object with the properties \"value\" and \"type\"")),
        _ => Err(PathError::new(format!("expected JSON for a value of type {}", ty.friendly_name()))),
    }
}

fn typed_object(scanner: &mut Scanner<'_>, object: &Arc<ObjectType>, extra: Extra) -> Result<Value, PathError> {
    let attributes = object.attributes();
    let mut values = vec![None; attributes.len()];
    // Attributes nearly always come in order.
    let mut next = 0;
    scanner.members(|scanner, name| {
        let position = match attributes.get(next) {
            Some((expected, _)) if *expected == *name => Some(next),
            _ => object.position(&normalize(Name::from(&*name))),
        };
        match (position, extra) {
            (Some(position), _) => {
                let (name, ty) = &attributes[position];
                values[position] = Some(typed(scanner, ty, extra).map_err(|error| error.in_attribute(name))?);
                next = position + 1;
                Ok(())
            }
            (None, Extra::Drop) => scanner.skip_value(),
            (None, Extra::Refuse) => Err(PathError::new(format!("the attribute {name:?} is not expected"))),
        }
    })?;
    let values =
        values.into_iter().zip(attributes).map(|(value, (_, ty))| value.unwrap_or_else(|| Value::null(ty.clone())));
    Ok(Value::object_of(object, values))
}

/// The type usually follows the value, which is therefore skipped at first.
fn value_with_type(scanner: &mut Scanner<'_>) -> Result<Value, PathError> {
    let (mut value, mut ty) = (None, None);
    scanner.members(|scanner, name| match &*name {
        "value" => {
            value = Some(scanner.clone());
            scanner.skip_value()
        }
        "type" => read_type(scanner).map(|read| ty = Some(read)),
        _ => Err(PathError::new("expected only the properties \"value\" and \"type\"")),
    })?;
    match (value, ty) {
        (Some(mut value), Some(ty)) => typed(&mut value, &ty, Extra::Refuse),
        _ => Err(PathError::new("expected both of the properties \"value\" and \"type\"")),
    }
}

fn read_type(scanner: &mut Scanner<'_>) -> Result<Type, PathError> {
    match scanner.token()? {
        Token::String(name) => match &*name {
            "dynamic" => Ok(Type::Dynamic),
            "bool" => Ok(Type::Bool),
            "number" => Ok(Type::Number),
            "string" => Ok(Type::String),
            _ => Err(PathError::new(format!("{name:?} is not a type"))),
        },
        Token::Array => {
            let (mut kind, mut ty) = (None, None);
            scanner.elements(|scanner| {
                match (&kind, &ty) {
                    (None, _) => kind = Some(read_name(scanner)?),
                    (Some(kind), None) => ty = Some(read_container_type(scanner, kind)?),
                    (_, Some(object)) => ty = Some(read_optional_names(scanner, object)?),
                }
                Ok(())
            })?;
            ty.ok_or_else(|| PathError::new("a type is incomplete"))
        }
        _ => Err(scanner.expected("a type")),
    }
}

fn read_name(scanner: &mut Scanner<'_>) -> Result<Name, PathError> {
    if let Token::String(name) = scanner.token()? { Ok(Name::from(&*name)) } else { Err(scanner.expected("a string")) }
}

fn read_container_type(scanner: &mut Scanner<'_>, kind: &str) -> Result<Type, PathError> {
    match kind {
        "list" => read_type(scanner).map(Type::list),
        "set" => read_type(scanner).map(Type::set),
        "map" => read_type(scanner).map(Type::map),
        _ => match (kind, scanner.token()?) {
            ("tuple", Token::Null) => Ok(Type::tuple([])),
            ("tuple", Token::Array) => {
                let mut elements = Vec::new();
                scanner.elements(|scanner| read_type(scanner).map(|ty| elements.push(ty)))?;
                Ok(Type::tuple(elements))
            }
            ("object", Token::Object) => {
                let mut attributes = Vec::new();
                scanner
                    .members(|scanner, name| read_type(scanner).map(|ty| attributes.push((Name::from(&*name), ty))))?;
                Ok(Type::object(attributes))
            }
            _ => Err(PathError::new(format!("this is not a valid type of the kind {kind:?}"))),
        },
    }
}

fn read_optional_names(scanner: &mut Scanner<'_>, ty: &Type) -> Result<Type, PathError> {
    let (Type::Object(object), Token::Array) = (ty, scanner.token()?) else {
        return Err(PathError::new("a type has too many parts"));
    };
    let mut names = Vec::new();
    scanner.elements(|scanner| read_name(scanner).map(|name| names.push(name)))?;
    Ok(Type::object_with_optional(object.attributes().iter().cloned(), names))
}
