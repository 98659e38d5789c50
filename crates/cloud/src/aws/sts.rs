//! The Security Token Service: assuming roles, and asking who the caller is.

use aws_credential_types::Credentials;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use terrane_net::Request;

use super::profile::locate;
use super::request::{Signer, from_xml};
use super::{AssumeRole, Aws, Service, Session, WebIdentity, WebToken};
use crate::expiring::parse_time;
use crate::retry::retrying;
use crate::{Error, Result};

type Fields = Vec<(String, String)>;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Caller {
    pub account: String,
    pub arn: String,
}

#[derive(Deserialize)]
struct Envelope<T> {
    #[serde(rename = "AssumeRoleResult", alias = "AssumeRoleWithWebIdentityResult", alias = "GetCallerIdentityResult")]
    result: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Assumed {
    credentials: Temporary,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Temporary {
    access_key_id: String,
    secret_access_key: String,
    session_token: String,
    expiration: String,
}

impl Aws {
    /// Proves that the credentials work, and needs no permission.
    pub fn caller(&self) -> Result<Caller> {
        self.sts("GetCallerIdentity", &Fields::new(), Signer::Own)
    }

    pub(super) fn assume_role(&self, role: &AssumeRole, with: &Credentials) -> Result<Credentials> {
        let mut fields = session_fields(&role.session);
        fields.extend(role.external_id.clone().map(|id| ("ExternalId".to_owned(), id)));
        for (number, (key, value)) in (1..).zip(&role.tags) {
            fields.push((format!("Tags.member.{number}.Key"), key.clone()));
            fields.push((format!("Tags.member.{number}.Value"), value.clone()));
        }
        for (number, key) in (1..).zip(&role.transitive_tag_keys) {
            fields.push((format!("TransitiveTagKeys.member.{number}"), key.clone()));
        }
        self.assume("AssumeRole", &role.session, &fields, Signer::With(with))
    }

    pub(super) fn assume_with_web_identity(&self, identity: &WebIdentity) -> Result<Credentials> {
        let token = match &identity.token {
            WebToken::Text(token) => token.clone(),
            WebToken::File(path) => std::fs::read_to_string(locate(self.context(), path)).map_err(|error| {
                Error::credentials(format!("the web identity token {} cannot be read: {error}", path.display()))
            })?,
        };
        let mut fields = session_fields(&identity.session);
        fields.push(("WebIdentityToken".to_owned(), token.trim().to_owned()));
        self.assume("AssumeRoleWithWebIdentity", &identity.session, &fields, Signer::Nobody)
    }

    fn assume(&self, action: &str, session: &Session, fields: &Fields, by: Signer<'_>) -> Result<Credentials> {
        let read = |Assumed { credentials: it }| {
            let expires = parse_time(&it.expiration).ok_or_else(|| Error::garbled("STS", "dated"))?;
            Ok(Credentials::new(it.access_key_id, it.secret_access_key, Some(it.session_token), Some(expires), "STS"))
        };
        let assumed = self.sts(action, fields, by).and_then(read);
        assumed.map_err(|error| error.signing_in(&format!("assuming the role {}", session.role_arn)))
    }

    fn sts<T: DeserializeOwned>(&self, action: &str, fields: &Fields, signer: Signer<'_>) -> Result<T> {
        let region = self.sts_region();
        let mut form = vec![("Action", action), ("Version", "2011-06-15")];
        form.extend(fields.iter().map(|(name, value)| (&**name, &**value)));
        let call = Request::form(self.endpoint(Service::STS, region)?, &form);
        retrying(self.0.retries, || {
            let mut answer = self.attempt(Service::STS, region, call.clone(), signer)?;
            from_xml::<Envelope<T>>(&mut answer, "what STS would say").map(|envelope| envelope.result)
        })
    }
}

fn session_fields(session: &Session) -> Fields {
    let name = session.name.clone().unwrap_or_else(|| format!("terrane-{}", jiff::Timestamp::now().as_millisecond()));
    let mut fields = vec![("RoleArn".to_owned(), session.role_arn.clone()), ("RoleSessionName".to_owned(), name)];
    fields.extend(session.duration.map(|duration| ("DurationSeconds".to_owned(), duration.as_secs().to_string())));
    fields.extend(session.policy.clone().map(|policy| ("Policy".to_owned(), policy)));
    for (number, arn) in (1..).zip(&session.policy_arns) {
        fields.push((format!("PolicyArns.member.{number}.arn"), arn.clone()));
    }
    fields
}
