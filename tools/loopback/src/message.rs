//! Requests and replies, and their form on the wire.

use std::io::{self, BufRead, Read, Write};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    /// As sent, without the query.
    pub path: String,
    /// As sent, without the `?`.
    pub query: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// How many requests for this path came before.
    pub repeat: usize,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub(crate) delivery: Delivery,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Delivery {
    Whole,
    /// After the headers and so many bytes of the body, or before the headers.
    Drop(Option<usize>),
    Stall(Option<usize>),
    Endless,
    Tunnel(u16),
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// A decoded parameter of the query.
    pub fn parameter(&self, name: &str) -> Option<String> {
        decoded(self.query.as_bytes(), name)
    }

    /// A decoded field of a posted form.
    pub fn field(&self, name: &str) -> Option<String> {
        decoded(&self.body, name)
    }

    pub(crate) fn read(stream: &mut io::BufReader<impl Read + Write>) -> io::Result<Request> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if stream.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let target = parsed.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let headers = parsed.headers.iter();
        let mut request = Request {
            method: parsed.method.unwrap_or_default().into(),
            path: path.into(),
            query: query.into(),
            headers: headers.map(|it| (it.name.to_lowercase(), String::from_utf8_lossy(it.value).into())).collect(),
            ..Request::default()
        };
        if request.header("expect").is_some() {
            stream.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        if request.header("transfer-encoding") == Some("chunked") {
            loop {
                let size = u64::from_str_radix(line(stream)?.trim(), 16).map_err(io::Error::other)?;
                stream.take(size).read_to_end(&mut request.body)?;
                line(stream)?;
                if size == 0 {
                    break;
                }
            }
        } else if let Some(size) = request.header("content-length") {
            stream.take(size.parse().map_err(io::Error::other)?).read_to_end(&mut request.body)?;
        }
        Ok(request)
    }
}

fn line(stream: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    stream.read_line(&mut line).map(|_| line)
}

fn decoded(pairs: &[u8], name: &str) -> Option<String> {
    url::form_urlencoded::parse(pairs).find(|(other, _)| other == name).map(|(_, value)| value.into())
}

impl Reply {
    pub fn status(status: u16) -> Reply {
        Reply { status, headers: Vec::new(), body: Vec::new(), delivery: Delivery::Whole }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Reply {
        Reply::status(200).body(body)
    }

    pub fn json(value: serde_json::Value) -> Reply {
        Reply::ok(value.to_string()).header("Content-Type", "application/json")
    }

    pub fn redirect(location: impl Into<String>) -> Reply {
        Reply::status(302).header("Location", location)
    }

    /// Closes the connection without a word.
    pub fn hang_up() -> Reply {
        Reply { delivery: Delivery::Drop(None), ..Reply::status(200) }
    }

    /// Says nothing until the client goes away.
    pub fn silence() -> Reply {
        Reply { delivery: Delivery::Stall(None), ..Reply::status(200) }
    }

    /// A proxy's answer to `CONNECT`: joins the client to another server, whatever host it asked for.
    pub fn tunnel(to: &crate::Server) -> Reply {
        Reply { delivery: Delivery::Tunnel(to.port()), ..Reply::status(200) }
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Reply {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Reply {
        Reply { body: body.into(), ..self }
    }

    pub fn with_status(self, status: u16) -> Reply {
        Reply { status, ..self }
    }

    /// Announces the whole body, and closes the connection after this much of it.
    pub fn dropped_after(self, bytes: usize) -> Reply {
        Reply { delivery: Delivery::Drop(Some(bytes)), ..self }
    }

    pub fn stalled_after(self, bytes: usize) -> Reply {
        Reply { delivery: Delivery::Stall(Some(bytes)), ..self }
    }

    /// Repeats the body until the client goes away.
    pub fn endless(self) -> Reply {
        Reply { delivery: Delivery::Endless, ..self }
    }

    pub(crate) fn write(&self, request: &Request, stream: &mut impl Write) -> io::Result<()> {
        let length = match self.delivery {
            Delivery::Drop(None) | Delivery::Stall(None) => return Ok(()),
            _ if request.method == "HEAD" => 0,
            Delivery::Drop(Some(bytes)) | Delivery::Stall(Some(bytes)) => bytes.min(self.body.len()),
            _ => self.body.len(),
        };
        let mut head = format!("HTTP/1.1 {} Status\r\n", self.status);
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        let has_length = self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-length"));
        if !has_length && !matches!(self.delivery, Delivery::Endless | Delivery::Tunnel(_)) {
            head += &format!("Content-Length: {}\r\n", self.body.len());
        }
        stream.write_all(format!("{head}\r\n").as_bytes())?;
        stream.write_all(&self.body[..length])?;
        if self.delivery == Delivery::Endless {
            loop {
                stream.write_all(&self.body)?;
            }
        }
        stream.flush()
    }
}
