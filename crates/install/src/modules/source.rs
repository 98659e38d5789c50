//! Module source addresses, in the normal form that `modules.json` records.

use std::fmt;

use terrane_addr::DEFAULT_REGISTRY;
use terrane_formats::path::clean;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum ModuleSource {
    /// Starts with `./` or `../`. The module is part of its caller's package.
    Local(String),
    /// `HOST/NAMESPACE/NAME/SYSTEM`
    Registry { package: String, subdir: String },
    /// A URL, perhaps after a method such as `git::`. An absolute path is a `file://` URL.
    Remote { package: String, subdir: String },
}

impl ModuleSource {
    pub fn parse(text: &str) -> Option<ModuleSource> {
        // An empty part of a shorthand can leave a `//` in the URL. Its record would then name another source.
        ModuleSource::read(text).filter(|source| ModuleSource::read(&source.to_string()).as_ref() == Some(source))
    }

    fn read(text: &str) -> Option<ModuleSource> {
        if ["./", "../", ".\\", "..\\"].iter().any(|prefix| text.starts_with(prefix)) {
            return Some(ModuleSource::Local(match clean(&text.replace('\\', "/")) {
                path if path == "." || path == ".." => path + "/",
                path if path.starts_with("../") => path,
                path => format!("./{path}"),
            }));
        }
        let (address, query) = text.split_at(text.find('?').unwrap_or(text.len()));
        let after_scheme = address.find("://").map_or(0, |at| at + 3);
        let (address, subdir) = match address[after_scheme..].find("//") {
            Some(at) => (&address[..after_scheme + at], &address[after_scheme + at + 2..]),
            None => (address, ""),
        };
        let source = match registry_package(address).filter(|_| query.is_empty()) {
            Some(package) => ModuleSource::Registry { package, subdir: subdirectory("", subdir)? },
            None => {
                let (url, inner) = remote_url(address)?;
                let is_like_scp = !address.contains("://") && url.contains("ssh://");
                let query = if is_like_scp { sorted(query) } else { query.to_owned() };
                ModuleSource::Remote { package: url + &query, subdir: subdirectory(inner, subdir)? }
            }
        };
        Some(source)
    }

    /// The folder, and the subdirectory in it, if the source is an absolute path.
    pub fn absolute_path(&self) -> Option<(&str, &str)> {
        let ModuleSource::Remote { package, subdir } = self else { return None };
        Some((package.strip_prefix("file://").filter(|path| path.starts_with('/'))?, subdir))
    }
}

impl fmt::Display for ModuleSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ModuleSource::Local(path) => f.write_str(path),
            ModuleSource::Registry { package, subdir } | ModuleSource::Remote { package, subdir } => {
                let (address, query) = package.split_at(package.find('?').unwrap_or(package.len()));
                write!(f, "{address}{}{subdir}{query}", if subdir.is_empty() { "" } else { "//" })
            }
        }
    }
}

/// None if it leads out of the package.
fn subdirectory(outer: &str, inner: &str) -> Option<String> {
    match clean(&format!("./{outer}/{inner}")) {
        path if path == "." => Some(String::new()),
        path => (path.split('/').next() != Some("..")).then_some(path),
    }
}

fn registry_package(address: &str) -> Option<String> {
    let parts: Vec<&str> = address.split('/').collect();
    let (host, names) = match parts[..] {
        [_, _, _] => (DEFAULT_REGISTRY.to_owned(), &parts[..]),
        [host, _, _, _] => (host.strip_suffix(":443").unwrap_or(host).to_lowercase(), &parts[1..]),
        _ => return None,
    };
    let made_of =
        |text: &str, marks: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || marks.contains(c));
    let is_registry = host.contains('.') && made_of(&host, ".-:") && host != "github.com" && host != "bitbucket.org";
    (is_registry && names.iter().all(|name| made_of(name, "-_"))).then(|| format!("{host}/{}", names.join("/")))
}

/// Expands the shorthands. The second result is a subdirectory that a GitHub address implies.
fn remote_url(address: &str) -> Option<(String, &str)> {
    let forced = address.split_once("::").filter(|(method, _)| method.chars().all(|c| c.is_ascii_alphanumeric()));
    let rest = forced.map_or(address, |(_, rest)| rest);
    let repository = |path: &str| format!("https://{}.git", path.strip_suffix(".git").unwrap_or(path));
    let is_git = forced.is_some_and(|(method, _)| method == "git");
    let is_login = |text: &str| (text.starts_with("git@") || (is_git && text.contains('@'))) && !text.contains('/');
    let (implied, url, subdir) = if rest.contains("://") {
        (None, rest.to_owned(), "")
    } else if rest.starts_with('/') {
        (None, format!("file://{rest}"), "")
    } else if rest.starts_with("github.com/") {
        let mut slashes = rest.match_indices('/').skip(1);
        slashes.next()?;
        let (path, subdir) = rest.split_at(slashes.next().map_or(rest.len(), |(at, _)| at));
        (Some("git"), repository(path), subdir)
    } else if rest.starts_with("bitbucket.org/") {
        (Some("git"), repository(rest), "")
    } else if let Some((host, path)) = rest.split_once(':').filter(|(host, _)| is_login(host)) {
        (Some("git"), format!("ssh://{host}/{}", path.trim_start_matches('/')), "")
    } else if let Some((_, path)) = rest.split_once("googleapis.com/") {
        let [_, version, bucket, object] = path.splitn(4, '/').collect::<Vec<_>>()[..] else { return None };
        (Some("gcs"), format!("https://www.googleapis.com/storage/{version}/{bucket}/{object}"), "")
    } else {
        (Some("s3"), s3_url(rest)?, "")
    };
    let method = forced.map(|(method, _)| method).or(implied);
    Some((method.map_or_else(|| url.clone(), |method| format!("{method}::{url}")), subdir))
}

/// The query of an address like `git@host:path`, as OpenTofu records it.
fn sorted(query: &str) -> String {
    let mut pairs: Vec<_> = form_urlencoded::parse(query.trim_start_matches('?').as_bytes()).collect();
    pairs.sort_by(|a, b| a.0.cmp(&b.0));
    let encoded = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if encoded.is_empty() { encoded } else { format!("?{}", encoded.replace('*', "%2A").replace("%7E", "~")) }
}

fn s3_url(address: &str) -> Option<String> {
    let (host, key) = address.split_once(".amazonaws.com/")?;
    Some(match host.split('.').collect::<Vec<_>>()[..] {
        [bucket, endpoint] => format!("https://{endpoint}.amazonaws.com/{bucket}/{key}"),
        [bucket, "s3", region] => format!("https://s3.{region}.amazonaws.com/{bucket}/{key}"),
        [_] => format!("https://{address}"),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_have_one_normal_form() {
        for (given, normal) in [
            ("./m/", "./m"),
            ("../m/./n", "../m/n"),
            (".\\a\\..\\..", "../"),
            ("./", "./"),
            ("acme/net/aws//modules/vpc/", "registry.opentofu.org/acme/net/aws//modules/vpc"),
            ("Example.com:443/acme/net/aws", "example.com/acme/net/aws"),
            ("github.com/acme/net?ref=v1", "git::https://github.com/acme/net.git?ref=v1"),
            ("github.com/acme/net.git/a//b", "git::https://github.com/acme/net.git//a/b"),
            ("bitbucket.org/acme/net", "git::https://bitbucket.org/acme/net.git"),
            ("git@example.com:acme/net.git//a?ref=v1", "git::ssh://git@example.com/acme/net.git//a?ref=v1"),
            ("git::git@example.com:acme/net.git", "git::ssh://git@example.com/acme/net.git"),
            ("git@example.com:net?ref=a/b&depth=1", "git::ssh://git@example.com/net?depth=1&ref=a%2Fb"),
            ("git::me@example.com:net.git", "git::ssh://me@example.com/net.git"),
            ("git::/srv/net//a?ref=a/b", "git::file:///srv/net//a?ref=a/b"),
            ("x.googleapis.com/storage/v1/b/a/net.zip", "gcs::https://www.googleapis.com/storage/v1/b/a/net.zip"),
            ("https://example.com/net.zip//.", "https://example.com/net.zip"),
            ("b.s3-eu-west-1.amazonaws.com/net.zip", "s3::https://s3-eu-west-1.amazonaws.com/b/net.zip"),
            ("/srv/net//a", "file:///srv/net//a"),
        ] {
            let source = ModuleSource::parse(given).unwrap();
            assert_eq!(source.to_string(), normal);
            assert_eq!(ModuleSource::parse(normal), Some(source));
        }
    }

    #[test]
    fn a_source_whose_normal_form_names_another_is_refused() {
        for text in ["git:://srv/net", "git@example.com/:net", ".s3.amazonaws.com/net.zip"] {
            assert_eq!(ModuleSource::parse(text), None, "{text}");
        }
    }

    #[test]
    fn other_texts_are_not_sources() {
        for text in ["", "net", "modules/net", "github.com/acme", "acme/net/aws//../x", "git::ext::sh -c x", "git::-oa"]
        {
            assert_eq!(ModuleSource::parse(text), None, "{text}");
        }
    }
}
