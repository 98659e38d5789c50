//! An HTTP/1.1 server with a thread for each connection.

use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::NamedTempFile;

use crate::message::Delivery;
use crate::{Certificate, Reply, Request};

/// Stops listening when it is dropped.
pub struct Server {
    port: u16,
    ca_file: NamedTempFile,
    shared: Arc<Shared>,
}

struct Shared {
    handler: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    tls: Option<Arc<ServerConfig>>,
    log: Mutex<Vec<Request>>,
    stopped: AtomicBool,
}

impl Server {
    pub fn http(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Server {
        Server::start(&Certificate::issued().authority, None, handler)
    }

    pub fn https(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Server {
        Server::https_with(&Certificate::issued(), handler)
    }

    pub fn https_with(identity: &Certificate, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Server {
        Server::start(&identity.authority, Some(identity.server_config(false)), handler)
    }

    /// Lets in only clients that show a [`Certificate::issued`].
    pub fn mutual_tls(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Server {
        let identity = Certificate::issued();
        Server::start(&identity.authority, Some(identity.server_config(true)), handler)
    }

    fn start(
        authority: &str,
        tls: Option<Arc<ServerConfig>>,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Server {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let mut ca_file = NamedTempFile::new().unwrap();
        ca_file.write_all(authority.as_bytes()).unwrap();
        let shared = Arc::new(Shared { handler: Box::new(handler), tls, log: Mutex::default(), stopped: false.into() });
        let server = Server { port: listener.local_addr().unwrap().port(), ca_file, shared: shared.clone() };
        thread::spawn(move || {
            for socket in listener.incoming().take_while(|_| !shared.stopped.load(Ordering::SeqCst)).flatten() {
                let shared = shared.clone();
                thread::spawn(move || shared.accept(socket));
            }
        });
        server
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// `localhost:PORT`
    pub fn host(&self) -> String {
        format!("localhost:{}", self.port)
    }

    /// Without a slash at its end.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.shared.tls.is_some() { "https" } else { "http" }, self.host())
    }

    /// For `SSL_CERT_FILE`. That of one server is good for all that have an issued certificate.
    pub fn ca_file(&self) -> &Path {
        self.ca_file.path()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.log.lock().unwrap().clone()
    }

    pub fn paths(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.path).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

impl Shared {
    fn accept(&self, socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        match &self.tls {
            Some(config) => {
                self.serve(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), &socket), &socket)
            }
            None => self.serve(&socket, &socket),
        }
    }

    fn serve(&self, stream: impl Read + Write, socket: &TcpStream) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let mut request = Request::read(&mut stream)?;
            if self.stopped.load(Ordering::SeqCst) {
                return Ok(());
            }
            {
                let mut log = self.log.lock().unwrap();
                request.repeat = log.iter().filter(|earlier| earlier.path == request.path).count();
                log.push(request.clone());
            }
            let reply = (self.handler)(&request);
            reply.write(&request, stream.get_mut())?;
            match reply.delivery {
                Delivery::Whole if request.header("connection") != Some("close") => {}
                Delivery::Stall(_) => return io::copy(&mut stream, &mut io::sink()).map(drop),
                Delivery::Tunnel(port) => return join(socket, &TcpStream::connect((Ipv4Addr::LOCALHOST, port))?),
                _ => return Ok(()),
            }
        }
    }
}

fn join(a: &TcpStream, b: &TcpStream) -> io::Result<()> {
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Write)
    };
    thread::scope(|scope| {
        scope.spawn(|| pump(a, b));
        pump(b, a)
    })
}
