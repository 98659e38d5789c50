//! A tunnel through an HTTP proxy.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use terrane_provider::remote::{Login, Proxy};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const MAX_REPLY_BYTES: usize = 16 * 1024;

pub async fn tunnel(stream: &mut TcpStream, proxy: &Proxy, to: &Login) -> Result<(), String> {
    let broken = |error| format!("the proxy broke off: {error}");
    let Login { host, port, .. } = to;
    let address = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    let mut request = format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n");
    if let Some((user, password)) = &proxy.credentials {
        request += &format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(format!("{user}:{password}")));
    }
    stream.write_all(format!("{request}\r\n").as_bytes()).await.map_err(broken)?;

    // Byte by byte, since what follows the head already belongs to SSH.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && !head.ends_with(b"\n\n") && head.len() < MAX_REPLY_BYTES {
        head.push(stream.read_u8().await.map_err(broken)?);
    }
    let head = String::from_utf8_lossy(&head);
    match head.strip_prefix("HTTP/").and_then(|rest| rest.split_whitespace().nth(1)?.parse::<u16>().ok()) {
        Some(200..300) => Ok(()),
        Some(status) => Err(format!("the proxy answered with status {status}")),
        None => Err("the proxy does not speak HTTP".to_owned()),
    }
}
