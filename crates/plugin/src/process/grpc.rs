//! gRPC calls by path, directly on HTTP/2. A general client's layers cost about as much as a simple call does.

use std::path::Path;
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::RecvStream;
use h2::client::SendRequest;
use http::header::{CONTENT_TYPE, TE};
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderMap, HeaderValue, Request, StatusCode, Uri};
use parking_lot::Mutex;
use percent_encoding::percent_decode;
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::runtime::Handle;

use super::complete;
use super::output::{Output, Source};
use crate::wire::{CHANNEL_STDERR, STDIO_PATH, StdioData};

/// Protobuf's own limit, less the prefix: `h2` takes no more in one piece, and a call that is never sent never ends.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize - PREFIX_BYTES;
const WINDOW_BYTES: u32 = 16 << 20;
/// Before each message stand a flag for compression and its length.
const PREFIX_BYTES: usize = 5;

/// One connection. It is never made again after a crash, when anyone may have put a socket at the same path.
#[derive(Clone)]
pub struct Channel {
    requests: SendRequest<Bytes>,
    runtime: Handle,
}

impl Channel {
    /// Blocks, so it is not for the runtime's thread. The whole call runs there, beside the connection, so that the
    /// caller is woken once and not for each frame.
    pub fn call(&self, path: &'static str, request: Framed) -> Result<Bytes, CallError> {
        complete(&self.runtime, unary(self.clone(), path, request))
    }
}

pub enum CallError {
    Unimplemented,
    /// The plugin answered, with an error or with nonsense.
    Unusable(String),
    /// The connection or the stream broke.
    Lost(String),
}

impl From<h2::Error> for CallError {
    fn from(error: h2::Error) -> CallError {
        CallError::Lost(error.to_string())
    }
}

fn unusable(cause: impl ToString) -> CallError {
    CallError::Unusable(cause.to_string())
}

pub async fn connect(socket: &Path) -> Result<Channel, String> {
    over(UnixStream::connect(socket).await.map_err(|error| error.to_string())?).await
}

pub async fn over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Result<Channel, String> {
    let handshake = h2::client::Builder::new()
        .initial_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        // An error's text travels in a header.
        .max_header_list_size(WINDOW_BYTES)
        .enable_push(false)
        .handshake(stream);
    let (requests, connection) = handshake.await.map_err(|error| error.to_string())?;
    // Its error reaches every open call.
    tokio::spawn(connection);
    Ok(Channel { requests, runtime: Handle::current() })
}

/// A message as it is sent.
pub struct Framed(Bytes);

impl Framed {
    pub fn new(message: &impl Message) -> Result<Framed, CallError> {
        let length = message.encoded_len();
        if length > MAX_MESSAGE_BYTES {
            return Err(unusable("the request exceeds the protocol's limit of 2 GiB"));
        }
        let mut bytes = Vec::with_capacity(PREFIX_BYTES + length);
        bytes.put_u8(0);
        bytes.put_u32(length as u32);
        message.encode(&mut bytes).map_err(unusable)?;
        Ok(Framed(bytes.into()))
    }

    /// A message with no content.
    pub const EMPTY: Framed = Framed(Bytes::from_static(&[0; PREFIX_BYTES]));
}

pub fn decode<A: Message + Default>(message: Bytes) -> Result<A, CallError> {
    A::decode(message).map_err(unusable)
}

/// The messages that answer one request.
struct Answers {
    headers: HeaderMap,
    body: RecvStream,
    received: BytesMut,
}

impl Answers {
    async fn to(channel: Channel, path: &'static str, message: Framed) -> Result<Answers, CallError> {
        let uri = Uri::builder().scheme(Scheme::HTTP).authority(Authority::from_static("plugin"));
        let request = Request::post(uri.path_and_query(PathAndQuery::from_static(path)).build().map_err(unusable)?)
            .header(CONTENT_TYPE, const { HeaderValue::from_static("application/grpc") })
            .header(TE, const { HeaderValue::from_static("trailers") });
        let (response, mut sending) =
            channel.requests.ready().await?.send_request(request.body(()).map_err(unusable)?, false)?;
        // A plugin may refuse a call before it has read the request. The response then says why.
        let _ = sending.send_data(message.0, true);
        let (head, body) = response.await?.into_parts();
        if head.status != StatusCode::OK {
            return Err(unusable(format!("it has the HTTP status {}", head.status)));
        }
        Ok(Answers { headers: head.headers, body, received: BytesMut::new() })
    }

    /// `None` once the call has ended well.
    async fn next(&mut self) -> Result<Option<Bytes>, CallError> {
        loop {
            if let Some(message) = take_message(&mut self.received)? {
                return Ok(Some(message));
            }
            let Some(data) = self.body.data().await.transpose()? else { break };
            self.body.flow_control().release_capacity(data.len())?;
            self.received.extend_from_slice(&data);
        }
        // Without a message the status comes in the headers.
        check_status(self.body.trailers().await?.as_ref().unwrap_or(&self.headers))?;
        if self.received.is_empty() { Ok(None) } else { Err(unusable("it ends in the middle of a message")) }
    }
}

fn take_message(received: &mut BytesMut) -> Result<Option<Bytes>, CallError> {
    let Some(&[compressed, length @ ..]) = received.first_chunk::<PREFIX_BYTES>() else { return Ok(None) };
    let length = u32::from_be_bytes(length) as usize;
    if compressed != 0 || length > MAX_MESSAGE_BYTES {
        return Err(unusable("it is compressed, or no gRPC message"));
    }
    Ok((received.len() - PREFIX_BYTES >= length).then(|| {
        received.advance(PREFIX_BYTES);
        received.split_to(length).freeze()
    }))
}

fn check_status(trailers: &HeaderMap) -> Result<(), CallError> {
    match trailers.get("grpc-status").map(HeaderValue::as_bytes) {
        Some(b"0") => Ok(()),
        Some(b"12") => Err(CallError::Unimplemented),
        Some(code) => Err(match trailers.get("grpc-message") {
            Some(message) => unusable(percent_decode(message.as_bytes()).decode_utf8_lossy()),
            None => unusable(format!("it has the gRPC status {}", code.escape_ascii())),
        }),
        None => Err(unusable("it ends without a gRPC status")),
    }
}

pub async fn unary(channel: Channel, path: &'static str, request: Framed) -> Result<Bytes, CallError> {
    let mut answers = Answers::to(channel, path, request).await?;
    let message = answers.next().await?.ok_or_else(|| unusable("it has no message"))?;
    if answers.next().await?.is_some() { Err(unusable("it has several messages")) } else { Ok(message) }
}

/// After its handshake a plugin prints into this stream, and blocks if nobody reads it. Old plugins lack it.
pub async fn drain_stdio(channel: Channel, output: Arc<Mutex<Output>>) {
    let Ok(mut answers) = Answers::to(channel, STDIO_PATH, Framed::EMPTY).await else { return };
    while let Ok(Some(message)) = answers.next().await {
        let Ok(StdioData { channel, data }) = decode(message) else { return };
        let source = if channel == CHANNEL_STDERR { Source::StreamedStderr } else { Source::StreamedStdout };
        super::output::feed(&output, source, &data).await;
    }
}

#[cfg(test)]
mod tests {
    use h2::server::SendResponse;
    use http::Response;
    use terrane_os::runtime;

    use super::*;

    type Fields = &'static [(&'static str, &'static str)];

    fn fields(fields: Fields) -> HeaderMap {
        fields.iter().map(|(name, text)| (name.parse().unwrap(), text.parse().unwrap())).collect()
    }

    /// Makes one call to a server that says GOAWAY as soon as it has the call.
    fn call<F: Future<Output = ()> + Send + 'static>(
        request: Framed,
        serve: impl FnOnce(RecvStream, SendResponse<Bytes>) -> F + Send + 'static,
    ) -> Result<Bytes, String> {
        let connect = async move {
            let (near, far) = tokio::io::duplex(1 << 16);
            tokio::spawn(async move {
                let mut server = h2::server::handshake(far).await.unwrap();
                let (request, respond) = server.accept().await.unwrap().unwrap();
                tokio::spawn(serve(request.into_body(), respond));
                server.graceful_shutdown();
                server.accept().await;
            });
            over(near).await.unwrap()
        };
        complete(runtime().unwrap(), connect).call("/a/b", request).map_err(|error| match error {
            CallError::Unimplemented => "unimplemented".into(),
            CallError::Unusable(cause) => cause,
            CallError::Lost(_) => "lost".into(),
        })
    }

    /// The outcome of a call to a server that sends these frames and then these trailers.
    fn outcome(frames: &'static [&'static [u8]], trailers: Fields) -> String {
        let answer = call(Framed::EMPTY, async move |_request, mut respond| {
            let mut body = respond.send_response(Response::new(()), false).unwrap();
            frames.iter().for_each(|frame| body.send_data(Bytes::from_static(frame), false).unwrap());
            body.send_trailers(fields(trailers)).unwrap();
        });
        answer.map_or_else(|cause| cause, |message| format!("{message:?}"))
    }

    const OK: Fields = &[("grpc-status", "0")];

    async fn echo(mut request: RecvStream, mut respond: SendResponse<Bytes>) -> Result<(), h2::Error> {
        let mut body = respond.send_response(Response::new(()), false)?;
        while let Some(data) = request.data().await.transpose()? {
            request.flow_control().release_capacity(data.len())?;
            body.send_data(data, false)?;
        }
        body.send_trailers(fields(OK))
    }

    #[test]
    fn a_message_may_be_larger_than_any_window() {
        let sent = vec![7u8; WINDOW_BYTES as usize + 1];
        let echoed =
            call(Framed::new(&sent).ok().unwrap(), async |request, respond| echo(request, respond).await.unwrap());
        assert!(echoed.unwrap() == sent.encode_to_vec());
    }

    /// A caller that nobody wakes would hang this test.
    #[test]
    fn callers_at_the_same_time_get_their_own_answers_until_the_connection_is_cut() {
        for (streams, served) in [(100, usize::MAX), (2, usize::MAX), (100, 150), (2, 150), (100, 1)] {
            let channel = complete(runtime().unwrap(), async move {
                let (near, far) = UnixStream::pair().unwrap();
                tokio::spawn(async move {
                    let mut server =
                        h2::server::Builder::new().max_concurrent_streams(streams).handshake(far).await.unwrap();
                    for _ in 0..served {
                        let Some(Ok((request, respond))) = server.accept().await else { return };
                        tokio::spawn(echo(request.into_body(), respond));
                    }
                });
                over(near).await.unwrap()
            });
            // Once it has an answer, the client knows the server's limit on streams.
            let _ = channel.call("/a/b", Framed::EMPTY);
            let calls = |caller: u8| {
                let is_answered = |round: &usize| {
                    let sent = vec![caller; if round.is_multiple_of(20) { 300_000 } else { *round }];
                    match channel.call("/a/b", Framed::new(&sent).ok().unwrap()) {
                        Ok(answer) => assert!(answer == sent.encode_to_vec()),
                        Err(CallError::Lost(_)) => return false,
                        Err(_) => panic!("a cut connection must count as lost"),
                    }
                    true
                };
                (0..100).filter(is_answered).count()
            };
            let answered: usize = std::thread::scope(|scope| {
                let callers: Vec<_> = (0..8).map(|caller| scope.spawn(move || calls(caller))).collect();
                callers.into_iter().map(|caller| caller.join().unwrap()).sum()
            });
            assert!(if served == usize::MAX { answered == 800 } else { answered < served }, "{answered} of {served}");
        }
    }

    #[test]
    fn a_refusal_in_the_headers_is_read_while_the_request_is_still_being_sent() {
        let refused = call(Framed::new(&vec![7u8; 1 << 20]).ok().unwrap(), async |_request, mut respond| {
            let mut response = Response::new(());
            *response.headers_mut() = fields(&[("grpc-status", "8"), ("grpc-message", "too large")]);
            respond.send_response(response, true).unwrap();
        });
        assert_eq!(refused, Err("too large".into()));
    }

    #[test]
    fn a_whole_message_is_no_answer_if_its_stream_breaks() {
        let broken = call(Framed::EMPTY, async |_request, mut respond| {
            let mut body = respond.send_response(Response::new(()), false).unwrap();
            body.send_data(Framed::EMPTY.0, false).unwrap();
            tokio::task::yield_now().await;
            body.send_reset(h2::Reason::INTERNAL_ERROR);
        });
        assert_eq!(broken, Err("lost".into()));
    }

    #[test]
    fn a_message_may_be_cut_anywhere() {
        assert_eq!(outcome(&[b"\0\0", b"\0\0\x03a", b"", b"bc"], OK), r#"b"abc""#);
    }

    #[test]
    fn only_one_whole_message_with_a_good_status_is_an_answer() {
        const ONE: &[u8] = b"\0\0\0\0\x01a";
        assert_eq!(outcome(&[], OK), "it has no message");
        assert_eq!(outcome(&[ONE, ONE], OK), "it has several messages");
        assert_eq!(outcome(&[b"\0\0\0\0\x02a"], OK), "it ends in the middle of a message");
        assert_eq!(outcome(&[b"\x01\0\0\0\x01a"], OK), "it is compressed, or no gRPC message");
        assert_eq!(outcome(&[ONE], &[("other", "0")]), "it ends without a gRPC status");
        assert_eq!(outcome(&[ONE], &[("grpc-status", "13")]), "it has the gRPC status 13");
        assert_eq!(outcome(&[], &[("grpc-status", "2"), ("grpc-message", "caf%C3%A9%0A5%")]), "café\n5%");
        assert_eq!(outcome(&[], &[("grpc-status", "12")]), "unimplemented");
    }
}
