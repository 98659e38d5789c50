//! The process: its handshake, and just enough gRPC on HTTP/2.

use std::future::poll_fn;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::exit;
use std::sync::Arc;

use h2::RecvStream;
use h2::server::SendResponse;
use http::{HeaderMap, Request, Response};
use prost::Message;
use terrane_plugin::wire::{self, Bytes, Method};
use tokio::net::UnixListener;
use tokio::sync::{Mutex, mpsc};

use crate::provider::Provider;
use crate::settings::{Quirk, Settings};

const STATUS_OK: u16 = 0;
const STATUS_UNKNOWN: u16 = 2;
const STATUS_UNIMPLEMENTED: u16 = 12;
/// Before each message: a flag for compression and the length.
const FRAME_HEADER_BYTES: usize = 5;

struct Server {
    provider: Provider,
    socket: PathBuf,
    printed: Mutex<mpsc::Receiver<Vec<u8>>>,
}

/// Serves as a plugin until it is told to shut down.
pub fn serve() {
    let settings = Settings::from_environment();
    if !std::env::var(wire::MAGIC_COOKIE.0).is_ok_and(|value| value == wire::MAGIC_COOKIE.1) {
        eprintln!("This is a provider plugin for terrane's tests. It does not run by itself.");
        exit(1);
    }
    if settings.has(Quirk::Exit) {
        eprintln!("the licence has expired");
        exit(3);
    }
    if settings.has(Quirk::Garbage) {
        println!("Welcome!");
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime can be built");
    runtime.block_on(listen(settings)).expect("the socket works");
}

async fn listen(settings: Settings) -> std::io::Result<()> {
    let asked = std::env::var_os("PLUGIN_UNIX_SOCKET_DIR").filter(|_| !settings.has(Quirk::Old));
    let socket = asked.map_or_else(std::env::temp_dir, PathBuf::from).join(format!("plugin{}", std::process::id()));
    let listener = UnixListener::bind(&socket)?;
    let mode = if settings.has(Quirk::OpenSocket) { 0o777 } else { 0o755 };
    std::fs::set_permissions(&socket, PermissionsExt::from_mode(mode))?;
    settings.trace(&socket.to_string_lossy());
    println!("1|{}|unix|{}|grpc|", settings.protocol as u8, socket.display());

    let (print, printed) = mpsc::channel(1);
    let server = Arc::new(Server { provider: Provider::new(settings, print), socket, printed: Mutex::new(printed) });
    loop {
        let (stream, _) = listener.accept().await?;
        let server = server.clone();
        tokio::spawn(async move {
            let Ok(mut connection) = h2::server::handshake(stream).await else { return };
            while let Some(Ok((request, respond))) = connection.accept().await {
                tokio::spawn(answer(server.clone(), request, respond));
            }
        });
    }
}

async fn answer(
    server: Arc<Server>,
    request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
) -> Result<(), h2::Error> {
    let settings = &server.provider.settings;
    let (head, body) = request.into_parts();
    let path = head.uri.path();
    let method = Method::ALL.iter().copied().find(|method| method.path(settings.protocol) == path);
    let headers = Response::builder().header("content-type", "application/grpc").body(()).expect("these are valid");
    let mut stream = respond.send_response(headers, false)?;

    let (status, message) = match method {
        Some(Method::Functions | Method::IdentitySchemas) if settings.has(Quirk::Old) => {
            (STATUS_UNIMPLEMENTED, String::new())
        }
        Some(method) => {
            let request = read_message(body).await?;
            settings.trace(method.name());
            let server = server.clone();
            match tokio::task::spawn_blocking(move || server.provider.call(method, &request)).await {
                Ok(response) => (stream.send_data(frame(&response), false).map(|()| STATUS_OK)?, String::new()),
                // The provider panics on a request that no correct client sends.
                Err(panic) => (STATUS_UNKNOWN, panic.to_string().replace(|c: char| !c.is_ascii_graphic(), " ")),
            }
        }
        None if path == wire::SHUTDOWN_PATH && !settings.has(Quirk::Stubborn) => {
            settings.trace("Shutdown");
            let _ = std::fs::remove_file(&server.socket);
            exit(0);
        }
        None if path == wire::STDIO_PATH && !settings.has(Quirk::Old) => {
            while let Some(data) = server.printed.lock().await.recv().await {
                // Like a real plugin, block when the client does not read.
                stream.reserve_capacity(1);
                while stream.capacity() == 0 && poll_fn(|cx| stream.poll_capacity(cx)).await.transpose()?.is_some() {}
                let message = wire::StdioData { channel: wire::CHANNEL_STDERR, data };
                stream.send_data(frame(&message.encode_to_vec()), false)?;
            }
            (STATUS_OK, String::new())
        }
        None => (STATUS_UNIMPLEMENTED, String::new()),
    };
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", status.into());
    trailers.insert("grpc-message", message.parse().expect("it holds only printable ASCII"));
    stream.send_trailers(trailers)
}

async fn read_message(mut body: RecvStream) -> Result<Vec<u8>, h2::Error> {
    let mut bytes = Vec::new();
    while let Some(chunk) = body.data().await.transpose()? {
        body.flow_control().release_capacity(chunk.len())?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.split_off(FRAME_HEADER_BYTES))
}

fn frame(message: &[u8]) -> Bytes {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat().into()
}
