//! A strict reader of RFC 4180 records. The `csv` crate is of no use here, since it accepts misplaced quotes.

/// The records of a text, which must all have as many fields as the first. Empty lines are skipped.
pub fn records(text: &str) -> Result<Vec<Vec<String>>, String> {
    let text = text.strip_suffix('\r').unwrap_or(text).replace("\r\n", "\n");
    let at = |rest: &str, fault: &str| format!("line {}: {fault}", text[..text.len() - rest.len()].split('\n').count());
    let mut records: Vec<Vec<String>> = Vec::new();
    let mut rest = text.trim_start_matches('\n');
    while !rest.is_empty() {
        let mut record = Vec::new();
        loop {
            let (field, after) = field(rest).map_err(|fault| at(rest, fault))?;
            record.push(field);
            rest = after.strip_prefix(',').unwrap_or(after);
            if rest.len() == after.len() {
                break;
            }
        }
        if let Some(first) = records.first().filter(|first| first.len() != record.len()) {
            return Err(at(rest, &format!("the header has {} fields and this record {}", first.len(), record.len())));
        }
        records.push(record);
        rest = rest.trim_start_matches('\n');
    }
    Ok(records)
}

/// One field and the text after it, which is empty or starts with a comma or a line break.
fn field(text: &str) -> Result<(String, &str), &'static str> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let (field, rest) = text.split_at(text.find([',', '\n']).unwrap_or(text.len()));
        return if field.contains('"') {
            Err("a field with a quote in it must be quoted")
        } else {
            Ok((field.into(), rest))
        };
    };
    let mut field = String::new();
    loop {
        let (part, after) = rest.split_once('"').ok_or("a quoted field is not closed")?;
        field += part;
        match after.bytes().next() {
            Some(b'"') => field.push('"'),
            None | Some(b',' | b'\n') => return Ok((field, after)),
            Some(_) => return Err("a quote inside a quoted field must be doubled"),
        }
        rest = &after[1..];
    }
}
