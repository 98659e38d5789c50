//! Writing a value as MessagePack.

use rmp::encode::{self as write, ByteBuf};
use terrane_value::{Number, PathError, Refinement, Type, Value, View, convert, json};

use super::{IS_NULL, MAX, MAX_LENGTH, MIN, MIN_LENGTH, PREFIX, REFINED_UNKNOWN};

/// Providers refuse longer refinements. Leaving one out is always safe.
const MAX_REFINEMENT_BYTES: usize = 1024;
const MAX_PREFIX_BYTES: usize = 256;

pub fn encode(value: &Value, ty: &Type) -> Result<Vec<u8>, PathError> {
    let mut out = ByteBuf::new();
    match value.conforms_to(ty) {
        Ok(()) => write_value(value, ty, &mut out),
        Err(_) => write_value(&convert(value, ty)?, ty, &mut out),
    }
    // Lengths are written in 32 bits, and none is longer than the whole.
    if u32::try_from(out.as_slice().len()).is_err() {
        return Err(PathError::new("the value is larger than 4 GB"));
    }
    Ok(out.into_vec())
}

// Writing to a `ByteBuf` cannot fail, so the results of the `write` functions say nothing.
fn write_value(value: &Value, ty: &Type, out: &mut ByteBuf) {
    if *ty == Type::Dynamic && !value.is_untyped() {
        let (actual, mut text) = (value.ty(), String::new());
        json::encode_type(&actual, &mut text);
        _ = write::write_array_len(out, 2);
        _ = write::write_bin(out, text.as_bytes());
        return write_value(value, &actual, out);
    }
    let item_type = |index: usize| match ty {
        Type::Tuple(elements) => elements.get(index),
        Type::Object(object) => object.attributes().get(index).map(|(_, ty)| ty),
        _ => ty.element(),
    };
    let item_type = |index| item_type(index).unwrap_or(&Type::Dynamic);
    match value.view() {
        View::Null => _ = write::write_nil(out),
        View::Unknown => write_unknown(value.refinement(), out),
        View::Bool(value) => _ = write::write_bool(out, value),
        View::Number(number) => write_number(number, out),
        View::String(text) => _ = write::write_str(out, text),
        View::List(items) | View::Set(items) | View::Tuple(items) => {
            _ = write::write_array_len(out, items.len() as u32);
            items.iter().enumerate().for_each(|(index, item)| write_value(item, item_type(index), out));
        }
        View::Map(entries) | View::Object(entries) => {
            _ = write::write_map_len(out, entries.len() as u32);
            for (index, (name, item)) in entries.iter().enumerate() {
                _ = write::write_str(out, name);
                write_value(item, item_type(index), out);
            }
        }
    }
}

fn write_number(number: &Number, out: &mut ByteBuf) {
    if let Some(integer) = number.to_i64() {
        _ = write::write_sint(out, integer);
    } else if let Some(float) = number.exact_f64().filter(|_| !number.is_integer()) {
        _ = write::write_f64(out, float);
    } else {
        _ = write::write_str(out, &number.to_string());
    }
}

fn write_unknown(refinement: Option<&Refinement>, out: &mut ByteBuf) {
    let payload = refinement.and_then(refinement_map).filter(|payload| payload.len() <= MAX_REFINEMENT_BYTES);
    let (kind, payload) = payload.map_or((0, vec![0]), |payload| (REFINED_UNKNOWN, payload));
    _ = write::write_ext_meta(out, payload.len() as u32, kind);
    out.as_mut_vec().extend(payload);
}

/// None if there is nothing to say.
fn refinement_map(refinement: &Refinement) -> Option<Vec<u8>> {
    let (mut count, mut entries) = (0, ByteBuf::new());
    let mut entry = |key: u8, value: &dyn Fn(&mut ByteBuf)| {
        count += 1;
        _ = write::write_pfix(&mut entries, key);
        value(&mut entries);
    };
    if refinement.not_null {
        entry(IS_NULL, &|out| _ = write::write_bool(out, false));
    }
    if let Some(prefix) = &refinement.prefix {
        entry(PREFIX, &|out| _ = write::write_str(out, &prefix[..prefix.floor_char_boundary(MAX_PREFIX_BYTES)]));
    }
    for (key, bound) in [(MIN, &refinement.min), (MAX, &refinement.max)] {
        if let Some((number, inclusive)) = bound {
            entry(key, &|out| {
                _ = write::write_array_len(out, 2);
                write_number(number, out);
                _ = write::write_bool(out, *inclusive);
            });
        }
    }
    for (key, length) in [(MIN_LENGTH, refinement.min_length), (MAX_LENGTH, refinement.max_length)] {
        if let Some(length) = length {
            entry(key, &|out| _ = write::write_uint(out, length as u64));
        }
    }
    let mut map = ByteBuf::new();
    _ = write::write_map_len(&mut map, count);
    (count > 0).then(|| [map.as_slice(), entries.as_slice()].concat())
}
