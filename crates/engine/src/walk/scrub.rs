//! Takes secrets out of what a provider says. Marks do not cross the wire, so it quotes them like any other value.

use terrane_provider::Problem;
use terrane_value::{Value, View, go_quote, json};

use super::Walk;

const HIDDEN: &str = "(sensitive value)";

/// A shorter secret is hidden only as a whole word. Within others it turns up by chance, which would hint at it.
const MIN_EMBEDDED_LENGTH: usize = 8;

impl Walk<'_> {
    /// Hides the marked parts of the values that `given` returns, and those of every provider's configuration.
    pub fn scrub(&self, problems: &mut [Problem], given: impl FnOnce() -> Vec<Value>) {
        if problems.is_empty() {
            return;
        }
        let mut spellings = Vec::new();
        given().iter().chain(&*self.provider_configs.lock()).for_each(|value| spell(value, false, &mut spellings));
        spellings.sort_unstable();
        spellings.dedup();
        for problem in problems {
            problem.summary = without(&problem.summary, &spellings);
            problem.detail = without(&problem.detail, &spellings);
        }
    }
}

/// Adds the ways in which a message may show each secret in `value`.
fn spell(value: &Value, inside_secret: bool, spellings: &mut Vec<String>) {
    let secret = inside_secret || !value.marks().is_empty();
    match value.view() {
        _ if !secret && value.deep_marks().is_empty() => {}
        View::Null | View::Unknown | View::Bool(_) => {}
        View::Number(number) => spellings.push(number.to_string()),
        View::String(text) if text.trim().is_empty() => {}
        View::String(text) => {
            for quote in [go_quote, json::quote] {
                let mut quoted = String::new();
                quote(text, &mut quoted);
                spellings.push(quoted[1..quoted.len() - 1].to_owned());
            }
            let lines = text.lines().map(str::trim).filter(|line| line.len() >= MIN_EMBEDDED_LENGTH);
            spellings.extend(lines.chain([text.trim()]).map(String::from));
        }
        View::List(items) | View::Set(items) | View::Tuple(items) => {
            items.iter().for_each(|item| spell(item, secret, spellings));
        }
        View::Map(entries) | View::Object(entries) => {
            entries.iter().for_each(|(_, item)| spell(item, secret, spellings));
        }
    }
}

/// All places are found before any is replaced, so that secrets which overlap leave no remnant.
fn without(text: &str, spellings: &[String]) -> String {
    let mut places = Vec::new();
    for spelling in spellings {
        let found = text.match_indices(spelling.as_str()).map(|(start, _)| (start, start + spelling.len()));
        let is_word = |&(start, end): &(usize, usize)| {
            !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric)
        };
        places.extend(found.filter(|place| spelling.len() >= MIN_EMBEDDED_LENGTH || is_word(place)));
    }
    places.sort_unstable();
    let (mut out, mut copied) = (String::new(), 0);
    for (start, end) in places {
        if start >= copied {
            out.extend([&text[copied..start], HIDDEN]);
        }
        copied = copied.max(end);
    }
    out + &text[copied..]
}

#[cfg(test)]
mod tests {
    use terrane_value::Marks;

    use super::*;

    fn scrubbed(text: &str, secrets: &[&str]) -> String {
        let secrets = Value::tuple(secrets.iter().map(Value::string).collect()).with_marks(Marks::SENSITIVE);
        let mut spellings = Vec::new();
        spell(&Value::tuple(vec![Value::string("open"), secrets]), false, &mut spellings);
        without(text, &spellings).replace(HIDDEN, "*")
    }

    #[test]
    fn a_secret_is_hidden_in_each_spelling() {
        assert_eq!(scrubbed(r#"open a"<b, "a\"<b", "a\"\u003cb""#, &["a\"<b"]), r#"open *, "*", "*""#);
        assert_eq!(scrubbed("at line second-line", &["first-line\n  second-line\n"]), "at line *");
    }

    #[test]
    fn a_short_secret_is_hidden_as_a_word_and_a_long_one_anywhere() {
        assert_eq!(scrubbed("pin, spinning, xlongsecretx", &["pin", "longsecret", ""]), "*, spinning, x*x");
    }

    #[test]
    fn overlapping_secrets_leave_nothing() {
        assert_eq!(scrubbed("<abcdefghijkl>", &["abcdefgh", "efghijkl"]), "<*>");
    }
}
