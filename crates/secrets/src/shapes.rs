//! What gives away a secret that nobody marked: the name before it, its place in a URL, the frame of a private key.

use std::ops::Range;

use crate::HIDDEN;
use crate::index::{merged, replaced};

/// A name with one of these in it is that of a credential, as in `PGPASSWORD`.
const STEMS: [&str; 13] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "apikey",
    "privatekey",
    "accesskey",
    "authorization",
    "connectionstring",
    "keydata",
    "webhook",
];
/// These count at the end of a word of the name, as in `DBPASS` and `--authkey`.
const ENDINGS: [&str; 9] = ["pass", "pwd", "pw", "key", "keys", "auth", "auths", "cred", "creds"];
/// Words that end so by chance, or name what is public.
const HARMLESS: [&str; 7] = ["bypass", "compass", "monkey", "hotkey", "turkey", "valkey", "pubkey"];
/// These count only as a word of the name.
const WORDS: [&str; 17] = [
    "encrypt",
    "hmac",
    "otp",
    "totp",
    "netrc",
    "shadow",
    "pat",
    "psk",
    "pin",
    "salt",
    "dsn",
    "jwt",
    "bearer",
    "cookie",
    "signature",
    "license",
    "sas",
];
/// A name that ends so tells where a credential is or how it is used.
const ABOUT: [&str; 16] = [
    "file", "path", "dir", "name", "ref", "mode", "type", "ttl", "enabled", "length", "size", "timeout", "port",
    "issuer", "method", "version",
];
/// Any file in one of these is a credential.
const FOLDERS: [&str; 4] = ["secrets", "credentials", "credstore", "private"];
/// A line with one of these may have a credential anywhere.
const COMMANDS: [&str; 8] =
    ["redis-cli ", "chpasswd", "htpasswd", "sshpass", "--password-stdin", "identified by", "docker login", "mysql "];

/// Whether a key, variable, flag or file of this name is likely to hold a credential.
pub fn is_credential(name: &str) -> bool {
    let (folders, name) = name.rsplit_once('/').unwrap_or(("", name));
    if folders.split('/').any(|folder| FOLDERS.contains(&folder)) {
        return true;
    }
    let (mut words, mut last) = (vec![String::new()], ' ');
    for character in name.chars() {
        if !character.is_ascii_alphabetic() || (character.is_ascii_uppercase() && last.is_ascii_lowercase()) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| character.is_ascii_alphabetic()) {
            word.push(character.to_ascii_lowercase());
        }
        last = character;
    }
    words.retain(|word| !word.is_empty());
    let joined = words.concat();
    let is_telling = |word: &str| {
        WORDS.contains(&word) || (ENDINGS.iter().any(|ending| word.ends_with(ending)) && !HARMLESS.contains(&word))
    };
    words.last().is_some_and(|last| !ABOUT.contains(&last.as_str()))
        && (STEMS.iter().any(|stem| joined.contains(stem)) || words.iter().any(|word| is_telling(word)))
}

/// Whether a value only turns something on or off. Under a name such as `--anonymous-auth`, that needs a review.
pub fn is_switch(value: &str) -> bool {
    let value = value.trim_matches(['"', '\'', ' ', ',', '\\', '\r']);
    ["true", "false", "yes", "no", "on", "off"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// One line or value, with what may be a credential replaced. `None` if there is nothing to replace.
pub fn without_credentials(line: &str) -> Option<String> {
    let lower = line.to_ascii_lowercase();
    if COMMANDS.iter().any(|command| lower.contains(command)) || writes_credential(line) {
        return Some(HIDDEN.to_owned());
    }
    let mut ranges = in_urls(line);
    ranges.extend(logins(line));
    ranges.extend(after_credential_name(line).map(|start| start..line.len()));
    ranges.retain(|range| !range.is_empty());
    (!ranges.is_empty()).then(|| replaced(line, &merged(ranges), |_| HIDDEN.to_owned()))
}

/// As in `echo abc >/etc/password` and `echo abc | tee /etc/password`, where the name comes after the value.
fn writes_credential(line: &str) -> bool {
    let files = line.split('>').skip(1).chain(line.split(" tee ").skip(1));
    let mut names = files.filter_map(|rest| rest.split_whitespace().find(|word| !word.starts_with('-')));
    (line.contains("echo ") || line.contains("printf ")) && names.any(is_credential)
}

fn credential_names(line: &str) -> impl Iterator<Item = &str> {
    line.split(|it: char| !it.is_ascii_alphanumeric() && !"_-.".contains(it)).filter(|name| is_credential(name))
}

/// Where the value starts, after the first name of a credential that has one. Quoting differs from language to
/// language, so nothing tells where it ends.
fn after_credential_name(line: &str) -> Option<usize> {
    credential_names(line).find_map(|name| {
        let rest = &line[name.as_ptr().addr() - line.as_ptr().addr() + name.len()..];
        let value = rest.trim_start_matches(['"', '\'', ']']).trim_start_matches([' ', '\t', '=', ':', '>', ',']);
        (value.len() < rest.len() && !is_switch(value)).then_some(line.len() - value.len())
    })
}

/// All but the scheme, host and port. The path of a webhook is a credential too.
fn in_urls(line: &str) -> Vec<Range<usize>> {
    let (mut ranges, last_at) = (Vec::new(), line.rfind('@'));
    let mut end = 0;
    for (at, mark) in line.match_indices("://") {
        let start = at + mark.len();
        if start < end {
            continue;
        }
        // A password may hold any character unescaped.
        let host = last_at.filter(|at| *at >= start).inspect(|at| ranges.push(start..*at)).unwrap_or(start);
        let find = |from: usize, marks: &[char]| line[from..].find(marks).map_or(line.len(), |at| from + at);
        end = find(host, &['/', '?', '#', ';', ',', ' ', '\t', '"', '\'']);
        if line[end..].starts_with(['/', '?', '#', ';']) {
            let path = end + 1;
            end = find(path, &[' ', '\t', '"']);
            ranges.push(path..end);
        }
    }
    ranges
}

/// What follows the user in `user:password@host` and `-u user:password`.
fn logins(line: &str) -> Vec<Range<usize>> {
    let (mut ranges, mut last) = (Vec::new(), "");
    for word in line.split_whitespace() {
        let start = word.as_ptr().addr() - line.as_ptr().addr();
        let is_login = matches!(last, "-u" | "--user") || word.starts_with("--user=");
        let end = if is_login { Some(word.len()) } else { word.rfind('@').filter(|_| !word.contains("@sha256:")) };
        if let Some((colon, end)) = word.find(':').zip(end).filter(|_| !word.contains("://")) {
            ranges.push(start + colon + 1..start + end);
        }
        last = word;
    }
    ranges
}

/// For each line, whether it goes on with a credential that an earlier line names: it is indented below that line,
/// is the `value` after its `name`, or comes before the end of its quotation, heredoc or continued line.
pub fn continued_credentials(lines: &[&str]) -> Vec<bool> {
    enum Until<'a> {
        Outdent(usize),
        Mark(&'a str),
        LineEnd,
    }
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let mut open: Option<Until<'_>> = None;
    let mut each = Vec::with_capacity(lines.len());
    for line in lines.iter().map(|line| line.trim_end()) {
        let (is_inside, goes_on) = match open {
            None => (false, false),
            Some(Until::Outdent(depth)) => {
                let is_item = indent(line) == depth && line[depth..].starts_with("- ");
                let is_inside = line.is_empty() || indent(line) > depth || is_item;
                (is_inside, is_inside)
            }
            Some(Until::Mark(mark)) => (true, !line.contains(mark)),
            Some(Until::LineEnd) => (true, line.ends_with('\\')),
        };
        each.push(is_inside);
        if goes_on {
            continue;
        }
        open = credential_names(line).next().is_some().then(|| {
            let heredoc = line
                .split_once("<<")
                .and_then(|(_, rest)| rest.split(|it: char| !it.is_ascii_alphanumeric()).find(|word| !word.is_empty()));
            let quote = ["\"", "'"].into_iter().find(|quote| line.matches(quote).count() % 2 == 1);
            let field = line.trim_start_matches([' ', '-', '"']);
            match heredoc.or(quote.filter(|_| !line.trim_start().starts_with('#'))) {
                Some(mark) => Until::Mark(mark),
                None if line.ends_with('\\') || field.starts_with("name") || field.starts_with("key") => Until::LineEnd,
                None => Until::Outdent(indent(line)),
            }
        });
    }
    each
}

/// From the first line of each private key in PEM form to its last, or to the end of the text.
pub(crate) fn private_keys(text: &str) -> Vec<Range<usize>> {
    const LABEL: &str = "PRIVATE KEY";
    let (mut keys, mut start) = (Vec::new(), None);
    for (at, _) in text.match_indices(LABEL) {
        let rest = &text[at + LABEL.len()..];
        if !rest.strip_prefix(" BLOCK").unwrap_or(rest).starts_with("-----") {
            continue;
        }
        // The dashes of the last marker stop this search.
        let dashes = text[..at].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == ' ');
        if !text[dashes.len()..].trim_start().starts_with("END ") {
            start.get_or_insert(at);
        } else if let Some(start) = start.take() {
            keys.push(start..at + LABEL.len());
        }
    }
    keys.extend(start.map(|start| start..text.len()));
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_credentials() {
        for name in ["password", "PGPASSWORD", "DB_PASS", "apiKey", "--client-secret", "/etc/ssl/key.pem", "authToken"]
        {
            assert!(is_credential(name), "{name}");
        }
        for name in ["DBPASS", "--authkey", "requirepass", "rootpw", "encryptionkey", ".pgpass", "/run/secrets/db"] {
            assert!(is_credential(name), "{name}");
        }
        for name in
            ["valkey", "secretName", "--tls-private-key-file", "--authorization-mode", "bypass", "/etc/keys/a.yaml", ""]
        {
            assert!(!is_credential(name), "{name}");
        }
    }

    #[test]
    fn credentials_in_a_line() {
        for (line, expected) in [
            ("export DB_PASS='a b' # c", "export DB_PASS=*"),
            ("run --v=1 --token abc", "run --v=1 --token *"),
            (r#"{"password": "abc"}"#, r#"{"password": *"#),
            ("curl -H 'Authorization: Basic abc' x", "curl -H 'Authorization: *"),
            ("DB=postgres://app:a/b@c d@db:5432/x?y=z next", "DB=postgres://*@db:5432/* next"),
            ("post https://hooks.example/T1/abc", "post https://hooks.example/*"),
            ("DB=app:abc@tcp(db)", "DB=app:*@tcp(db)"),
            ("curl -u app:abc db", "curl -u app:* db"),
            ("echo root:abc | chpasswd", "*"),
            ("run --anonymous-auth=true --token abc", "run --anonymous-auth=*"),
            ("echo abc >/etc/app/password", "*"),
            ("printf abc | sudo tee -a /etc/token", "*"),
        ] {
            assert_eq!(without_credentials(line).unwrap().replace(HIDDEN, "*"), expected);
        }
        for line in [
            "--etcd-servers=https://a:2379,https://b:2379",
            "image: a:1@sha256:00",
            "--key-file=/a",
            "token",
            "echo a >/b",
        ] {
            assert_eq!(without_credentials(line), None);
        }
    }

    #[test]
    fn a_switch_is_no_credential() {
        for line in ["--anonymous-auth=true", "PasswordAuthentication no", "  --token-auth=\"false\" \\"] {
            assert_eq!(without_credentials(line), None);
        }
    }

    #[test]
    fn credentials_over_several_lines() {
        let text =
            "password: |\n  *\nopen\n- name: TOKEN\n  *\nopen\nKEY=\"a\n*\n*\"\nopen\ncat >/a/token <<E\n*\n*E\nopen";
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(continued_credentials(&lines), lines.iter().map(|it| it.contains('*')).collect::<Vec<_>>());
    }
}
