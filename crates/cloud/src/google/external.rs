//! Workload and workforce identity federation: another provider's proof of identity, traded for a Google token.

use std::io::ErrorKind;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use serde_json::{Value as Json, json};
use terrane_net::{Method, Request, Url};
use terrane_os::{Capture, Context};

use super::credentials::{Fields, SCOPE, account_in};
use super::{Google, attempt};
use crate::http::{encode, metadata_client};
use crate::retry::retrying;
use crate::{Error, Result};

const ALLOW_PROGRAMS: &str = "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES";
const DEFAULT_PROGRAM_MILLISECONDS: u64 = 30_000;

pub(super) struct External {
    audience: String,
    token_type: String,
    token_url: Url,
    file: Json,
}

impl External {
    pub fn read(file: Fields<'_>, universe: &str) -> Result<External> {
        Ok(External {
            audience: file.required("audience")?.to_owned(),
            token_type: file.required("subject_token_type")?.to_owned(),
            token_url: file.url("token_url", &format!("https://sts.{universe}/v1/token"))?,
            file: file.0.clone(),
        })
    }

    /// The request that trades a fresh proof.
    pub fn exchange(&self, google: &Google) -> Result<Request> {
        let (file, proof) = (Fields(&self.file), self.proof(google)?);
        let client = file.optional("client_id").zip(file.optional("client_secret"));
        let project = file.optional("workforce_pool_user_project").filter(|_| client.is_none());
        let options = project.map(|project| json!({ "userProject": project }).to_string());
        let mut form = vec![
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("audience", &self.audience),
            ("scope", SCOPE),
            ("subject_token_type", &self.token_type),
            ("subject_token", &proof),
        ];
        form.extend(options.as_deref().map(|options| ("options", options)));
        let request = Request::form(self.token_url.clone(), &form);
        Ok(match client {
            Some((id, secret)) => request.basic(id, secret),
            None => request,
        })
    }

    fn proof(&self, google: &Google) -> Result<String> {
        let source = Fields(&self.file["credential_source"]);
        let unsupported = |what: &str| Err(Error::credentials(format!("a credential_source {what} is not supported")));
        match source.optional("environment_id") {
            Some("aws1") => return self.of_aws(source, google),
            Some(other) => return unsupported(&format!("in the environment {other:?}")),
            None => {}
        }
        let text = if let Some(path) = source.optional("file") {
            std::fs::read_to_string(google.0.context.path(path))
                .map_err(|it| Error::credentials(format!("{path} cannot be read: {it}")))?
        } else if source.optional("url").is_some() {
            let mut request = Request::get(source.url("url", "")?);
            for (name, value) in source.0["headers"].as_object().into_iter().flatten() {
                request = request.header(name, value.as_str().unwrap_or_default());
            }
            google.plain(&request, |mut answer| answer.text())?
        } else if source.0["executable"].is_object() {
            return self.of_program(Fields(&source.0["executable"]), &google.0.context);
        } else if source.0["certificate"].is_object() {
            return unsupported("with a certificate");
        } else {
            return unsupported("with no file, url, executable or environment_id");
        };
        let format = Fields(&source.0["format"]);
        match format.optional("type").unwrap_or("text") {
            "text" => Ok(text.trim().to_owned()),
            "json" => {
                let document = serde_json::from_str(&text).unwrap_or_default();
                Ok(Fields(&document).required(format.required("subject_token_field_name")?)?.to_owned())
            }
            other => unsupported(&format!("in the format {other:?}")),
        }
    }

    /// A request to ask AWS who we are, signed but not sent. Google sends it.
    fn of_aws(&self, source: Fields<'_>, google: &Google) -> Result<String> {
        let variable = |name| google.0.context.text(name).map(str::to_owned);
        let client = metadata_client(&google.0.context);
        let fetch = |request: Request| retrying(1, || attempt(&client, request.clone())?.text());
        let metadata = |mut request: Request| {
            if source.optional("imdsv2_session_token_url").is_some() {
                let open = Request::new(Method::PUT, source.url("imdsv2_session_token_url", "")?);
                let session = fetch(open.header("x-aws-ec2-metadata-token-ttl-seconds", "300"))?;
                request = request.header("x-aws-ec2-metadata-token", session);
            }
            fetch(request)
        };
        let region = match variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION")) {
            Some(region) => region,
            None => {
                let mut zone = metadata(Request::get(source.url("region_url", "")?))?.trim().to_owned();
                zone.pop();
                zone
            }
        };
        let credentials = match variable("AWS_ACCESS_KEY_ID").zip(variable("AWS_SECRET_ACCESS_KEY")) {
            Some((id, secret)) => Credentials::new(id, secret, variable("AWS_SESSION_TOKEN"), None, "environment"),
            None => {
                let mut url = source.url("url", "")?;
                let role = metadata(Request::get(url.clone()))?;
                url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), role.trim()));
                let keys = serde_json::from_str(&metadata(Request::get(url))?).unwrap_or_default();
                let (keys, token) = (Fields(&keys), Fields(&keys).optional("Token").map(str::to_owned));
                Credentials::new(keys.required("AccessKeyId")?, keys.required("SecretAccessKey")?, token, None, "role")
            }
        };
        let address = source.required("regional_cred_verification_url")?.replace("{region}", &region);
        let url = crate::http::parse_endpoint(&address, "https")?;
        let request = Request::new(Method::POST, url.clone())
            .header("host", url.authority())
            .header("x-goog-cloud-target-resource", &self.audience);
        let request = crate::aws::sign(request, credentials, ("sts", &region), SystemTime::now(), Default::default())?;
        let header = |(name, value): &(String, String)| json!({ "key": if name == "authorization" { "Authorization" } else { name }, "value": value });
        let headers: Vec<Json> = request.headers.iter().map(header).collect();
        Ok(encode(&json!({ "url": address, "method": "POST", "headers": headers }).to_string()))
    }

    fn of_program(&self, program: Fields<'_>, context: &Context) -> Result<String> {
        if context.text(ALLOW_PROGRAMS) != Some("1") {
            return Err(Error::credentials(format!("the credentials name a program, which needs {ALLOW_PROGRAMS}=1")));
        }
        let saved = program.optional("output_file");
        if let Some(proof) = saved.and_then(|path| read_output(&std::fs::read(context.path(path)).ok()?, true).ok()) {
            return Ok(proof);
        }
        let mut words = program.required("command")?.split_whitespace();
        let name = words.next().unwrap_or_default();
        let account = Fields(&self.file).url("service_account_impersonation_url", "").ok();
        let mut command = context.command(name);
        command.args(words).stdin(Stdio::null());
        command.env("GOOGLE_EXTERNAL_ACCOUNT_AUDIENCE", &self.audience);
        command.env("GOOGLE_EXTERNAL_ACCOUNT_TOKEN_TYPE", &self.token_type);
        command.env("GOOGLE_EXTERNAL_ACCOUNT_INTERACTIVE", "0");
        command.envs(account.as_ref().map(|url| ("GOOGLE_EXTERNAL_ACCOUNT_IMPERSONATED_EMAIL", account_in(url))));
        command.envs(saved.map(|path| ("GOOGLE_EXTERNAL_ACCOUNT_OUTPUT_FILE", path)));
        let limit = Duration::from_millis(program.0["timeout_millis"].as_u64().unwrap_or(DEFAULT_PROGRAM_MILLISECONDS));
        let failed = |why: String| Error::credentials(format!("the program {name} {why}"));
        let output =
            Capture { patience: limit, ..Capture::default() }.run(command).map_err(|error| match error.kind() {
                ErrorKind::TimedOut => failed(format!("did not end within {limit:?}")),
                _ => failed(format!("cannot be started: {error}")),
            })?;
        match read_output(&output.stdout, false) {
            Ok(proof) if output.status.success() => Ok(proof),
            Err(why) => Err(failed(format!("{why} ({})", output.status))),
            Ok(_) => Err(failed(format!("failed ({})", output.status))),
        }
    }
}

/// The error ends a sentence about the program.
fn read_output(output: &[u8], must_expire: bool) -> Result<String, String> {
    let output: Json = serde_json::from_slice(output).unwrap_or_default();
    let fields = Fields(&output);
    if output["version"] != 1 {
        return Err("did not print JSON of version 1".to_owned());
    }
    if output["success"] != true {
        return Err(format!("reported {:?}", fields.optional("message").unwrap_or("a failure")));
    }
    if output["expiration_time"].as_i64().map_or(must_expire, |time| time <= jiff::Timestamp::now().as_second()) {
        return Err("gave a token that has expired".to_owned());
    }
    let token = fields.optional("id_token").or(fields.optional("saml_response"));
    token.map(str::to_owned).ok_or("gave no token".to_owned())
}
