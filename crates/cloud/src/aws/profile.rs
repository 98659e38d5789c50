//! The shared config and credentials files, and the variables that stand before them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use terrane_os::Context;

use super::ini::{self, Section};
use super::{Keys, Settings};
use crate::{Error, Result};

const KEY_ID: &str = "aws_access_key_id";
const SECRET_KEY: &str = "aws_secret_access_key";
const TOKEN: &str = "aws_session_token";

/// The selected profile, with all that it may refer to.
pub(super) struct Profile {
    pub name: String,
    pub context: Context,
    /// Profiles by their bare names, and the others as `sso-session NAME` and `services NAME`.
    sections: BTreeMap<String, Entry>,
}

/// What all files together say under one name.
#[derive(Clone, Default)]
pub(super) struct Entry {
    values: Section,
    /// The last file to have it gives only one of the two keys.
    pub has_half_a_key: bool,
}

/// Where a file is, whose path may begin with `~`.
pub(super) fn locate(context: &Context, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), context.home()) {
        (Ok(rest), Some(home)) => context.path(home.join(rest)),
        _ => context.path(path),
    }
}

impl Entry {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn keys(&self) -> Option<Keys> {
        let [access_key, secret_key, session_token] =
            [KEY_ID, SECRET_KEY, TOKEN].map(|key| self.get(key).map(Into::into));
        Some(Keys { access_key: access_key?, secret_key: secret_key?, session_token })
    }

    /// The keys come from one file together.
    fn overlay(&mut self, mut later: Entry) {
        if later.has_half_a_key || !later.values.contains_key(KEY_ID) {
            later.values.retain(|key, _| ![KEY_ID, SECRET_KEY, TOKEN].contains(&&**key));
        }
        self.values.extend(later.values);
        self.has_half_a_key = later.has_half_a_key;
    }
}

/// Later files win. One that cannot be read counts as empty, as it does for the provider.
fn read_files(context: &Context, given: &[PathBuf], variable: &str, default: &str) -> BTreeMap<String, Entry> {
    let default = [context.text(variable).unwrap_or(default).into()];
    let mut merged = BTreeMap::<String, Entry>::new();
    for path in if given.is_empty() { &default } else { given } {
        let bytes = std::fs::read(locate(context, path)).unwrap_or_default();
        for (name, values) in ini::parse(&String::from_utf8_lossy(&bytes)) {
            let has_half_a_key = values.contains_key(KEY_ID) != values.contains_key(SECRET_KEY);
            merged.entry(name).or_default().overlay(Entry { values, has_half_a_key });
        }
    }
    merged
}

impl Profile {
    pub fn load(settings: &Settings, context: &Context) -> Result<Profile> {
        let mut sections = BTreeMap::new();
        // In this order `[profile default]` comes after `[default]`, and takes its place.
        for (name, entry) in read_files(context, &settings.config_files, "AWS_CONFIG_FILE", "~/.aws/config") {
            if let Some(name) = name.strip_prefix("profile ") {
                sections.insert(name.to_owned(), entry);
            } else if name == "default" || name.starts_with("sso-session ") || name.starts_with("services ") {
                sections.insert(name, entry);
            }
        }
        let credentials =
            read_files(context, &settings.credentials_files, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
        for (name, entry) in credentials.into_iter().filter(|(name, _)| !name.starts_with("profile ")) {
            sections.entry(name).or_default().overlay(entry);
        }
        let named = settings.profile.as_deref().or(context.text("AWS_PROFILE"));
        // Going on would sign in as somebody else, such as the machine's own role.
        if let Some(name) = named.filter(|name| !sections.contains_key(*name)) {
            return Err(Error::credentials(format!("the AWS profile {name:?} is in no config or credentials file")));
        }
        let name = named.or(context.text("AWS_DEFAULT_PROFILE")).unwrap_or("default").to_owned();
        Ok(Profile { name, context: context.clone(), sections })
    }

    pub fn section(&self, name: &str) -> Option<&Entry> {
        self.sections.get(name)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.section(&self.name)?.get(key)
    }

    /// The variable `AWS_KEY`, or else the profile's `key`.
    pub fn setting(&self, key: &str) -> Option<String> {
        self.context.text(&format!("AWS_{}", key.to_uppercase())).or(self.get(key)).map(str::to_owned)
    }

    pub fn parsed<T: std::str::FromStr>(&self, key: &str) -> Result<Option<T>> {
        let invalid = |text: &str| Error::invalid(format!("{text:?} is no value for the AWS setting {key}"));
        self.setting(key).map(|text| text.to_lowercase().parse().map_err(|_| invalid(&text))).transpose()
    }

    pub fn endpoint(&self, service: &str) -> Result<Option<String>> {
        if self.parsed("ignore_configured_endpoint_urls")? == Some(true) {
            return Ok(None);
        }
        let of_service = || {
            let services = self.section(&format!("services {}", self.get("services")?))?;
            services.get(&format!("{service}.endpoint_url"))
        };
        let own = self.context.text(&format!("AWS_ENDPOINT_URL_{}", service.to_uppercase()));
        let endpoint = own.or(self.context.text("AWS_ENDPOINT_URL")).or_else(of_service).or(self.get("endpoint_url"));
        Ok(endpoint.map(str::to_owned))
    }
}
