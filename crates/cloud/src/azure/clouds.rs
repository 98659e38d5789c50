//! Where the services of each Azure cloud are.

use terrane_net::{Request, Url};

use super::{Caller, text_at};
use crate::http::parse_endpoint;
use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Cloud {
    #[default]
    Public,
    UsGovernment,
    China,
    /// Any other, as the Resource Manager at this host describes it.
    DescribedBy(String),
}

pub(super) struct Endpoints {
    pub login: Url,
    pub resource_manager: Url,
    /// What a token for Resource Manager is for.
    pub audience: String,
    pub storage_suffix: String,
}

impl Cloud {
    pub fn named(name: &str) -> Option<Cloud> {
        match name {
            "public" | "global" | "canary" => Some(Cloud::Public),
            "usgovernment" | "usgovernmentl4" | "usgovernmentl5" | "dod" => Some(Cloud::UsGovernment),
            "china" => Some(Cloud::China),
            _ => None,
        }
    }

    pub(super) fn endpoints(&self, caller: &Caller) -> Result<Endpoints> {
        let (login, manager, suffix) = match self {
            Cloud::Public => ("login.microsoftonline.com", "management.azure.com", "core.windows.net"),
            Cloud::UsGovernment => {
                ("login.microsoftonline.us", "management.usgovcloudapi.net", "core.usgovcloudapi.net")
            }
            Cloud::China => ("login.chinacloudapi.cn", "management.chinacloudapi.cn", "core.chinacloudapi.cn"),
            Cloud::DescribedBy(host) => {
                let described = ask(caller, host);
                return described
                    .map_err(|error| error.signing_in("asking the metadata host for the cloud's endpoints"));
            }
        };
        Ok(Endpoints {
            login: secure(login)?,
            resource_manager: secure(manager)?,
            audience: format!("https://management.{suffix}/"),
            storage_suffix: suffix.into(),
        })
    }
}

fn ask(caller: &Caller, host: &str) -> Result<Endpoints> {
    let url = below(&secure(host)?, "metadata/endpoints", Some("api-version=2023-11-01"));
    let body = caller.json(&Request::get(url), "a description of a cloud")?;
    let field = |place| text_at(&body, place).ok_or_else(|| Error::invalid(format!("its answer lacks {place}")));
    Ok(Endpoints {
        storage_suffix: field("/suffixes/storage")?.into(),
        audience: field("/authentication/audiences/0")?.into(),
        login: secure(field("/authentication/loginEndpoint")?)?,
        resource_manager: secure(field("/resourceManager")?)?,
    })
}

/// Secrets go to each of these.
pub(super) fn secure(endpoint: &str) -> Result<Url> {
    match parse_endpoint(endpoint, "https")? {
        url if url.scheme() == "https" => Ok(url),
        url => Err(Error::invalid(format!("the endpoint {} is not https", terrane_net::redacted(&url)))),
    }
}

/// The path and the query are encoded already.
pub(super) fn below(base: &Url, path: &str, query: Option<&str>) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url.set_query(query);
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_cloud_is_known_without_asking() {
        let context = terrane_os::Context::new("/", [("HOME", "/")]);
        let caller = Caller::new(terrane_net::Options::new(&context), None);
        let hosts = |name| {
            let it = Cloud::named(name)?.endpoints(&caller).ok()?;
            Some(format!("{} {} {}", it.login.host()?, it.resource_manager.host()?, it.storage_suffix))
        };
        assert_eq!(hosts("global").unwrap(), "login.microsoftonline.com management.azure.com core.windows.net");
        assert_eq!(
            hosts("dod").unwrap(),
            "login.microsoftonline.us management.usgovcloudapi.net core.usgovcloudapi.net"
        );
        assert_eq!(hosts("china").unwrap(), "login.chinacloudapi.cn management.chinacloudapi.cn core.chinacloudapi.cn");
        assert_eq!(hosts("german"), None);
    }
}
