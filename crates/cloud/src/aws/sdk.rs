//! Lets the AWS SDK's provider of SSO credentials send through terrane-net.

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use terrane_net::{Client, Request, Url};

use crate::error::Again;
use crate::http::send;
use crate::{Error, Result};

/// The SDK's errors say what matters only in their sources. Their `Debug` form may hold whole answers.
pub(super) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut parts: Vec<String> =
        std::iter::successors(Some(error), |it| it.source()).map(|it| it.to_string()).collect();
    parts.dedup();
    parts.join(": ").trim_end().trim_end_matches('.').to_owned()
}

/// `endpoints` has the start of a service's usual host, and where to go instead.
pub(super) fn http_client(client: Client, endpoints: Vec<(&'static str, Url)>) -> SharedHttpClient {
    let connector = SharedHttpConnector::new(Connector { client, endpoints });
    http_client_fn(move |_, _| connector.clone())
}

#[derive(Clone, derive_more::Debug)]
#[debug("terrane-net")]
struct Connector {
    client: Client,
    endpoints: Vec<(&'static str, Url)>,
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let connector = self.clone();
        HttpConnectorFuture::new(async move {
            match terrane_os::unblocked(move || exchange(&connector, &request)).await {
                Ok(Ok(response)) => Ok(response),
                Ok(Err(error)) if error.retry == Again::Never => Err(ConnectorError::other(error.into(), None)),
                Ok(Err(error)) => Err(ConnectorError::io(error.into())),
                Err(error) => Err(ConnectorError::other(terrane_net::no_thread(error).into(), None)),
            }
        })
    }
}

fn exchange(Connector { client, endpoints }: &Connector, request: &HttpRequest) -> Result<HttpResponse> {
    let mut url =
        Url::parse(request.uri()).map_err(|error| Error::invalid(format!("an endpoint is no URL: {error}")))?;
    if let Some((_, given)) = endpoints.iter().find(|(start, _)| url.host_str().is_some_and(|it| it.starts_with(start)))
    {
        let mut moved = given.clone();
        moved.set_path(&format!("{}{}", given.path().trim_end_matches('/'), url.path()));
        moved.set_query(url.query());
        url = moved;
    }
    let body = request.body().bytes().ok_or_else(|| Error::invalid("a streamed request is not supported"))?;
    let method = request.method().parse().map_err(|_| Error::invalid("a request has no HTTP method"))?;
    let mut call = Request::new(method, url).body(body.to_vec());
    for (name, value) in request.headers().iter().filter(|(name, _)| *name != "content-length") {
        call = call.header(name, value);
    }
    let mut answer = send(client, call)?;
    let status = answer.status.try_into().map_err(|_| Error::garbled(&answer.host, "HTTP"))?;
    let mut response = HttpResponse::new(status, SdkBody::from(answer.bytes()?));
    for (name, value) in answer.headers.clone() {
        response.headers_mut().try_append(name, value).map_err(|_| Error::garbled(&answer.host, "HTTP"))?;
    }
    Ok(response)
}
