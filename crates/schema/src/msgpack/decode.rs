//! Reading a value of a given type from MessagePack.

use std::sync::Arc;

use rmp::Marker;
use terrane_value::json::{self, MAX_DEPTH};
use terrane_value::{Name, Number, ObjectType, PathError, Refinement, Type, Value, check_one_type, normalize};

use super::{IS_NULL, MAX, MAX_LENGTH, MIN, MIN_LENGTH, PREFIX, REFINED_UNKNOWN};

pub fn decode(bytes: &[u8], ty: &Type) -> Result<Value, PathError> {
    let mut reader = Reader(bytes);
    let value = reader.value(ty, 0)?;
    if reader.0.is_empty() { Ok(value) } else { Err(PathError::new("more data follows the encoded value")) }
}

/// The bytes that are still to be read.
struct Reader<'a>(&'a [u8]);

/// A whole scalar, or the length of a container.
enum Token<'a> {
    Nil,
    Bool(bool),
    Number(Number),
    Bytes(&'a [u8]),
    Array(usize),
    Map(usize),
    Extension(i8, &'a [u8]),
}

fn text(bytes: &[u8]) -> Name {
    Name::from(&*String::from_utf8_lossy(bytes))
}

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: usize) -> Result<&'a [u8], PathError> {
        self.0.split_off(..count).ok_or_else(|| PathError::new("the encoded value is cut short"))
    }

    fn unsigned(&mut self, width: usize) -> Result<u64, PathError> {
        Ok(self.bytes(width)?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }

    fn length(&mut self, width: usize) -> Result<usize, PathError> {
        self.unsigned(width).map(|length| length as usize)
    }

    fn token(&mut self) -> Result<Token<'a>, PathError> {
        let byte = self.bytes(1)?[0];
        // Markers of one family are consecutive, and each doubles the width of the one before.
        let width = |first: Marker| 1usize << (byte - first.to_u8());
        let float =
            |value| Number::from_f64(value).map(Token::Number).ok_or_else(|| PathError::new("NaN is not a number"));
        Ok(match Marker::from_u8(byte) {
            Marker::Null => Token::Nil,
            Marker::True => Token::Bool(true),
            Marker::False => Token::Bool(false),
            Marker::FixPos(value) => Token::Number(i64::from(value).into()),
            Marker::FixNeg(value) => Token::Number(i64::from(value).into()),
            Marker::U8 | Marker::U16 | Marker::U32 | Marker::U64 => {
                let value = self.unsigned(width(Marker::U8))?;
                Token::Number(i64::try_from(value).map_or_else(|_| Number::from_bigint(value.into()), Number::from))
            }
            Marker::I8 | Marker::I16 | Marker::I32 | Marker::I64 => {
                let unused = 64 - 8 * width(Marker::I8);
                Token::Number(((self.unsigned(width(Marker::I8))? << unused) as i64 >> unused).into())
            }
            Marker::F32 => float(f32::from_bits(self.unsigned(4)? as u32).into())?,
            Marker::F64 => float(f64::from_bits(self.unsigned(8)?))?,
            Marker::FixStr(length) => Token::Bytes(self.bytes(length.into())?),
            Marker::Str8 | Marker::Str16 | Marker::Str32 => self.sized_bytes(width(Marker::Str8))?,
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => self.sized_bytes(width(Marker::Bin8))?,
            Marker::FixArray(length) => Token::Array(length.into()),
            Marker::Array16 | Marker::Array32 => Token::Array(self.length(2 * width(Marker::Array16))?),
            Marker::FixMap(length) => Token::Map(length.into()),
            Marker::Map16 | Marker::Map32 => Token::Map(self.length(2 * width(Marker::Map16))?),
            Marker::FixExt1 | Marker::FixExt2 | Marker::FixExt4 | Marker::FixExt8 | Marker::FixExt16 => {
                self.extension(width(Marker::FixExt1))?
            }
            Marker::Ext8 | Marker::Ext16 | Marker::Ext32 => {
                let length = self.length(width(Marker::Ext8))?;
                self.extension(length)?
            }
            Marker::Reserved => return Err(PathError::new("the data is not MessagePack")),
        })
    }

    fn sized_bytes(&mut self, width: usize) -> Result<Token<'a>, PathError> {
        let length = self.length(width)?;
        self.bytes(length).map(Token::Bytes)
    }

    fn extension(&mut self, length: usize) -> Result<Token<'a>, PathError> {
        Ok(Token::Extension(self.bytes(1)?[0] as i8, self.bytes(length)?))
    }

    fn skip_value(&mut self) -> Result<(), PathError> {
        let mut pending = 1u64;
        while pending > 0 {
            pending = match self.token()? {
                Token::Array(length) => pending.saturating_add(length as u64),
                Token::Map(length) => pending.saturating_add(2 * length as u64),
                _ => pending,
            } - 1;
        }
        Ok(())
    }

    fn string(&mut self) -> Result<&'a [u8], PathError> {
        if let Token::Bytes(bytes) = self.token()? { Ok(bytes) } else { Err(PathError::new("expected a string")) }
    }

    fn value(&mut self, ty: &Type, depth: usize) -> Result<Value, PathError> {
        if depth > MAX_DEPTH {
            return Err(PathError::new(format!("the value nests more than {MAX_DEPTH} levels deep")));
        }
        let depth = depth + 1;
        match (self.token()?, ty) {
            (Token::Nil, _) => Ok(Value::null(ty.clone())),
            (Token::Extension(REFINED_UNKNOWN, payload), _) => Reader(payload).refined_unknown(ty),
            (Token::Extension(..), _) => Ok(Value::unknown(ty.clone())),
            (Token::Bool(value), Type::Bool) => Ok(Value::bool(value)),
            (token, Type::Number) => token.number().map(Value::number),
            (Token::Bytes(bytes), Type::String) => Ok(Value::from_name(text(bytes))),
            (Token::Array(2), Type::Dynamic) => {
                let actual = json::decode_type(&text(self.string()?))?;
                self.value(&actual, depth)
            }
            (Token::Array(length), Type::List(element) | Type::Set(element)) => {
                let items = self.elements(std::iter::repeat_n(&**element, length), depth)?;
                check_one_type(element, items.iter())?;
                Ok(Value::sequence_of(ty.clone(), items))
            }
            (Token::Array(length), Type::Tuple(types)) if length == types.len() => {
                self.elements(types.iter(), depth).map(Value::tuple)
            }
            (Token::Map(length), Type::Map(element)) => {
                let mut entries = Vec::new();
                for _ in 0..length {
                    let key = text(self.string()?);
                    let item = self.value(element, depth).map_err(|error| error.in_key(&key))?;
                    entries.push((key, item));
                }
                check_one_type(element, entries.iter().map(|(_, item)| item))?;
                Ok(Value::mapping_of(ty.clone(), entries))
            }
            (Token::Map(length), Type::Object(object)) => self.object(object, length, depth),
            _ => Err(PathError::new(format!("expected a value of type {}", ty.friendly_name()))),
        }
    }

    fn elements<'t>(&mut self, types: impl Iterator<Item = &'t Type>, depth: usize) -> Result<Vec<Value>, PathError> {
        types.enumerate().map(|(index, ty)| self.value(ty, depth).map_err(|error| error.in_element(index))).collect()
    }

    fn object(&mut self, object: &Arc<ObjectType>, length: usize, depth: usize) -> Result<Value, PathError> {
        let attributes = object.attributes();
        let mut values = vec![None; attributes.len()];
        for index in 0..length {
            let key = self.string()?;
            // Attributes nearly always come in order.
            let position = match attributes.get(index) {
                Some((name, _)) if name.as_bytes() == key => index,
                _ => object
                    .position(&normalize(text(key)))
                    .ok_or_else(|| PathError::new(format!("the attribute {:?} is not expected", text(key))))?,
            };
            let (name, ty) = &attributes[position];
            values[position] = Some(self.value(ty, depth).map_err(|error| error.in_attribute(name))?);
        }
        match values.iter().position(Option::is_none) {
            Some(missing) => Err(PathError::new(format!("the attribute {:?} is missing", attributes[missing].0))),
            None => Ok(Value::object_of(object, values.into_iter().flatten())),
        }
    }

    fn refined_unknown(&mut self, ty: &Type) -> Result<Value, PathError> {
        let invalid = || PathError::new("the refinements of an unknown value are not valid");
        let Token::Map(count) = self.token()? else { return Err(invalid()) };
        let mut refinement = Refinement::default();
        for _ in 0..count {
            let key = self.token()?.number()?.to_i64().and_then(|key| u8::try_from(key).ok());
            let Some(key @ IS_NULL..=MAX_LENGTH) = key else {
                self.skip_value()?;
                continue;
            };
            match (key, self.token()?) {
                (IS_NULL, Token::Bool(true)) => return Ok(Value::null(ty.clone())),
                (IS_NULL, Token::Bool(false)) => refinement.not_null = true,
                (PREFIX, Token::Bytes(prefix)) => refinement.prefix = Some(normalize(text(prefix))),
                (MIN | MAX, Token::Array(2)) => {
                    let (number, Token::Bool(inclusive)) = (self.token()?.number()?, self.token()?) else {
                        return Err(invalid());
                    };
                    *if key == MIN { &mut refinement.min } else { &mut refinement.max } = Some((number, inclusive));
                }
                (MIN_LENGTH | MAX_LENGTH, Token::Number(number)) => {
                    let length = number.to_i64().and_then(|length| usize::try_from(length).ok()).ok_or_else(invalid)?;
                    *if key == MIN_LENGTH { &mut refinement.min_length } else { &mut refinement.max_length } =
                        Some(length);
                }
                _ => return Err(invalid()),
            }
        }
        Ok(Value::unknown(ty.clone()).refined(refinement))
    }
}

impl Token<'_> {
    /// A number that no binary form holds exactly comes as a string.
    fn number(self) -> Result<Number, PathError> {
        match self {
            Token::Number(number) => Some(number),
            Token::Bytes(digits) => Number::parse(&text(digits)),
            _ => None,
        }
        .ok_or_else(|| PathError::new("expected a number"))
    }
}
