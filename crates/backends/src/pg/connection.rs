//! One session with the server, as blocking calls, and what its errors mean.

use std::error::Error as _;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_postgres::config::{Config, Host};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Row};

use super::target::Target;

/// For a server that is alive and does not answer. A dead one is noticed sooner.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(300);
/// A statement gets the time to send its arguments at this rate as well.
const SLOWEST_BYTES_PER_SECOND: usize = 16 << 10;

/// The server should drop the lock of a machine that has vanished, but not that of a quiet run, and should confirm no
/// write that a crash would undo. What the user set for the session stays.
const TUNING: &str = "SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
    ('tcp_keepalives_idle', '60'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '6'),
    ('idle_session_timeout', '0'), ('synchronous_commit', 'on')) AS tuning (name, wanted) USING (name)
    WHERE source <> 'client' AND (name <> 'synchronous_commit' OR setting = 'off')";

pub struct Connection {
    runtime: &'static Handle,
    client: Client,
    socket: JoinHandle<()>,
}

pub enum Argument<'a> {
    Text(&'a str),
    Bytes(&'a [u8]),
    Number(i64),
}

pub struct Fault {
    /// If the server answered.
    pub code: Option<SqlState>,
    /// Whether a new session may do better.
    pub may_pass: bool,
    pub text: String,
}

impl Connection {
    pub fn open(target: &Target) -> Result<Connection, Fault> {
        let runtime =
            terrane_os::runtime().map_err(|error| Fault::lasting(terrane_net::no_thread(error).to_string()))?;
        let mut config = with_addresses(runtime, &target.config)?;
        let mut opened = wait_for(runtime, target.connect_timeout, config.connect(target.tls.clone()));
        if let (Err(fault), Some(mode)) = (&opened, target.second_mode)
            && fault.is(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
        {
            let second = config.ssl_mode(mode).connect(target.tls.clone());
            opened = wait_for(runtime, target.connect_timeout, second).or(opened);
        }
        let (client, socket) = opened.map_err(|fault| match &target.password_note {
            Some(note) if !fault.may_pass => Fault { text: format!("{} ({note})", fault.text), ..fault },
            _ => fault,
        })?;
        // Its error reaches the client as a closed connection.
        let socket = runtime.spawn(async { _ = socket.await });
        let connection = Connection { runtime, client, socket };
        // Servers that only speak PostgreSQL's protocol may have no such settings.
        if let Err(fault @ Fault { may_pass: true, .. }) = connection.query(TUNING, &[]) {
            return Err(fault);
        }
        for (name, value) in &target.server_settings {
            connection.query("SELECT set_config($1, $2, false)", &[Argument::Text(name), Argument::Text(value)])?;
        }
        Ok(connection)
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub fn query(&self, sql: &str, arguments: &[Argument]) -> Result<Vec<Row>, Fault> {
        let typed = arguments.iter().map(|argument| match argument {
            Argument::Text(text) => (text as &(dyn ToSql + Sync), Type::TEXT),
            Argument::Bytes(bytes) => (bytes as _, Type::BYTEA),
            Argument::Number(number) => (number as _, Type::INT8),
        });
        wait_for(self.runtime, timeout_for(arguments), self.client.query_typed(sql, &typed.collect::<Vec<_>>()))
    }

    /// The first column of each row.
    pub fn column<T: for<'a> FromSql<'a>>(&self, sql: &str, arguments: &[Argument]) -> Result<Vec<T>, Fault> {
        self.query(sql, arguments)?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    /// The first column of the first row.
    pub fn value<T: for<'a> FromSql<'a>>(&self, sql: &str, arguments: &[Argument]) -> Result<Option<T>, Fault> {
        Ok(self.column(sql, arguments)?.into_iter().next())
    }

    /// Several statements, as one transaction.
    pub fn batch(&self, sql: &str) -> Result<(), Fault> {
        wait_for(self.runtime, STATEMENT_TIMEOUT, self.client.batch_execute(sql))
    }
}

/// Closes the socket even while an answer is awaited.
impl Drop for Connection {
    fn drop(&mut self) {
        self.socket.abort();
    }
}

fn timeout_for(arguments: &[Argument]) -> Duration {
    let sizes = arguments.iter().map(|argument| match argument {
        Argument::Text(text) => text.len(),
        Argument::Bytes(bytes) => bytes.len(),
        Argument::Number(_) => 0,
    });
    STATEMENT_TIMEOUT + Duration::from_secs((sizes.sum::<usize>() / SLOWEST_BYTES_PER_SECOND) as u64)
}

/// The client's own look-up panics when the system grants no more threads.
fn with_addresses(runtime: &Handle, given: &Config) -> Result<Config, Fault> {
    let mut config = given.clone();
    if let ([Host::Tcp(host)], []) = (given.get_hosts(), given.get_hostaddrs()) {
        let found = runtime.block_on(terrane_net::look_up(host, 0));
        let unknown =
            |error| Fault { code: None, may_pass: true, text: format!("{host} cannot be looked up: {error}") };
        for (number, address) in found.map_err(unknown)?.iter().enumerate() {
            config.hostaddr(address.ip());
            // Each address needs a name, for its certificate.
            if number > 0 {
                config.host(host);
            }
        }
    }
    Ok(config)
}

fn wait_for<T>(
    runtime: &Handle,
    timeout: Duration,
    step: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Fault> {
    match runtime.block_on(async { tokio::time::timeout(timeout, step).await }) {
        Ok(result) => Ok(result?),
        Err(_) => Err(Fault { code: None, may_pass: true, text: format!("timed out: no answer for {timeout:?}") }),
    }
}

impl Fault {
    pub fn lasting(text: impl Into<String>) -> Fault {
        Fault { code: None, may_pass: false, text: text.into() }
    }

    pub fn is(&self, code: &SqlState) -> bool {
        self.code.as_ref() == Some(code)
    }

    pub fn is_missing_table(&self) -> bool {
        self.is(&SqlState::UNDEFINED_TABLE) || self.is(&SqlState::INVALID_SCHEMA_NAME)
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Fault {
        if let Some(answer) = error.as_db_error() {
            let code = answer.code().code();
            // Connection trouble, a rollback, a restart, too many sessions, a busy table, or a primary that has just
            // become a standby. The detail is left out, since it may quote a row.
            let may_pass = code.starts_with("08")
                || matches!(code, "40001" | "40003" | "40P01" | "57P01" | "57P02" | "57P03" | "57P05")
                || matches!(code, "53300" | "55P03" | "25006");
            let text = format!("{} (SQLSTATE {code})", answer.message().trim_end_matches('.'));
            return Fault { code: Some(answer.code().clone()), may_pass, text };
        }
        let cause = error.source();
        let io = cause.and_then(|cause| cause.downcast_ref::<std::io::Error>());
        let is_tls = io.and_then(std::io::Error::get_ref).is_some_and(|inner| inner.is::<rustls::Error>());
        let mut text = cause.map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
        if text.contains("does not support TLS") {
            text += "; to connect without it, set sslmode=disable";
        } else if text.contains("UnknownIssuer") {
            text += "; to trust its authority, name that in sslrootcert";
        }
        Fault { code: None, may_pass: error.is_closed() || io.is_some() && !is_tls, text }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_state_gets_time_to_be_sent() {
        assert_eq!(timeout_for(&[Argument::Text("default"), Argument::Number(1)]).as_secs(), 300);
        assert_eq!(timeout_for(&[Argument::Bytes(&vec![0; 16 << 20])]).as_secs(), 1324);
    }
}
