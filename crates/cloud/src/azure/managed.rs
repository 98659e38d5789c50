//! The identity that Azure gives a machine. Each kind of host hands out its tokens in a way of its own.

use std::path::Path;
use std::time::Duration;

use terrane_net::{Options, Proxies, Request};
use terrane_os::Context;

use super::identity::grant;
use super::{Caller, Settings, json_of};
use crate::error::Again;
use crate::expiring::Grant;
use crate::http::{parse_endpoint, send};
use crate::retry::DEFAULT_RETRIES;
use crate::{Error, ErrorKind};

const INSTANCE_METADATA: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
/// The instance metadata service answers 410 while it is updated, which takes this long at most.
const LONGEST_UPDATE: Duration = Duration::from_secs(70);

const ARC_AGENT: &str = "/opt/azcmagent/bin/himds";
const ARC_ENDPOINT: &str = "http://127.0.0.1:40342/metadata/identity/oauth2/token";
const ARC_KEYS: &str = "/var/opt/azcmagent/tokens";

enum Host {
    /// Also a node of AKS.
    VirtualMachine,
    /// Also Functions and Container Apps.
    AppService {
        secret: String,
    },
    MachineLearning {
        secret: String,
    },
    CloudShell,
    Arc,
}

pub(super) fn token(settings: &Settings, resource: &str) -> Result<Grant<String>, Error> {
    let (host, endpoint) = find_host(settings)?;
    let context = &settings.context;
    let request = request(context, &host, &endpoint, settings.client_id.text(context, "the client id")?, resource)?;
    // A proxy would see the token, and would answer with its own machine's.
    let caller = Caller::new(Options { proxies: Proxies::default(), ..Options::new(context) }, settings.timeout);
    let (mut unanswered, mut refused) = (0, 0);
    let body = caller.retrying(|| {
        let mut answer = send(&caller.client, request.clone());
        if let (Host::Arc, Ok(challenge)) = (&host, &answer)
            && challenge.status == 401
        {
            let key = arc_key(challenge.header("www-authenticate").unwrap_or_default(), Path::new(ARC_KEYS))?;
            answer = send(&caller.client, request.clone().header("authorization", format!("Basic {key}")));
        }
        answer.and_then(|answer| json_of(answer, "a token")).map_err(|mut error| {
            // Off Azure nothing answers, and the user should hear of it soon.
            unanswered += u32::from(error.kind == ErrorKind::Connection);
            let least_wait = match error.status {
                None if unanswered > 1 => return error.with_retry(Again::Never),
                Some(410) => LONGEST_UPDATE / DEFAULT_RETRIES,
                Some(404 | 429 | 500..) => least_wait(refused),
                _ => return error,
            };
            refused += 1;
            error.retry_after = error.retry_after.or(Some(least_wait));
            error.with_retry(Again::Throttled)
        })
    })?;
    grant(&body)
}

/// Azure asks for a second at least, and for most of a minute over five retries: the service may be restarting.
fn least_wait(retried: usize) -> Duration {
    Duration::from_secs([1, 2, 6, 14].get(retried).copied().unwrap_or(20))
}

fn find_host(settings: &Settings) -> Result<(Host, String), Error> {
    let variable = |name| settings.context.text(name).map(str::to_owned);
    Ok(match (variable("IDENTITY_ENDPOINT"), variable("IDENTITY_HEADER"), variable("MSI_ENDPOINT")) {
        (Some(_), Some(_), _) if variable("IDENTITY_SERVER_THUMBPRINT").is_some() => {
            return Err(Error::invalid("the managed identities of Service Fabric are not supported"));
        }
        (Some(endpoint), Some(secret), _) => (Host::AppService { secret }, endpoint),
        (.., Some(endpoint)) => {
            (variable("MSI_SECRET").map_or(Host::CloudShell, |secret| Host::MachineLearning { secret }), endpoint)
        }
        (Some(endpoint), ..) if variable("IMDS_ENDPOINT").is_some() => (Host::Arc, endpoint),
        _ => match &settings.managed_identity_endpoint {
            Some(endpoint) => (Host::VirtualMachine, endpoint.clone()),
            None if Path::new(ARC_AGENT).exists() => (Host::Arc, ARC_ENDPOINT.into()),
            None => (Host::VirtualMachine, INSTANCE_METADATA.into()),
        },
    })
}

/// `client` picks one of the identities that users have assigned to the machine.
fn request(
    context: &Context,
    host: &Host,
    endpoint: &str,
    client: Option<String>,
    resource: &str,
) -> Result<Request, Error> {
    let url = parse_endpoint(endpoint, "http")?;
    let get = |version, client_parameter, client: Option<String>| {
        let mut url = url.clone();
        let mut query = url.query_pairs_mut();
        query.append_pair("api-version", version).append_pair("resource", resource);
        query.extend_pairs(client.map(|client| (client_parameter, client)));
        drop(query);
        Request::get(url)
    };
    Ok(match host {
        Host::CloudShell | Host::Arc if client.is_some() => {
            return Err(Error::invalid("Cloud Shell and Azure Arc have one identity only, so no client id may be set"));
        }
        Host::VirtualMachine => get("2018-02-01", "client_id", client).header("metadata", "true"),
        Host::Arc => get("2020-06-01", "client_id", None).header("metadata", "true"),
        Host::AppService { secret } => get("2019-08-01", "client_id", client).header("x-identity-header", secret),
        Host::MachineLearning { secret } => {
            get("2017-09-01", "clientid", client.or_else(|| context.text("DEFAULT_IDENTITY_CLIENT_ID").map(Into::into)))
                .header("secret", secret)
        }
        Host::CloudShell => Request::form(url.clone(), &[("resource", resource)]).header("metadata", "true"),
    })
}

/// The agent names a file that only its group can read. No other file may leave the machine in this way.
fn arc_key(challenge: &str, folder: &Path) -> Result<String, Error> {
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
