//! gRPC calls by path, in place of generated clients.

use std::error::Error;
use std::future::{Ready, ready};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Poll};

use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tonic::client::Grpc;
use tonic::codegen::Service;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint, Uri};
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use super::output::{Output, Source};
use crate::wire::{CHANNEL_STDERR, STDIO_PATH, StdioData};

/// Protobuf's own limit. The default of 4 MB is less than a large provider's schema.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;
const WINDOW_BYTES: u32 = 16 << 20;

pub async fn connect(socket: &Path) -> Result<Channel, String> {
    over(UnixStream::connect(socket).await.map_err(|error| error.to_string())?).await
}

pub async fn over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Result<Channel, String> {
    Endpoint::from_static("http://plugin")
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        // An error's text travels in a header.
        .http2_max_header_list_size(WINDOW_BYTES)
        .connect_with_connector(OnlyConnection(Some(stream)))
        .await
        .map_err(|error| root_cause(&error))
}

/// Keeps the channel from connecting again after a crash, when anyone may have put a socket at the same path.
struct OnlyConnection<S>(Option<S>);

impl<S> Service<Uri> for OnlyConnection<S> {
    type Response = TokioIo<S>;
    type Error = io::Error;
    type Future = Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        ready(self.0.take().map(TokioIo::new).ok_or_else(|| io::Error::other("the connection is closed")))
    }
}

async fn client(channel: Channel) -> Result<Grpc<Channel>, Status> {
    let mut client = Grpc::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
    client.ready().await.map_err(|error| Status::from_error(error.into()))?;
    Ok(client)
}

pub async fn unary<Q, A>(channel: Channel, path: &'static str, request: Q) -> Result<A, Status>
where
    Q: Message + 'static,
    A: Message + Default + 'static,
{
    let path = PathAndQuery::from_static(path);
    Ok(client(channel).await?.unary(Request::new(request), path, ProstCodec::default()).await?.into_inner())
}

/// After its handshake a plugin prints into this stream, and blocks if nobody reads it. Old plugins lack it.
pub async fn drain_stdio(channel: Channel, output: Arc<Mutex<Output>>) {
    let Ok(mut client) = client(channel).await else { return };
    let (path, codec) = (PathAndQuery::from_static(STDIO_PATH), ProstCodec::<(), StdioData>::default());
    let Ok(response) = client.server_streaming(Request::new(()), path, codec).await else { return };
    let mut stream = response.into_inner();
    while let Ok(Some(StdioData { channel, data })) = stream.message().await {
        let source = if channel == CHANNEL_STDERR { Source::StreamedStderr } else { Source::StreamedStdout };
        output.lock().push(source, &data);
    }
}

/// The outer layers of a transport error say only that it is one.
pub fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
