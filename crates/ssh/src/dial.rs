//! Getting a session with the target: through the proxy and the bastion, again and again until the timeout.

use std::net::Shutdown;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use russh::client::{self, ChannelOpenHandle, Config, Handle, Handler, Msg};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, Disconnect, Preferred, cipher, kex};
use terrane_os::Context;
use terrane_provider::remote::{Connection, Failure, Login, Observer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::credentials::{Agent, Credentials};
use crate::host_key::HostKeys;
use crate::proxy;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A machine that is booting drops packets, and the system's own limit for that is minutes.
const TCP_LIMIT: Duration = Duration::from_secs(15);
/// A server may accept a connection and then say nothing. This leaves time to confirm the use of an agent's key.
const ATTEMPT_LIMIT: Duration = Duration::from_secs(90);
/// A session is given up after two minutes without an answer to these probes.
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
const UNANSWERED_PROBES: usize = 24;
const FAREWELL_LIMIT: Duration = Duration::from_secs(1);

pub struct Route<'a> {
    connection: &'a Connection,
    bastion: Option<Credentials<'a>>,
    target: Credentials<'a>,
    agent: Option<Agent>,
}

pub struct Session {
    target: Handle<Client>,
    bastion: Option<Handle<Client>>,
    pub forwards_agent: bool,
    _line: Line,
}

/// A second handle on a session's socket. Dropping it hangs up, which ends the session's tasks on the runtime.
struct Line(std::net::TcpStream);

impl Drop for Line {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Session {
    pub async fn channel(&self) -> Result<Channel<Msg>, Failure> {
        let opened = self.target.channel_open_session().await;
        opened.map_err(|error| Failure::new(format!("The server did not open a session: {error}.")))
    }

    pub async fn close(self) {
        for handle in [Some(self.target), self.bastion].into_iter().flatten() {
            // The work is done, so it does not matter whether the server hears this.
            if handle.disconnect(Disconnect::ByApplication, "", "").await.is_ok() {
                let _ = timeout(FAREWELL_LIMIT, handle).await;
            }
        }
    }
}

impl<'a> Route<'a> {
    pub async fn new(connection: &'a Connection, context: &Context) -> Result<Route<'a>, Failure> {
        Ok(Route {
            connection,
            target: Credentials::read(&connection.target)?,
            bastion: connection.bastion.as_ref().map(Credentials::read).transpose()?,
            agent: Agent::of(connection, context).await?,
        })
    }

    /// Every fault is worth another try: a new machine starts sshd before it has its final keys and its users.
    pub async fn connect(&self, observer: &dyn Observer) -> Result<Session, Failure> {
        let label = &self.target.login.label;
        let through = self.bastion.as_ref().map(|it| format!(" through {}", it.login.label)).unwrap_or_default();
        let unchecked = if self.target.host_keys.are_checked() { "" } else { " (any host key is accepted)" };
        observer.line(&format!("Connecting to {label}{through}{unchecked}..."));

        let deadline = Instant::now() + self.connection.timeout;
        let (mut pause, mut certificates, mut fault) = (FIRST_PAUSE, true, None);
        while Instant::now() < deadline {
            match timeout_at(deadline.min(Instant::now() + ATTEMPT_LIMIT), self.attempt(certificates)).await {
                Ok(Ok(session)) => {
                    observer.line("Connected.");
                    return Ok(session);
                }
                Ok(Err(error)) if fault.as_ref() != Some(&error) => {
                    observer.line(&format!("Still trying: {error}."));
                    fault = Some(error);
                }
                Ok(Err(_)) | Err(_) => {}
            }
            sleep_until(deadline.min(Instant::now() + pause)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            // A server that has a certificate shows it in place of the plain key that `host_key` may be.
            certificates = !certificates;
        }
        let fault = fault.unwrap_or_else(|| format!("{label}{through} did not answer"));
        Err(Failure::new(format!(
            "There was no connection within the timeout of {:?}: {fault}.",
            self.connection.timeout
        )))
    }

    async fn attempt(&self, certificates: bool) -> Result<Session, String> {
        let login = self.target.login;
        let at_target = |error| format!("{}: {error}", login.label);
        let forwarded = self.agent.as_ref().map(|agent| agent.socket.clone());
        let forwards_agent = forwarded.is_some();
        let Some(credentials) = &self.bastion else {
            let (stream, line) = self.reach(login).await.map_err(at_target)?;
            let target = self.enter(stream, &self.target, certificates, forwarded).await.map_err(at_target)?;
            return Ok(Session { target, bastion: None, forwards_agent, _line: line });
        };

        let at_bastion = |error| format!("the bastion {}: {error}", credentials.login.label);
        let (stream, line) = self.reach(credentials.login).await.map_err(at_bastion)?;
        let bastion = self.enter(stream, credentials, certificates, None).await.map_err(at_bastion)?;
        let tunnel = bastion.channel_open_direct_tcpip(&login.host, login.port.into(), "0.0.0.0", 0).await;
        let tunnel = tunnel.map_err(|error| at_target(format!("the bastion cannot reach it ({})", cause(&error))))?;
        let target =
            self.enter(tunnel.into_stream(), &self.target, certificates, forwarded).await.map_err(at_target)?;
        Ok(Session { target, bastion: Some(bastion), forwards_agent, _line: line })
    }

    async fn reach(&self, login: &Login) -> Result<(TcpStream, Line), String> {
        let Some(proxy) = &self.connection.proxy else { return tcp(&login.host, login.port).await };
        let (mut stream, line) = tcp(&proxy.host, proxy.port).await.map_err(|error| format!("its proxy: {error}"))?;
        proxy::tunnel(&mut stream, proxy, login).await?;
        Ok((stream, line))
    }

    async fn enter(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        credentials: &Credentials<'_>,
        certificates: bool,
        forwarded_agent: Option<PathBuf>,
    ) -> Result<Handle<Client>, String> {
        let host_keys = credentials.host_keys.clone();
        let config = Config {
            preferred: algorithms(&host_keys, certificates),
            keepalive_interval: Some(PROBE_INTERVAL),
            keepalive_max: UNANSWERED_PROBES,
            ..Config::default()
        };
        let client = Client { host: credentials.login.host.clone(), host_keys, forwarded_agent };
        let mut handle = client::connect_stream(Arc::new(config), stream, client).await.map_err(|Fault(text)| text)?;
        credentials.log_in(&mut handle, self.agent.as_ref()).await?;
        Ok(handle)
    }
}

async fn tcp(host: &str, port: u16) -> Result<(TcpStream, Line), String> {
    let connect = async {
        let stream = TcpStream::connect(&*terrane_net::look_up(host, port).await?).await?.into_std()?;
        // SCP waits for a one-byte answer at each step.
        stream.set_nodelay(true)?;
        std::io::Result::Ok((TcpStream::from_std(stream.try_clone()?)?, Line(stream)))
    };
    timeout(TCP_LIMIT, connect).await.map_err(|_| "it does not answer")?.map_err(|error| error.to_string())
}

/// The library's choice, and after it the sound algorithms that FIPS servers are limited to.
fn algorithms(host_keys: &HostKeys, certificates: bool) -> Preferred {
    let mut preferred = Preferred::default();
    preferred.kex.to_mut().extend([kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521]);
    preferred.cipher.to_mut().push(cipher::AES_128_GCM);
    host_keys.sort(preferred.key.to_mut());
    if certificates && host_keys.are_checked() {
        preferred.host_key_certificates = preferred.key.clone();
    }
    preferred
}

/// A server's own words may repeat the name of the host, which may be sensitive.
fn cause(error: &russh::Error) -> &'static str {
    match error {
        russh::Error::ChannelOpenFailure(russh::ChannelOpenFailure::AdministrativelyProhibited) => {
            "it allows no forwarding"
        }
        russh::Error::ChannelOpenFailure(_) => "its connection failed",
        _ => "it broke off",
    }
}

/// Answers what the server asks of us.
pub struct Client {
    host: String,
    host_keys: HostKeys,
    forwarded_agent: Option<PathBuf>,
}

#[derive(Debug)]
pub struct Fault(String);

impl From<russh::Error> for Fault {
    fn from(error: russh::Error) -> Fault {
        Fault(format!("the SSH handshake failed ({error})"))
    }
}

impl Handler for Client {
    type Error = Fault;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Fault> {
        self.host_keys.check(&self.host, shown).map(|()| true).map_err(Fault)
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Fault> {
        // Dropping the reply refuses the channel.
        if let Some(socket) = &self.forwarded_agent
            && let Ok(mut agent) = UnixStream::connect(socket).await
        {
            reply.accept().await;
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut agent).await });
        }
        Ok(())
    }
}
