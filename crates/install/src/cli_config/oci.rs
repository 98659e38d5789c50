//! The `oci_credentials` and `oci_default_credentials` blocks.

use std::path::{Path, PathBuf};

use super::reader::{Fault, Item};
use super::{Secret, argument};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OciCredentials {
    Password {
        user: String,
        password: Secret,
    },
    Tokens {
        access: Secret,
        refresh: Secret,
    },
    /// What follows `docker-credential-` in the name of a program.
    Helper(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OciDefaults {
    /// In the place of Docker's and Podman's usual files. Empty if none is to be read.
    pub files: Option<Vec<PathBuf>>,
    pub helper: Option<String>,
}

impl OciCredentials {
    /// `block` is named by its label.
    pub(super) fn read(block: &Item, body: &[Item]) -> Result<OciCredentials, Fault> {
        let (registry, path) = block.name.split_once('/').unwrap_or((&block.name, ""));
        if registry.is_empty() || registry.ends_with(':') || block.name.contains('@') || path.contains(':') {
            return Err(block.fault("the label of oci_credentials is a host, and perhaps the start of a path"));
        }
        let text = |name| argument(body, name).map(|item| item.string().map(str::to_owned)).transpose();
        let secret = |name| text(name).map(|text| text.map(Secret));
        match (text("username")?, secret("password")?, secret("access_token")?, secret("refresh_token")?, helper(body)?)
        {
            (Some(user), Some(password), None, None, None) => Ok(OciCredentials::Password { user, password }),
            (None, None, Some(access), Some(refresh), None) => Ok(OciCredentials::Tokens { access, refresh }),
            (None, None, None, None, Some(_)) if !path.is_empty() => {
                Err(block.fault("a docker_credentials_helper serves a whole registry, not a path in it"))
            }
            (None, None, None, None, Some(name)) => Ok(OciCredentials::Helper(name)),
            _ => Err(block.fault(
                "oci_credentials takes username and password, or access_token and refresh_token, \
                 or docker_credentials_helper",
            )),
        }
    }
}

impl OciDefaults {
    /// Relative paths start from `dir`.
    pub(super) fn read(body: &[Item], dir: &Path) -> Result<OciDefaults, Fault> {
        let discover = argument(body, "discover_ambient_credentials").map_or(Ok(true), Item::boolean)?;
        let files = match (argument(body, "docker_style_config_files"), discover) {
            (Some(item), true) => Some(item.strings()?.iter().map(|name| dir.join(name)).collect()),
            (Some(item), false) => {
                return Err(item.fault("docker_style_config_files needs discover_ambient_credentials to be true"));
            }
            (None, _) => (!discover).then(Vec::new),
        };
        Ok(OciDefaults { files, helper: helper(body)? })
    }
}

fn helper(body: &[Item]) -> Result<Option<String>, Fault> {
    let Some(item) = argument(body, "docker_credentials_helper") else { return Ok(None) };
    match item.string()? {
        name if name.is_empty() || name.contains('/') => Err(item.fault("a helper is a name such as \"osxkeychain\"")),
        name => Ok(Some(name.to_owned())),
    }
}
