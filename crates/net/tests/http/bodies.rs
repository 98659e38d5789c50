//! Bodies that break off, change or never end.

use std::io::{Write, read_to_string};
use std::sync::mpsc::{Sender, channel};

use serde_json::{Value as Json, json};
use terrane_loopback::{Reply, Server};
use terrane_net::{Error, ErrorKind, Progress, Transfer};

use crate::{client, get, headers};

const BODY: &str = "0123456789";

#[derive(Clone)]
struct Recorder(Sender<String>);

impl Progress for Recorder {
    fn start(&self, name: &str, size: Option<u64>) -> Box<dyn Transfer> {
        self.0.send(format!("{name} {size:?}")).unwrap();
        Box::new(self.clone())
    }
}

impl Transfer for Recorder {
    fn advance(&mut self, position: u64) {
        self.0.send(position.to_string()).unwrap();
    }

    fn finish(self: Box<Self>) {
        self.0.send("done".into()).unwrap();
    }
}

/// The file's content, and what the progress was told.
fn download(server: &Server) -> (Result<String, Error>, String) {
    let (sender, events) = channel();
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(b"what the file held before").unwrap();
    let result = client().download(get(server, "/"), &mut file, "a", &Recorder(sender));
    (result.map(|_| read_to_string(file).unwrap()), Vec::from_iter(events).join(", "))
}

/// Breaks off after four bytes of a tagged body, then answers requests for a range with `rest`.
fn resuming(rest: Reply) -> Server {
    Server::http(move |request| match (request.repeat, request.header("range")) {
        (0, _) => Reply::ok(BODY).header("ETag", "\"1\"").dropped_after(4),
        (_, Some(_)) => rest.clone(),
        (_, None) => Reply::ok(BODY),
    })
}

fn part(body: &str, range: &str, tag: &str) -> Reply {
    Reply::status(206).body(body).header("Content-Range", range).header("ETag", tag)
}

#[test]
fn a_dropped_download_resumes() {
    let server = resuming(part("456789", "bytes 4-9/10", "\"1\""));
    assert_eq!(download(&server), (Ok(BODY.into()), "a Some(10), 4, 10, done".into()));
    assert_eq!(headers(&server, "range"), [None, Some("bytes=4-".into())]);
    assert_eq!(headers(&server, "if-range"), [None, Some("\"1\"".into())]);
}

#[test]
fn parts_of_different_content_are_never_joined() {
    assert_eq!(download(&resuming(Reply::ok("new"))).0.unwrap(), "new");
    for rest in [part("xxxxxx", "bytes 4-9/10", "\"2\""), part("xxxxxx", "bytes 0-5/10", "\"1\""), Reply::status(416)] {
        assert_eq!(download(&resuming(rest)), (Ok(BODY.into()), "a Some(10), 4, 0, 10, done".into()));
    }
}

#[test]
fn without_a_tag_the_body_starts_again() {
    let server = Server::http(|request| match request.repeat {
        0 => Reply::json(json!({"a": 1})).dropped_after(3),
        _ => Reply::json(json!({"a": 2})),
    });
    assert_eq!(client().send(get(&server, "/")).unwrap().json(), Ok(json!({"a": 2})));
    assert_eq!(headers(&server, "range"), [None, None]);
}

#[test]
fn half_a_body_is_never_a_success() {
    let server = Server::http(|_| Reply::ok(BODY).dropped_after(4));
    let (result, events) = download(&server);
    assert_eq!((result.unwrap_err().kind, events.contains("done")), (ErrorKind::Dropped, false));
    assert!(read_to_string(client().send(get(&server, "/")).unwrap()).is_err());

    let server = resuming(Reply::status(403).body("no"));
    assert_eq!(download(&server).0.unwrap(), BODY);
    let server = Server::http(|it| if it.repeat == 0 { Reply::ok(BODY).dropped_after(4) } else { Reply::status(403) });
    assert_eq!(download(&server).0.unwrap_err().kind, ErrorKind::Status(403));
}

#[test]
fn json_is_bounded() {
    let endless = Reply::ok(" ".repeat(1 << 16)).endless();
    for reply in [endless, Reply::ok("[").header("Content-Length", "99999999999").stalled_after(1)] {
        let server = Server::http(move |_| reply.clone());
        let error = client().send(get(&server, "/")).unwrap().json::<Json>().unwrap_err();
        assert_eq!(error.to_string(), format!("{}/: the answer is larger than 33554432 bytes", server.url()));
    }
}

#[test]
fn wrong_json_is_not_quoted() {
    for body in ["[\"secret\"]".to_owned(), "<html>secret".into(), "[".repeat(100_000)] {
        let server = Server::http(move |_| Reply::ok(body.clone()));
        let error = client().send(get(&server, "/")).unwrap().json::<Vec<Vec<Json>>>().unwrap_err();
        assert!(error.kind == ErrorKind::Malformed && !error.to_string().contains("secret"), "{error}");
    }
}
