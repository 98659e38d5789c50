//! The words of a command line that is still being typed, and the way back from a candidate to such a word.

pub struct Line {
    /// Without their quotes and escapes.
    pub done: Vec<String>,
    /// The word under the cursor, likewise.
    pub typed: String,
    in_quotes: bool,
}

impl Line {
    pub fn split(text: &str) -> Line {
        let (mut done, mut word, mut quote) = (Vec::new(), None::<String>, None);
        let mut letters = text.chars();
        while let Some(letter) = letters.next() {
            match (quote, letter) {
                (Some(open), _) if letter == open => quote = None,
                (None | Some('"'), '\\') => match letters.next() {
                    None | Some('\n') => {}
                    Some(escaped) => word.get_or_insert_default().push(escaped),
                },
                (None, '\'' | '"') => {
                    quote = Some(letter);
                    word.get_or_insert_default();
                }
                (None, ' ' | '\t' | '\n') => done.extend(word.take()),
                _ => word.get_or_insert_default().push(letter),
            }
        }
        Line { done, typed: word.unwrap_or_default(), in_quotes: quote.is_some() }
    }

    /// For a shell that inserts a candidate as it is. A file's name must not turn into several words, or into code.
    pub fn escape(&self, candidate: &str) -> Option<String> {
        if self.in_quotes {
            return (!candidate.contains(['\'', '"', '\\', '$', '`', '!'])).then(|| candidate.into());
        }
        let (home, rest) = candidate.split_at(usize::from(candidate.starts_with("~/")));
        let mut text = String::from(home);
        for letter in rest.chars() {
            if letter.is_ascii_punctuation() && !"-_./=+,:@%".contains(letter) || letter == ' ' {
                text.push('\\');
            }
            text.push(letter);
        }
        Some(text)
    }
}
