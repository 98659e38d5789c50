//! The state file, version 4. The journal reuses its forms for objects, outputs and checks.

pub(crate) mod read;
#[cfg(test)]
mod tests;
pub(crate) mod write;

pub use read::decode;
pub use write::encode;

/// Drops the white space between the tokens of valid JSON.
pub(crate) fn compact(json: &str) -> std::borrow::Cow<'_, str> {
    let mut kept = String::new();
    let (mut start, mut in_string, mut escaped) = (0, false, false);
    for (at, byte) in json.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b' ' | b'\t' | b'\r' | b'\n' if !in_string => {
                kept.push_str(&json[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    if start == 0 { json.into() } else { (kept + &json[start..]).into() }
}
