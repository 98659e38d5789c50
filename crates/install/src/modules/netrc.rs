//! Finds a host's login in the user's `.netrc`.

use terrane_net::Url;

use crate::Environment;

/// A user's name and a password.
pub(super) fn login(environment: &Environment, url: &Url) -> Result<Option<(String, String)>, String> {
    let named =
        environment.path("NETRC").map(|path| match (path.written().strip_prefix("~"), environment.path("HOME")) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path,
        });
    let path = named.or_else(|| environment.in_home(".netrc"));
    let Some(path) = path.filter(|path| path.is_file()) else { return Ok(None) };
    let bytes = std::fs::read(&path).map_err(|error| format!("{} cannot be read: {error}", path.display()))?;
    Ok(find(&String::from_utf8_lossy(&bytes), url))
}

#[derive(Default)]
struct Entry {
    /// None for `default`.
    machine: Option<String>,
    login: String,
    password: String,
}

fn find(text: &str, url: &Url) -> Option<(String, String)> {
    let host = url.host_str()?;
    let with_port = format!("{host}:{}", url.port_or_known_default()?);
    let entries = read(text);
    let named = |name: Option<&str>| entries.iter().find(|entry| entry.machine.as_deref() == name);
    let entry = named(Some(&with_port)).or_else(|| named(Some(host))).or_else(|| named(None))?;
    Some((entry.login.clone(), entry.password.clone()))
}

fn read(mut rest: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    while let Some(keyword) = word(&mut rest) {
        match (keyword.as_str(), entries.last_mut()) {
            ("machine", _) => {
                let machine = Some(word(&mut rest).unwrap_or_default().to_lowercase());
                entries.push(Entry { machine, ..Entry::default() });
            }
            ("default", _) => entries.push(Entry::default()),
            ("login", Some(entry)) => entry.login = word(&mut rest).unwrap_or_default(),
            ("password", Some(entry)) => entry.password = word(&mut rest).unwrap_or_default(),
            ("account", _) => drop(word(&mut rest)),
            ("macdef", _) => rest = rest.split_once("\n\n").unwrap_or_default().1,
            (comment, _) if comment.starts_with('#') => rest = rest.split_once('\n').unwrap_or_default().1,
            _ => {}
        }
    }
    entries
}

fn word(rest: &mut &str) -> Option<String> {
    let text = rest.trim_start();
    let Some(quoted) = text.strip_prefix('"') else {
        let (word, after) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
        *rest = after;
        return (!word.is_empty()).then(|| word.to_owned());
    };
    let (mut word, mut characters) = (String::new(), quoted.chars());
    while let Some(character) = characters.next().filter(|&character| character != '"') {
        word.extend(if character == '\\' { characters.next() } else { Some(character) });
    }
    *rest = characters.as_str();
    Some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_entry_counts() {
        let text = "# machine a login no\nmachine A login one password \"a \\\" b\"\nmacdef m\nmachine b login no\n\n\
                    machine a:8443\n  account login\n  login two\n  password #2\n";
        let login = |text: &str, url: &str| find(text, &url.parse().unwrap()).map(|(user, it)| format!("{user}:{it}"));
        assert_eq!(login(text, "https://a/").unwrap(), "one:a \" b");
        assert_eq!(login(text, "https://a:8443/").unwrap(), "two:#2");
        assert_eq!(login(text, "https://b/"), None);
        assert_eq!(login("default login any password x", "https://b/").unwrap(), "any:x");
    }
}
