//! The page on localhost to which the browser brings the result of an OAuth login.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use terrane_net::form_urlencoded;

const MAX_REQUEST_BYTES: u64 = 256 << 10;
const REQUEST_PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The code, or a sentence about why there is none.
type Outcome = Result<String, String>;

/// Waits for a request that knows `state`. Others are turned away, since any web page can make a browser send one.
pub(super) fn wait(listener: TcpListener, state: &str) -> Outcome {
    let broken = |error: io::Error| format!("Cannot listen for the browser: {error}.");
    listener.set_nonblocking(true).map_err(broken)?;
    let (sender, outcomes) = mpsc::channel();
    loop {
        match listener.accept() {
            // Browsers open connections that they never use, so none may hold up the next.
            Ok((stream, _)) => {
                let (sender, state) = (sender.clone(), state.to_owned());
                let serve = move || answer(&stream, &state).ok().flatten().map(|outcome| sender.send(outcome));
                thread::Builder::new().spawn(serve).map_err(broken)?;
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) => {}
            Err(error) => return Err(broken(error)),
        }
        if let Ok(outcome) = outcomes.recv_timeout(POLL_INTERVAL) {
            return outcome;
        }
    }
}

pub(super) fn refusal(error: &str, description: Option<&str>) -> String {
    let description = description.map(|text| format!(": {text:?}")).unwrap_or_default();
    format!("The host refused with {error:?}{description}.")
}

fn answer(mut stream: &TcpStream, state: &str) -> io::Result<Option<Outcome>> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(REQUEST_PATIENCE))?;
    let mut lines = BufReader::new(stream.take(MAX_REQUEST_BYTES)).split(b'\n');
    let first = lines.next().transpose()?.unwrap_or_default();
    // Closing with headers unread would reset the connection.
    lines.map_while(Result::ok).find(|line| line.trim_ascii().is_empty());

    let target = first.split(|byte| *byte == b' ').nth(1).unwrap_or_default();
    let query = target.splitn(2, |byte| *byte == b'?').nth(1).unwrap_or_default();
    let fields: BTreeMap<_, _> = form_urlencoded::parse(query).collect();
    let field = |name: &str| fields.get(name).map(AsRef::as_ref);
    let outcome = (field("state") == Some(state)).then(|| match (field("error"), field("code")) {
        (Some(error), _) => Err(refusal(error, field("error_description"))),
        (None, Some(code)) if !code.is_empty() => Ok(code.to_owned()),
        _ => Err("The host sent the browser back without a code.".into()),
    });
    let (status, text) = match outcome {
        Some(Ok(_)) => ("200 OK", "terrane has the host's answer. Close this page and return to the terminal."),
        Some(Err(_)) => ("200 OK", "The login did not succeed. The terminal says why."),
        None => ("400 Bad Request", "This request is not part of the login that terrane waits for."),
    };
    let headers = format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", text.len());
    // The outcome stands even if the browser has gone.
    let _ = stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}").as_bytes());
    Ok(outcome)
}
