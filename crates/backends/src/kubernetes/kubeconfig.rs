//! Kubeconfig files: merging them, and finding a context's cluster and user.
//!
//! Errors are whole sentences, and quote no value but names and paths.

use std::path::{Path, PathBuf};

use terrane_formats::base64;
use terrane_os::RunPath;
use terrane_value::Value;

use crate::Settings;

/// In order of precedence: the first file that defines a name, or the current context, decides.
pub struct Kubeconfig(Vec<Section>);

/// A mapping in a file. What it lacks is empty.
#[derive(Clone, Default)]
pub struct Section {
    value: Option<Value>,
    file: PathBuf,
}

impl Kubeconfig {
    /// Files that do not exist are passed over.
    pub fn read(paths: &[RunPath]) -> Result<Kubeconfig, String> {
        let mut files = Vec::new();
        for path in paths {
            let text = match std::fs::read_to_string(path) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
                text => text.map_err(|error| format!("Cannot read the kubeconfig {}: {error}.", path.display()))?,
            };
            // The parser's own message may quote a token.
            let documents = terrane_formats::yaml::decode_all(&text).map_err(|error| {
                format!("The kubeconfig {} is not valid YAML at line {}.", path.display(), error.line)
            })?;
            let value = documents.into_iter().next().filter(|value| !value.is_null());
            if value.as_ref().is_some_and(|value| value.entries().is_none()) {
                return Err(format!("The kubeconfig {} is not a YAML mapping.", path.display()));
            }
            files.push(Section { value, file: path.components().collect() });
        }
        Ok(Kubeconfig(files))
    }

    /// The cluster and the user. The backend's arguments choose before the files do.
    pub fn choose(&self, settings: &Settings) -> Result<(Section, Section), String> {
        let current = self.0.iter().find_map(|file| file.string("current-context").transpose()).transpose()?;
        let context = self.named("context", settings.string("config_context", &["KUBE_CTX"]).or(current))?;
        let cluster = settings.string("config_context_cluster", &["KUBE_CTX_CLUSTER"]);
        let cluster = self.named("cluster", cluster.or(context.string("cluster")?))?;
        let user = match settings.string("config_context_auth_info", &["KUBE_CTX_AUTH_INFO"]) {
            Some(name) => self.named("user", Some(name))?,
            // The arguments may give the credentials that a context's user would.
            None => self.find("user", context.string("user")?.as_deref())?.unwrap_or_default(),
        };
        Ok((cluster, user))
    }

    fn named(&self, kind: &str, name: Option<String>) -> Result<Section, String> {
        let Some(name) = name else { return Ok(Section::default()) };
        self.find(kind, Some(&name))?.ok_or_else(|| format!("No kubeconfig file has a {kind} named {name:?}."))
    }

    fn find(&self, kind: &str, name: Option<&str>) -> Result<Option<Section>, String> {
        for file in &self.0 {
            for entry in file.sections(&format!("{kind}s"))? {
                if name.is_some() && entry.string("name")?.as_deref() == name {
                    return Ok(Some(entry.section(kind)?.unwrap_or_default()));
                }
            }
        }
        Ok(None)
    }
}

impl Section {
    pub fn of<const N: usize>(fields: [(&str, String); N]) -> Section {
        Section {
            value: Some(Value::object(fields.map(|(key, text)| (key, Value::string(text))))),
            ..Section::default()
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.value.as_ref()?.get(key).filter(|value| !value.is_null())
    }

    pub fn keys(&self) -> Vec<String> {
        self.value.iter().flat_map(Value::entries).flatten().map(|(key, _)| key.to_string()).collect()
    }

    /// `None` if it is empty.
    pub fn string(&self, key: &str) -> Result<Option<String>, String> {
        let text = self.get(key).map(|value| value.as_str().ok_or_else(|| self.wrong(key, "a string"))).transpose()?;
        Ok(text.filter(|text| !text.is_empty()).map(Into::into))
    }

    pub fn required(&self, key: &str) -> Result<String, String> {
        self.string(key)?.ok_or_else(|| self.wrong(key, "set"))
    }

    pub fn flag(&self, key: &str) -> Result<bool, String> {
        self.get(key).map_or(Ok(false), |value| value.as_bool().ok_or_else(|| self.wrong(key, "true or false")))
    }

    pub fn strings(&self, key: &str) -> Result<Vec<String>, String> {
        let strings = self.list(key)?.iter().map(|value| value.as_str().map(Into::into));
        strings.collect::<Option<_>>().ok_or_else(|| self.wrong(key, "a list of strings"))
    }

    pub fn section(&self, key: &str) -> Result<Option<Section>, String> {
        self.get(key).map(|value| self.inner(value).ok_or_else(|| self.wrong(key, "a mapping"))).transpose()
    }

    pub fn sections(&self, key: &str) -> Result<Vec<Section>, String> {
        let sections = self.list(key)?.iter().map(|value| self.inner(value));
        sections.collect::<Option<_>>().ok_or_else(|| self.wrong(key, "a list of mappings"))
    }

    /// A relative one starts at the file's folder.
    pub fn path(&self, key: &str) -> Result<Option<PathBuf>, String> {
        Ok(self.string(key)?.map(|path| self.file.parent().unwrap_or(Path::new("/")).join(path)))
    }

    /// The Base64 in `KEY-data`, or else the file that `KEY` names.
    pub fn data_or_file(&self, key: &str) -> Result<Option<Vec<u8>>, String> {
        let inline = format!("{key}-data");
        if let Some(text) = self.string(&inline)? {
            let text: String = text.split_whitespace().collect();
            return base64::decode(text).map(Some).map_err(|_| self.wrong(&inline, "Base64"));
        }
        let Some(path) = self.path(key)? else { return Ok(None) };
        std::fs::read(&path).map(Some).map_err(|error| format!("Cannot read the {key} {}: {error}.", path.display()))
    }

    pub fn wrong(&self, key: &str, expected: &str) -> String {
        format!("In the kubeconfig {}, {key} must be {expected}.", self.file.display())
    }

    fn list(&self, key: &str) -> Result<&[Value], String> {
        self.get(key).map_or(Ok(&[]), |value| value.elements().ok_or_else(|| self.wrong(key, "a list")))
    }

    fn inner(&self, value: &Value) -> Option<Section> {
        value.entries().map(|_| Section { value: Some(value.clone()), file: self.file.clone() })
    }
}
