//! The identity that Azure gives a machine. Each kind of host hands out its tokens in a way of its own.

use std::path::Path;
use std::time::Duration;

use terrane_net::{Options, Proxies, Request};

use super::identity::grant;
use super::{Caller, Settings, json_of};
use crate::error::Again;
use crate::expiring::Grant;
use crate::http::{parse_endpoint, send};
use crate::retry::{DEFAULT_RETRIES, unless_absent};
use crate::{Error, Result};

const INSTANCE_METADATA: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
/// The instance metadata service answers 410 while it is updated, which takes this long at most.
const LONGEST_UPDATE: Duration = Duration::from_secs(70);

const ARC_AGENT: &str = "/opt/azcmagent/bin/himds";
const ARC_ENDPOINT: &str = "http://127.0.0.1:40342/metadata/identity/oauth2/token";
const ARC_KEYS: &str = "/var/opt/azcmagent/tokens";

pub(super) fn token(settings: &Settings, resource: &str) -> Result<Grant<String>> {
    let (request, is_arc) = request(settings, resource)?;
    // A proxy would see the token, and would answer with its own machine's.
    let options = Options { proxies: Proxies::default(), ..Options::new(&settings.context) };
    let (caller, mut refused) = (Caller::new(options, settings.timeout), 0);
    let attempt = || {
        let mut answer = send(&caller.client, request.clone())?;
        if is_arc && answer.status == 401 {
            let key = arc_key(answer.header("www-authenticate").unwrap_or_default(), Path::new(ARC_KEYS))?;
            answer = send(&caller.client, request.clone().header("authorization", format!("Basic {key}")))?;
        }
        json_of(answer, "a token").map_err(|mut error| {
            let least_wait = match error.status {
                Some(410) => LONGEST_UPDATE / DEFAULT_RETRIES,
                Some(404 | 429 | 500..) => least_wait(refused),
                _ => return error,
            };
            refused += 1;
            error.retry_after = error.retry_after.or(Some(least_wait));
            error.with_retry(Again::Throttled)
        })
    };
    grant(&caller.retrying(unless_absent(attempt))?)
}

/// Azure asks for a second at least, and for most of a minute over five retries: the service may be restarting.
fn least_wait(retried: usize) -> Duration {
    Duration::from_secs([1, 2, 6, 14].get(retried).copied().unwrap_or(20))
}

/// The request that this kind of host takes, and whether that is Azure Arc.
fn request(settings: &Settings, resource: &str) -> Result<(Request, bool)> {
    let variable = |name| settings.context.text(name);
    // It picks one of the identities that users have assigned to the machine.
    let client = settings.client_id.text(&settings.context, "the client id")?;
    let client = client.as_deref();
    let get = |endpoint: &str, version, client: Option<(&str, &str)>| {
        let mut url = parse_endpoint(endpoint, "http")?;
        url.query_pairs_mut().extend_pairs([("api-version", version), ("resource", resource)]).extend_pairs(client);
        Ok::<_, Error>(Request::get(url))
    };
    let sole = |request: Request| match client {
        Some(_) => Err(Error::invalid("Cloud Shell and Azure Arc have one identity only, so no client id may be set")),
        None => Ok(request.header("metadata", "true")),
    };
    let arc = |endpoint| Ok((sole(get(endpoint, "2020-06-01", None)?)?, true));
    let (client_id, given) = (client.map(|id| ("client_id", id)), settings.managed_identity_endpoint.as_deref());
    let request = match ["IDENTITY_ENDPOINT", "IDENTITY_HEADER", "MSI_ENDPOINT", "MSI_SECRET"].map(variable) {
        [Some(_), Some(_), ..] if variable("IDENTITY_SERVER_THUMBPRINT").is_some() => {
            return Err(Error::invalid("the managed identities of Service Fabric are not supported"));
        }
        // App Service, Functions and Container Apps.
        [Some(endpoint), Some(secret), ..] => {
            get(endpoint, "2019-08-01", client_id)?.header("x-identity-header", secret)
        }
        // Machine Learning.
        [.., Some(endpoint), Some(secret)] => {
            let client = client.or(variable("DEFAULT_IDENTITY_CLIENT_ID"));
            get(endpoint, "2017-09-01", client.map(|id| ("clientid", id)))?.header("secret", secret)
        }
        // Cloud Shell.
        [.., Some(endpoint), None] => {
            sole(Request::form(parse_endpoint(endpoint, "http")?, &[("resource", resource)]))?
        }
        [Some(endpoint), ..] if variable("IMDS_ENDPOINT").is_some() => return arc(endpoint),
        _ if given.is_none() && Path::new(ARC_AGENT).exists() => return arc(ARC_ENDPOINT),
        // A virtual machine, or a node of AKS.
        _ => get(given.unwrap_or(INSTANCE_METADATA), "2018-02-01", client_id)?.header("metadata", "true"),
    };
    Ok((request, false))
}

/// The agent names a file that only its group can read. No other file may leave the machine in this way.
fn arc_key(challenge: &str, folder: &Path) -> Result<String> {
    let path = Path::new(challenge.strip_prefix("Basic realm=").unwrap_or_default());
    if path.parent() != Some(folder) || path.extension().is_none_or(|extension| extension != "key") {
        return Err(Error::credentials(format!("the Azure Arc agent named no key in {}", folder.display())));
    }
    std::fs::read_to_string(path)
        .map_err(|error| Error::credentials(format!("cannot read {}: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_retries_outlast_a_restart_of_the_service() {
        assert_eq!((0..DEFAULT_RETRIES as usize).map(least_wait).sum::<Duration>().as_secs(), 43);
    }
}
