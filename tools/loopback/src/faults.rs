//! A TCP proxy that spoils exchanges with the server behind it. It does not read them, so any protocol passes.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The connection ends before the server gets the request.
    DropRequest,
    /// The server acts on the request, and the connection ends in place of its answer.
    LoseAnswer,
    /// The status 503 for a request in plain HTTP. Any other is dropped.
    Unavailable,
}

pub struct FaultProxy {
    port: u16,
    plan: Arc<Mutex<Plan>>,
}

#[derive(Default)]
struct Plan {
    is_down: bool,
    is_stopped: bool,
    /// For each coming request.
    faults: VecDeque<Option<Fault>>,
    caused: usize,
    links: Vec<Weak<Link>>,
}

struct Link {
    client: TcpStream,
    server: TcpStream,
    /// The server spoke last, so what the client sends next begins a request.
    is_answered: AtomicBool,
    loses_answer: AtomicBool,
}

impl FaultProxy {
    /// In front of this port of 127.0.0.1.
    pub fn start(server_port: u16) -> FaultProxy {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = FaultProxy { port: listener.local_addr().unwrap().port(), plan: Arc::default() };
        let plan = proxy.plan.clone();
        thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !plan.lock().unwrap().is_stopped).flatten() {
                let plan = plan.clone();
                thread::spawn(move || serve(client, server_port, &plan));
            }
        });
        proxy
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Spoils one request in each way, and lets `gap` others pass before each.
    pub fn inject(&self, faults: &[Fault], gap: usize) {
        let spaced = faults.iter().flat_map(|&fault| std::iter::repeat_n(None, gap).chain([Some(fault)]));
        self.plan.lock().unwrap().faults = spaced.collect();
    }

    /// Ends every connection, and each new one at once.
    pub fn go_down(&self) {
        let plan = &mut *self.plan.lock().unwrap();
        plan.is_down = true;
        plan.links.drain(..).filter_map(|link| link.upgrade()).for_each(|link| link.cut());
    }

    /// Ends all trouble. Gives the number of requests that were spoiled since the last call.
    pub fn heal(&self) -> usize {
        let plan = &mut *self.plan.lock().unwrap();
        (plan.is_down, plan.faults) = Default::default();
        std::mem::take(&mut plan.caused)
    }
}

impl Drop for FaultProxy {
    fn drop(&mut self) {
        self.plan.lock().unwrap().is_stopped = true;
        self.go_down();
        // Wakes the thread that accepts.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

fn serve(client: TcpStream, server_port: u16, plan: &Mutex<Plan>) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port))?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let link = Arc::new(Link { client, server, is_answered: true.into(), loses_answer: false.into() });
    match &mut *plan.lock().unwrap() {
        Plan { is_down: true, .. } => return Ok(()),
        Plan { links, .. } => links.push(Arc::downgrade(&link)),
    }
    thread::scope(|scope| {
        scope.spawn(|| (link.pass_answers(), link.cut()));
        let passed = link.pass_requests(plan);
        link.cut();
        passed
    })
}

impl Link {
    fn cut(&self) {
        let _ = (self.client.shutdown(Shutdown::Both), self.server.shutdown(Shutdown::Both));
    }

    fn pass_requests(&self, plan: &Mutex<Plan>) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = (&self.client).read(&mut buffer)? {
            let (bytes, mut fault) = (&buffer[..length], None);
            if self.is_answered.swap(false, Ordering::SeqCst) {
                let plan = &mut *plan.lock().unwrap();
                fault = plan.faults.pop_front().flatten();
                plan.caused += usize::from(fault.is_some());
            }
            match fault {
                Some(Fault::Unavailable) if bytes.windows(11).any(|part| part == b" HTTP/1.1\r\n") => {
                    let reply = "HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
                    (&self.client).write_all(reply.as_bytes())?;
                    return io::copy(&mut &self.client, &mut io::sink()).map(drop);
                }
                Some(Fault::DropRequest | Fault::Unavailable) => break,
                Some(Fault::LoseAnswer) => self.loses_answer.store(true, Ordering::SeqCst),
                None => {}
            }
            (&self.server).write_all(bytes)?;
        }
        Ok(())
    }

    fn pass_answers(&self) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = (&self.server).read(&mut buffer)? {
            if self.loses_answer.load(Ordering::SeqCst) {
                break;
            }
            self.is_answered.store(true, Ordering::SeqCst);
            (&self.client).write_all(&buffer[..length])?;
        }
        Ok(())
    }
}
