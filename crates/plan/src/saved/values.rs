//! Values in a saved plan. They describe themselves, so a plan is read without any provider's schema.

use terrane_value::{IBig, Marks, Name, Number, Path, PathStep, Refinement, Type, UBig, Value, View};

use super::codec::{Loaded, Reader, Stored, Writer, stored_enum, stored_struct, unknown_tag};

// A value begins with one byte: its kind in the low four bits, and its marks above them.
const NULL: u8 = 0;
const UNKNOWN: u8 = 1;
const BOOL: u8 = 2;
const NUMBER: u8 = 3;
const STRING: u8 = 4;
const LIST: u8 = 5;
const SET: u8 = 6;
const TUPLE: u8 = 7;
const MAP: u8 = 8;
const OBJECT: u8 = 9;
const MARK_BITS: [(Marks, u8); 2] = [(Marks::SENSITIVE, 0x10), (Marks::EPHEMERAL, 0x20)];

stored_struct!(Path: 0);
stored_enum!(PathStep: 0 Attribute(name), 1 Index(index), 2 Key(key));
stored_struct!(Refinement: not_null, prefix, min, max, min_length, max_length);

impl Stored for Value {
    fn store(&self, writer: &mut Writer) {
        let marks: u8 = MARK_BITS.iter().filter(|(mark, _)| self.marks().contains(*mark)).map(|(_, bit)| bit).sum();
        let element = || self.ty().element().cloned().unwrap_or(Type::Dynamic);
        match self.view() {
            View::Null => self.ty().store(writer.tag(marks | NULL)),
            View::Unknown => (self.ty(), self.refinement().cloned()).store(writer.tag(marks | UNKNOWN)),
            View::Bool(value) => value.store(writer.tag(marks | BOOL)),
            View::Number(number) => number.store(writer.tag(marks | NUMBER)),
            View::String(text) => text.store(writer.tag(marks | STRING)),
            View::List(items) => writer.tag(marks | LIST).put(&element()).list(items),
            View::Set(items) => writer.tag(marks | SET).put(&element()).list(items),
            View::Tuple(items) => writer.tag(marks | TUPLE).list(items),
            View::Map(entries) => writer.tag(marks | MAP).put(&element()).list(entries),
            View::Object(entries) => writer.tag(marks | OBJECT).list(entries),
        }
    }

    fn load(reader: &mut Reader<'_>) -> Loaded<Value> {
        let tag = reader.byte()?;
        let value = reader.nested(|reader| {
            Ok(match tag & 0x0f {
                NULL => Value::null(Type::load(reader)?),
                UNKNOWN => match Stored::load(reader)? {
                    (ty, Some(refinement)) => Value::unknown(ty).refined(refinement),
                    (ty, None) => Value::unknown(ty),
                },
                BOOL => Value::bool(bool::load(reader)?),
                NUMBER => Value::number(Number::load(reader)?),
                STRING => Value::from_name(Name::load(reader)?),
                LIST => Value::list(Type::load(reader)?, Vec::load(reader)?),
                SET => Value::set(Type::load(reader)?, Vec::load(reader)?),
                TUPLE => Value::tuple(Vec::load(reader)?),
                MAP => Value::map(Type::load(reader)?, Vec::<(Name, Value)>::load(reader)?),
                OBJECT => Value::object(Vec::<(Name, Value)>::load(reader)?),
                kind => return unknown_tag("value", kind),
            })
        })?;
        Ok(MARK_BITS.iter().filter(|(_, bit)| tag & bit != 0).fold(value, |value, (mark, _)| value.with_marks(*mark)))
    }
}

/// The types of values have no optional attributes.
impl Stored for Type {
    fn store(&self, writer: &mut Writer) {
        match self {
            Type::Dynamic => writer.out.push(UNKNOWN),
            Type::Bool => writer.out.push(BOOL),
            Type::Number => writer.out.push(NUMBER),
            Type::String => writer.out.push(STRING),
            Type::List(element) => (**element).store(writer.tag(LIST)),
            Type::Set(element) => (**element).store(writer.tag(SET)),
            Type::Map(element) => (**element).store(writer.tag(MAP)),
            Type::Tuple(types) => writer.tag(TUPLE).shared(self, |it| &mut it.types, |it| it.list(types)),
            Type::Object(ty) => writer.tag(OBJECT).shared(self, |it| &mut it.types, |it| it.list(ty.attributes())),
        }
    }

    fn load(reader: &mut Reader<'_>) -> Loaded<Type> {
        reader.nested(|reader| match reader.byte()? {
            UNKNOWN => Ok(Type::Dynamic),
            BOOL => Ok(Type::Bool),
            NUMBER => Ok(Type::Number),
            STRING => Ok(Type::String),
            LIST => Type::load(reader).map(Type::list),
            SET => Type::load(reader).map(Type::set),
            MAP => Type::load(reader).map(Type::map),
            TUPLE => reader.shared(|it| &mut it.types, |it| Vec::<Type>::load(it).map(Type::tuple)),
            OBJECT => reader.shared(|it| &mut it.types, |it| Vec::<(Name, Type)>::load(it).map(Type::object)),
            tag => unknown_tag("type", tag),
        })
    }
}

/// With its precision, which decides how it prints and how arithmetic on it rounds. Precision 0 is infinity.
impl Stored for Number {
    fn store(&self, writer: &mut Writer) {
        let Some((mantissa, exponent)) = self.abs().to_binary() else {
            return (self.has_minus_sign(), 0usize).store(writer);
        };
        (self.has_minus_sign(), self.precision() as usize).store(writer);
        exponent.store(writer);
        writer.bytes(&mantissa.into_parts().1.to_le_bytes());
    }

    fn load(reader: &mut Reader<'_>) -> Loaded<Number> {
        let (negative, precision): (bool, usize) = Stored::load(reader)?;
        if precision == 0 {
            return Ok(Number::infinity(negative));
        }
        let exponent = i64::load(reader)?;
        let mantissa = IBig::from(UBig::from_le_bytes(reader.bytes()?));
        let number = u32::try_from(precision).ok().and_then(|bits| Number::from_binary(mantissa, exponent, bits));
        number.map(|number| if negative { number.negated() } else { number }).ok_or("a number is out of range".into())
    }
}
