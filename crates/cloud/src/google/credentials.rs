//! Finding Google credentials, and turning each kind into an access token.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use aws_lc_rs::signature::RsaKeyPair;
use serde_json::{Value as Json, json};
use terrane_formats::base64;
use terrane_net::{Method, Request, Url};
use terrane_os::Context;

use super::external::External;
use super::{DEFAULT_UNIVERSE, Google, attempt};
use crate::expiring::{Grant, parse_time};
use crate::http::{metadata_client, parse_endpoint};
use crate::retry::{DEFAULT_RETRIES, retrying, unless_absent};
use crate::{Error, Result, jwt};

pub(super) const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const METADATA_HOST: &str = "169.254.169.254";
pub(super) const HOUR: u64 = 3600;

type Fetch = Box<dyn Fn(&Google) -> Result<Grant<String>> + Send + Sync>;

pub(super) struct Identity {
    /// Gets a fresh token.
    pub fetch: Fetch,
    /// The project that pays for requests, if not the bucket's.
    pub quota_project: Option<String>,
}

/// A credentials file, or an object in it. Messages name its fields and never quote them.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub &'a Json);

impl<'a> Fields<'a> {
    pub fn optional(self, name: &str) -> Option<&'a str> {
        self.0[name].as_str().filter(|text| !text.is_empty())
    }

    pub fn required(self, name: &str) -> Result<&'a str> {
        self.optional(name).ok_or_else(|| Error::credentials(format!("the field {name:?} is missing")))
    }

    pub fn url(self, name: &str, default: &str) -> Result<Url> {
        let text = if default.is_empty() { self.required(name)? } else { self.optional(name).unwrap_or(default) };
        Url::parse(text).map_err(|_| Error::credentials(format!("the field {name:?} is no URL")))
    }
}

impl Google {
    pub(super) fn find_identity(&self) -> Result<Identity> {
        let (settings, context) = (&self.0.settings, &self.0.context);
        let mut identity = match (settings.access_token.clone(), &settings.credentials, default_file(context)) {
            (Some(token), ..) => Identity::new(move |_| Ok((token.trim().to_owned(), None))),
            (_, Some(text), _) => self.parse(text, "the Google credentials")?,
            (.., Some(path)) => self.read(&path)?,
            (.., None) => Identity::new(of_machine),
        };
        identity.quota_project = context.text("GOOGLE_CLOUD_QUOTA_PROJECT").map(Into::into).or(identity.quota_project);
        let Some(account) = &settings.impersonate else {
            return match settings.delegates.is_empty() {
                true => Ok(identity),
                false => Err(Error::invalid("there are delegates, but no service account to impersonate")),
            };
        };
        let mut url = parse_endpoint(&format!("iamcredentials.{}", self.0.universe), "https")?;
        url.set_path(&format!("v1/{}:generateAccessToken", resource_name(account)));
        Ok(impersonated(identity, url, settings.delegates.iter().map(String::as_str), HOUR))
    }

    fn read(&self, path: &Path) -> Result<Identity> {
        let what = format!("the Google credentials in {}", path.display());
        let text = std::fs::read_to_string(self.0.context.path(path));
        self.parse(&text.map_err(|error| Error::credentials(format!("{what} cannot be read: {error}")))?, &what)
    }

    fn parse(&self, text: &str, what: &str) -> Result<Identity> {
        let file = serde_json::from_str(text).map_err(|error| Error::credentials(format!("they are no JSON: {error}")));
        let identity = file.and_then(|file| self.identity_of(Fields(&file)));
        identity.map_err(|error| Error::credentials(format!("{what} cannot be used: {error}")))
    }

    /// The JSON parser bounds the depth.
    fn identity_of(&self, file: Fields<'_>) -> Result<Identity> {
        let universe = &self.0.universe;
        if let Some(theirs) = file.optional("universe_domain").filter(|theirs| theirs != universe) {
            return Err(Error::credentials(format!("they are for the universe {theirs:?}, not {universe:?}")));
        }
        let impersonation_url = || file.url("service_account_impersonation_url", "");
        let identity = match file.required("type")? {
            "service_account" => service_account(file)?,
            "authorized_user" => {
                let mut form = vec![("grant_type", "refresh_token")];
                for name in ["refresh_token", "client_id", "client_secret"] {
                    form.push((name, file.required(name)?));
                }
                user(Request::form(file.url("token_uri", TOKEN_URL)?, &form))
            }
            "external_account_authorized_user" => {
                let form = [("grant_type", "refresh_token"), ("refresh_token", file.required("refresh_token")?)];
                let request = Request::form(file.url("token_url", "")?, &form);
                user(request.basic(file.required("client_id")?, file.required("client_secret")?))
            }
            "external_account" if file.optional("service_account_impersonation_url").is_some() => {
                let seconds = file.0["service_account_impersonation"]["token_lifetime_seconds"].as_u64();
                impersonated(external(file, universe)?, impersonation_url()?, [], seconds.unwrap_or(HOUR))
            }
            "external_account" => external(file, universe)?,
            "impersonated_service_account" => {
                let by = self.identity_of(Fields(&file.0["source_credentials"]))?;
                let delegates = file.0["delegates"].as_array().into_iter().flatten().filter_map(Json::as_str);
                impersonated(by, impersonation_url()?, delegates, HOUR)
            }
            other => return Err(Error::credentials(format!("the type {other:?} is not supported"))),
        };
        Ok(Identity { quota_project: file.optional("quota_project_id").map(str::to_owned), ..identity })
    }
}

impl Identity {
    fn new(fetch: impl Fn(&Google) -> Result<Grant<String>> + Send + Sync + 'static) -> Identity {
        Identity { fetch: Box::new(fetch), quota_project: None }
    }

    pub fn authorize(&self, request: Request, token: &str) -> Request {
        let paid = |request: Request, project| request.header("x-goog-user-project", project);
        self.quota_project.iter().fold(request.bearer(token), paid)
    }
}

/// The request trades a person's refresh token.
fn user(request: Request) -> Identity {
    let doing = "using the login of \"gcloud auth application-default login\"";
    Identity::new(move |google| google.plain(&request, read_token).map_err(|error| error.signing_in(doing)))
}

fn external(file: Fields<'_>, universe: &str) -> Result<Identity> {
    let external = External::read(file, universe)?;
    Ok(Identity::new(move |google| {
        let token = external.exchange(google).and_then(|request| google.plain(&request, read_token));
        token.map_err(|error| error.signing_in("signing in to Google with an external account"))
    }))
}

fn impersonated<'a>(by: Identity, url: Url, delegates: impl IntoIterator<Item = &'a str>, seconds: u64) -> Identity {
    let delegates = Vec::from_iter(delegates.into_iter().map(resource_name));
    let body = json!({ "scope": [SCOPE], "delegates": delegates, "lifetime": format!("{seconds}s") });
    let request = Request::new(Method::POST, url).header("content-type", "application/json").body(body.to_string());
    Identity::new(move |google| {
        let token = google.plain(&by.authorize(request.clone(), &(by.fetch)(google)?.0), |mut answer| {
            let body: Json = answer.json("a token")?;
            let grant = body["accessToken"].as_str().zip(body["expireTime"].as_str().and_then(parse_time));
            let (token, expires) = grant.ok_or_else(|| Error::garbled(&answer.host, "a token"))?;
            Ok((token.to_owned(), Some(expires)))
        });
        token.map_err(|error| error.signing_in(&format!("impersonating {}", account_in(&request.url))))
    })
}

fn service_account(file: Fields<'_>) -> Result<Identity> {
    let (email, key) = (file.required("client_email")?.to_owned(), private_key(file.required("private_key")?)?);
    let (key_id, token_url) = (file.optional("private_key_id").map(str::to_owned), file.url("token_uri", TOKEN_URL)?);
    let doing = format!("signing in as {email}");
    let signed = move |claims| {
        let assertion = jwt::signed(claims, key_id.as_deref().map(|id| ("kid", id)), &key);
        assertion.ok_or(Error::credentials("the private key cannot sign"))
    };
    let fetch = move |google: &Google| {
        // A little early, since a token from the future is refused.
        let issued = jiff::Timestamp::now().as_second() - 10;
        let mut claims = json!({ "iss": email, "scope": SCOPE, "iat": issued, "exp": issued + HOUR as i64 });
        // Other universes have no token service for keys, and take the signed claims themselves.
        if google.0.universe != DEFAULT_UNIVERSE {
            claims["sub"] = email.as_str().into();
            return Ok((signed(claims)?, Some(SystemTime::now() + Duration::from_secs(HOUR - 10))));
        }
        claims["aud"] = token_url.as_str().into();
        let form = [("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &signed(claims)?)];
        google.plain(&Request::form(token_url.clone(), &form), read_token)
    };
    Ok(Identity::new(move |google| fetch(google).map_err(|error| error.signing_in(&doing))))
}

fn of_machine(google: &Google) -> Result<Grant<String>> {
    let (context, client) = (&google.0.context, metadata_client(&google.0.context));
    let token = retrying(
        DEFAULT_RETRIES,
        unless_absent(|| {
            let mut url = parse_endpoint(context.text("GCE_METADATA_HOST").unwrap_or(METADATA_HOST), "http")?;
            url.set_path("computeMetadata/v1/instance/service-accounts/default/token");
            attempt(&client, Request::get(url).header("metadata-flavor", "Google")).and_then(read_token)
        }),
    );
    let doing = "no Google credentials are in GOOGLE_APPLICATION_CREDENTIALS or from \"gcloud auth \
                 application-default login\", and asking the metadata server";
    token.map_err(|error| error.signing_in(doing))
}

fn default_file(context: &Context) -> Option<PathBuf> {
    context.text("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from).or_else(|| {
        let folder = context.text("CLOUDSDK_CONFIG").map(PathBuf::from);
        let folder = folder.or_else(|| Some(context.home()?.join(".config/gcloud")))?;
        Some(folder.join("application_default_credentials.json")).filter(|path| context.path(path).exists())
    })
}

fn resource_name(account: &str) -> String {
    if account.starts_with("projects/") { account.to_owned() } else { format!("projects/-/serviceAccounts/{account}") }
}

/// The email address in a URL that ends in `/ACCOUNT:generateAccessToken`.
pub(super) fn account_in(url: &Url) -> &str {
    url.path().rsplit('/').next().and_then(|last| last.split(':').next()).unwrap_or_default()
}

fn read_token(mut answer: crate::http::Answer) -> Result<Grant<String>> {
    let body: Json = answer.json("a token")?;
    let token = Fields(&body).optional("access_token").ok_or_else(|| Error::garbled(&answer.host, "a token"))?;
    let lifetime = Duration::from_secs(body["expires_in"].as_u64().unwrap_or(HOUR).min(24 * HOUR));
    Ok((token.to_owned(), Some(SystemTime::now() + lifetime)))
}

fn private_key(pem: &str) -> Result<RsaKeyPair> {
    let digits: String = pem.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
    let der = base64::decode(digits).unwrap_or_default();
    let key = RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der));
    key.map_err(|_| Error::credentials("the field \"private_key\" is no RSA key of 2048 bits or more in PEM"))
}
