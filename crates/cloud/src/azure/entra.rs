//! Trading an application's secret or assertion for a token of Entra ID, by Microsoft's `azure_identity`.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use azure_core::cloud::CloudConfiguration;
use azure_core::credentials::{Secret, TokenCredential};
use azure_core::error::ErrorKind;
use azure_core::http::{
    self, AsyncRawResponse, ClientMethodOptions, ClientOptions, RetryOptions, StatusCode, Transport,
};
use azure_identity::{
    ClientAssertion, ClientAssertionCredential, ClientAssertionCredentialOptions, ClientSecretCredential,
    ClientSecretCredentialOptions,
};
use terrane_net::{Method, Request, Url};

use super::Caller;
use super::identity::{HOUR, lifetime};
use crate::Error;
use crate::expiring::Grant;

/// Where an application asks for its tokens.
#[derive(Clone)]
pub(super) struct Entra {
    pub caller: Caller,
    /// The crate's own URL has no room for the path of a cloud's login endpoint, nor for AD FS.
    pub token_url: Url,
    pub tenant: String,
    pub client: String,
}

#[derive(Debug)]
struct Assertion(Secret);

impl Entra {
    pub fn with_secret(self, secret: String, resource: &str) -> Result<Grant<String>, Error> {
        let options = ClientSecretCredentialOptions { client_options: self.options() };
        token(ClientSecretCredential::new(&self.tenant, self.client, secret.into(), Some(options)), resource)
    }

    pub fn with_assertion(self, text: String, resource: &str) -> Result<Grant<String>, Error> {
        let options = ClientAssertionCredentialOptions { client_options: self.options() };
        token(ClientAssertionCredential::new(self.tenant, self.client, Assertion(text.into()), Some(options)), resource)
    }

    fn options(&self) -> ClientOptions {
        ClientOptions {
            transport: Some(Transport::new(Arc::new(self.clone()))),
            retry: RetryOptions::none(),
            // Without one, the crate reads a variable of the process.
            cloud: Some(Arc::new(CloudConfiguration::AzurePublic)),
            ..ClientOptions::default()
        }
    }
}

fn token(credential: azure_core::Result<Arc<impl TokenCredential>>, resource: &str) -> Result<Grant<String>, Error> {
    // Not on the shared runtime, since sending blocks.
    let issued =
        futures_executor::block_on(async { credential?.get_token(&[&format!("{resource}/.default")], None).await });
    let issued = issued.map_err(|error| {
        let mut causes = std::iter::successors(error.get_ref(), |it| it.downcast_ref::<azure_core::Error>()?.get_ref());
        let ours = causes.find_map(|cause| cause.downcast_ref::<Error>());
        // The crate's own words may quote the answer.
        ours.cloned().unwrap_or_else(|| Error::credentials("the answer has no token"))
    })?;
    match issued.token.secret() {
        "" => Err(Error::credentials("the answer has no token")),
        token => Ok((token.into(), Some(SystemTime::from(issued.expires_on)))),
    }
}

/// With the proxies, authorities and retries of the run.
#[async_trait]
impl http::HttpClient for Entra {
    async fn execute_request(&self, request: &http::Request) -> azure_core::Result<AsyncRawResponse> {
        let mut call = Request::new(Method::POST, self.token_url.clone()).body(request.body());
        for (name, value) in request.headers().iter() {
            call = call.header(name.as_str(), value.as_str());
        }
        let answer =
            self.caller.json(&call, "a token").map_err(|error| azure_core::Error::new(ErrorKind::Io, error))?;
        // The crate takes only a number, and panics on a large one.
        let seconds = lifetime(&answer).unwrap_or(HOUR).as_secs();
        let answer = serde_json::json!({ "access_token": answer["access_token"], "expires_in": seconds });
        Ok(AsyncRawResponse::from_bytes(StatusCode::Ok, Default::default(), answer.to_string()))
    }
}

impl fmt::Debug for Entra {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("terrane-net")
    }
}

#[async_trait]
impl ClientAssertion for Assertion {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        Ok(self.0.secret().into())
    }
}
