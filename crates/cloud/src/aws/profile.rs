//! The shared config and credentials files, and the variables that stand before them.

use std::path::{Path, PathBuf};

use aws_config::profile::ProfileSet;
use aws_runtime::env_config::file::{Builder, EnvConfigFileKind as FileKind, EnvConfigFiles};
use aws_runtime::env_config::property::PropertiesKey;
use aws_types::os_shim_internal::{Env, Fs};

use super::Settings;
use super::sdk::describe;
use crate::Error;
use crate::runtime::block_on;
use crate::variables::variable;

pub(super) struct Profile {
    pub files: Builder,
    sections: ProfileSet,
}

pub(super) fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

impl Profile {
    pub fn load(settings: &Settings) -> Result<Profile, Error> {
        let mut files = EnvConfigFiles::builder().include_default_config_file(settings.config_files.is_empty());
        // The SDK skips a default file that is missing, and fails on any other.
        let present = |path: &PathBuf| Some(expand_home(path)).filter(|path| path.try_exists().unwrap_or(true));
        // It panics if it has no file at all.
        files = files.with_contents(FileKind::Config, "");
        for path in settings.config_files.iter().filter_map(present) {
            files = files.with_file(FileKind::Config, path);
        }
        files = files.include_default_credentials_file(settings.credentials_files.is_empty());
        for path in settings.credentials_files.iter().filter_map(present) {
            files = files.with_file(FileKind::Credentials, path);
        }
        let named = settings.profile.clone().or_else(|| variable("AWS_PROFILE"));
        let named = named.or_else(|| variable("AWS_DEFAULT_PROFILE"));
        let name = named.clone().unwrap_or("default".to_owned());
        let (system, environment, all) = (Fs::real(), Env::real(), files.clone().build());
        let sections = block_on(aws_config::profile::load(&system, &environment, &all, Some(name.into())))?
            .map_err(|error| Error::invalid(format!("the AWS config files cannot be read: {}", describe(&error))))?;
        // Going on would sign in as somebody else, such as the machine's own role.
        if let Some(name) = named.filter(|name| name != "default" && sections.get_profile(name).is_none()) {
            return Err(Error::credentials(format!("the AWS profile {name:?} is in no config or credentials file")));
        }
        Ok(Profile { files, sections })
    }

    pub fn name(&self) -> &str {
        self.sections.selected_profile()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.sections.get(key).filter(|value| !value.is_empty())
    }

    /// The variable `AWS_KEY`, or else the profile's `key`.
    pub fn setting(&self, key: &str) -> Option<String> {
        variable(&format!("AWS_{}", key.to_uppercase())).or_else(|| self.get(key).map(str::to_owned))
    }

    pub fn parsed<T: std::str::FromStr>(&self, key: &str) -> Result<Option<T>, Error> {
        let invalid = |text: &str| Error::invalid(format!("{text:?} is no value for the AWS setting {key}"));
        self.setting(key).map(|text| text.to_lowercase().parse().map_err(|_| invalid(&text))).transpose()
    }

    pub fn endpoint(&self, service: &str) -> Result<Option<String>, Error> {
        if self.parsed("ignore_configured_endpoint_urls")? == Some(true) {
            return Ok(None);
        }
        let of_service = || {
            let key = PropertiesKey::builder().section_key("services").section_name(self.get("services")?);
            let key = key.property_name(service).sub_property_name("endpoint_url").build().ok()?;
            self.sections.other_sections().get(&key).cloned()
        };
        Ok(variable(&format!("AWS_ENDPOINT_URL_{}", service.to_uppercase()))
            .or_else(|| variable("AWS_ENDPOINT_URL"))
            .or_else(of_service)
            .or_else(|| self.get("endpoint_url").map(str::to_owned)))
    }
}
