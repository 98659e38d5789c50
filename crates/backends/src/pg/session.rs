//! A session that outlives its connections. Each new one takes the lock again before it does anything else.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use terrane_net::Retry;
use terrane_state::StoreError;
use tokio_postgres::error::SqlState;

use super::Database;
use super::connection::{Connection, Fault};
use super::lock::Claim;

/// How long one outage is waited out, by all calls together. Before the first answer there is nothing to lose.
const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PATIENCE: Duration = Duration::from_secs(1);
const RETRY: Retry =
    Retry { retries: u32::MAX, first_wait: Duration::from_millis(50), longest_wait: Duration::from_secs(1) };

pub struct Session {
    database: Arc<Database>,
    workspace: String,
    connection: Option<Connection>,
    pub lock: Lock,
    /// How often a new connection has had to take the lock again.
    pub lapses: Arc<AtomicU32>,
    has_answered: bool,
    failing_since: Option<Instant>,
}

pub enum Lock {
    None,
    /// Being taken: an attempt whose answer was lost may have got it.
    Wanted(Claim),
    /// Held by the connection, if there is one.
    Held(Claim),
    /// Another took it while we had no connection.
    Lost,
}

impl Session {
    pub fn new(database: Arc<Database>, workspace: &str) -> Session {
        let (workspace, lapses) = (workspace.into(), Arc::default());
        Session {
            database,
            workspace,
            connection: None,
            lock: Lock::None,
            lapses,
            has_answered: false,
            failing_since: None,
        }
    }

    pub fn is_connected(&self) -> bool {
        self.connection.as_ref().is_some_and(|connection| !connection.is_closed())
    }

    pub fn disconnect(&mut self) {
        self.connection = None;
    }

    /// `work` must be safe to repeat.
    pub fn run<T>(&mut self, work: impl Fn(&Connection, &mut Lock) -> Result<T, Fault>) -> Result<T, StoreError> {
        let mut retried = 0;
        loop {
            let fault = match self.attempt(&work) {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            };
            let patience = if self.has_answered { PATIENCE } else { FIRST_PATIENCE };
            if !fault.may_pass || retried > 0 && self.failing_since.is_some_and(|since| since.elapsed() >= patience) {
                let text = format!("{}: {}", self.database.target.name, fault.text);
                return Err(match fault.code {
                    Some(SqlState::INSUFFICIENT_PRIVILEGE) => StoreError::Denied(text),
                    Some(SqlState::PROGRAM_LIMIT_EXCEEDED) => StoreError::TooLarge(text),
                    _ => StoreError::Failed(text),
                });
            }
            self.failing_since.get_or_insert_with(Instant::now);
            RETRY.pause(&mut retried, None);
        }
    }

    pub fn attempt<T>(&mut self, work: impl Fn(&Connection, &mut Lock) -> Result<T, Fault>) -> Result<T, Fault> {
        let connection = match self.connection.take().filter(|connection| !connection.is_closed()) {
            Some(connection) => connection,
            None => self.connect()?,
        };
        let result = work(&connection, &mut self.lock);
        if !result.as_ref().is_err_and(|fault| fault.may_pass) {
            (self.connection, self.has_answered, self.failing_since) = (Some(connection), true, None);
        }
        result
    }

    fn connect(&mut self) -> Result<Connection, Fault> {
        let connection = Connection::open(&self.database.target)?;
        if let Lock::Wanted(claim) | Lock::Held(claim) = &self.lock {
            claim.end_lost_sessions(&connection)?;
        }
        if let Lock::Held(claim) = &mut self.lock {
            self.lapses.fetch_add(1, Ordering::SeqCst);
            if !claim.take(&connection, &self.database.tables, &self.workspace)? {
                self.lock = Lock::Lost;
            }
        }
        Ok(connection)
    }
}

impl Lock {
    /// To be asked on the connection that will write.
    pub fn allows_writing(&self) -> Result<(), Fault> {
        match self {
            Lock::Lost => Err(Fault::lasting("the connection dropped, and another run took the lock meanwhile")),
            _ => Ok(()),
        }
    }
}
