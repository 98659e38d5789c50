//! `format` and `formatlist`.

use terrane_value::{Extent, Type, Value};

use super::{STRING, STRINGS, any, is_sequence, known_length, string, unknown_with_prefix};
use crate::function::{Call, Failure, Function, Outcome, Parameter, allow_bytes};
use crate::printf::Format;
use crate::unicode::stable_prefix;

const VALUE: Parameter = any("args").null().unknown().dynamic();

pub static FUNCTIONS: &[Function] = &[
    Function::new("format", &[string("format")], STRING, format).rest(VALUE),
    Function::new("formatlist", &[string("format")], STRINGS, formatlist).rest(VALUE),
];

fn render(format: &Result<Format, String>, values: &[Value]) -> Outcome {
    let format = format.as_ref().map_err(|fault| Failure::at(0, "the format is not valid").because(fault))?;
    let text =
        format.render(values).map_err(|fault| Failure::new("the values do not fit the format").because(fault))?;
    allow_bytes(text.len())?;
    Ok(Value::string(text))
}

fn format(call: &Call) -> Outcome {
    let (format, values) = (call.string(0), &call.arguments[1..]);
    if !values.iter().all(Value::is_wholly_known) {
        return Ok(unknown_with_prefix(stable_prefix(format.split_once('%').map_or("", |(start, _)| start))));
    }
    render(&Format::parse(format), values)
}

fn formatlist(call: &Call) -> Outcome {
    let values = &call.arguments[1..];
    let (mut rows, mut rows_known) = (None, true);
    for (index, value) in values.iter().enumerate() {
        if value.elements().is_none() && (value.is_known() || !is_sequence(&value.ty())) {
            rows_known &= value.is_known() || !value.is_untyped();
            continue;
        }
        let length = known_length(value);
        rows_known &= value.is_known() && length.is_some();
        if let Some((earlier, own)) = rows.zip(length).filter(|(earlier, own)| earlier != own) {
            let lengths = format!("this one has {own} elements, an earlier one {earlier}");
            return Err(Failure::at(index + 1, "the lists differ in length").because(lengths));
        }
        rows = rows.or(length);
    }
    if !rows_known {
        return Ok(Value::unknown(STRINGS.ty()));
    }
    let format = Format::parse(call.string(0));
    let mut extent = Extent::default();
    let line = |row: usize| -> Outcome {
        let cells: Vec<Value> =
            values.iter().map(|value| value.elements().map_or(value, |list| &list[row]).clone()).collect();
        let line = match cells.iter().all(Value::is_wholly_known) {
            true => render(&format, &cells)?,
            false => Value::unknown(Type::String).not_null(),
        };
        extent.add(&line);
        extent.excess().map_or(Ok(line), |excess| Err(excess.into()))
    };
    Ok(Value::list(Type::String, (0..rows.unwrap_or(1)).map(line).collect::<Result<_, _>>()?))
}
