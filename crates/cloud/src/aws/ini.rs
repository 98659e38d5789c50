//! The syntax of the shared config and credentials files, as the Go SDK reads it.
//!
//! Nothing is an error. A line that means nothing is skipped.

use std::collections::BTreeMap;

/// By lower-case key. A key that is nested in another is `outer.inner`.
pub(super) type Section = BTreeMap<String, String>;

/// By the name in brackets, with one space after its first word.
pub(super) fn parse(text: &str) -> BTreeMap<String, Section> {
    let mut sections = BTreeMap::<String, Section>::new();
    let (mut current, mut last_key) = (None, None::<String>);
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';'])) {
        if let Some(name) = heading(line) {
            sections.entry(name.clone()).or_default();
            (current, last_key) = (Some(name), None);
            continue;
        }
        let Some(section) = current.as_ref().and_then(|name| sections.get_mut(name)) else { continue };
        let is_indented = line.starts_with([' ', '\t']);
        let outer = last_key.as_ref().filter(|key| is_indented && section[*key].is_empty());
        match (outer, property(if outer.is_some() { line } else { without_comment(line) })) {
            (Some(outer), Some((key, value))) => _ = section.insert(format!("{outer}.{key}"), value),
            (None, Some((key, value))) => {
                section.insert(key.clone(), value);
                last_key = Some(key);
            }
            (None, None) if is_indented => {
                if let Some(value) = last_key.as_ref().and_then(|key| section.get_mut(key)) {
                    *value += &format!("\n{}", line.trim_start());
                }
            }
            (_, None) => {}
        }
    }
    sections
}

fn heading(line: &str) -> Option<String> {
    let name = line.split(['#', ';']).next()?.trim().strip_prefix('[')?.strip_suffix(']')?.trim();
    Some(name.split_once([' ', '\t']).map_or(name.to_owned(), |(kind, rest)| format!("{kind} {}", rest.trim_start())))
}

fn without_comment(line: &str) -> &str {
    let start = [" #", " ;", "\t#", "\t;"].iter().filter_map(|mark| line.find(mark)).min();
    &line[..start.unwrap_or(line.len())]
}

fn property(line: &str) -> Option<(String, String)> {
    let (key, value) = line.split_once(['=', ':']).map(|(key, value)| (key.trim(), value.trim()))?;
    let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    Some((key.to_lowercase(), unquoted.unwrap_or(value).to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_as_people_write_them() {
        let text = "stray = 0\n[ profile \t a b ] # c\r\n  One = 1 ; c\r\n  two: 'x=y'\r\nstray line\n\
                    three=a#b\n  more\n; c\ns3 =\n  inner = v #w\n[empty]\n[profile a b]\nfour =";
        let sections = parse(text);
        assert_eq!(Vec::from_iter(sections.keys()), ["empty", "profile a b"]);
        let found = Vec::from_iter(sections["profile a b"].iter().map(|(key, value)| format!("{key}={value}")));
        assert_eq!(found, ["four=", "one=1", "s3=", "s3.inner=v #w", "three=a#b\nmore", "two=x=y"]);
    }
}
