//! Advisory locks with OpenTofu's keys, and who holds them.
//!
//! A workspace's key is the id of its row, or the table's creation key while it has none. Whoever holds the creation
//! key keeps everybody from every workspace of the table, since the row that it makes has a key that nobody holds.

use std::time::Duration;

use terrane_state::LockInfo;

use super::connection::Argument::{Number, Text};
use super::connection::{Connection, Fault};
use super::tables::Tables;

/// Every attempt to lock, even one that fails, holds the creation key for a moment.
const ATTEMPTS: u32 = 8;
const PAUSE: Duration = Duration::from_millis(40);

const GRANTED: &str = "locktype = 'advisory' AND granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

/// A lock that this process holds or wants.
///
/// An advisory lock carries no data. So its session also holds a shared one whose two keys are the time and a random
/// number. That tells any role since when the state is locked, and lets us know a session of ours that we have lost.
pub struct Claim {
    pub id: String,
    description: String,
    since: i64,
    mark: i64,
    /// The key that is held, or was by a session that is lost.
    key: Option<i64>,
}

impl Claim {
    pub fn new(info: &LockInfo) -> Claim {
        let description = format!("terrane {} {}", info.operation, info.who);
        let (since, mark) = (jiff::Timestamp::now().as_second(), fastrand::i64(1..1 << 31));
        Claim { id: info.id.clone(), description, since, mark, key: None }
    }

    /// False if another holds it.
    pub fn take(&mut self, connection: &Connection, tables: &Tables, workspace: &str) -> Result<bool, Fault> {
        let sql = "SELECT pg_advisory_lock_shared($1::bit(32)::int, $2::int),
            set_config('application_name', coalesce(nullif(current_setting('application_name'), ''), $3), false)";
        connection.query(sql, &[Number(self.since), Number(self.mark), Text(&self.description)])?;
        let creation = tables.creation_key();
        // Whoever has taken the creation key since we had this row is creating another.
        let row = row_key(connection, tables, workspace)?.filter(|&id| self.key == Some(id));
        for attempt in 0..ATTEMPTS {
            if attempt > 0 {
                std::thread::sleep(PAUSE);
            }
            if !try_lock(connection, row.unwrap_or(creation))? {
                continue;
            }
            self.key = row.or(Some(creation));
            if row.is_some() || !self.narrow(connection, tables, workspace)? || self.key != Some(creation) {
                return Ok(true);
            }
            unlock(connection, creation)?;
        }
        Ok(false)
    }

    /// Trades the creation key for that of the row, if it is free. Gives whether there is a row.
    pub fn narrow(&mut self, connection: &Connection, tables: &Tables, workspace: &str) -> Result<bool, Fault> {
        let Some(id) = row_key(connection, tables, workspace)? else { return Ok(false) };
        if self.key == Some(tables.creation_key()) && try_lock(connection, id)? {
            self.key = Some(id);
            unlock(connection, tables.creation_key())?;
        }
        Ok(true)
    }

    /// The server may not have noticed that an earlier connection is gone, and keep its lock and its last statement.
    pub fn end_lost_sessions(&self, connection: &Connection) -> Result<(), Fault> {
        let sql = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE {GRANTED} AND objsubid = 2
            AND classid::bigint = $1 AND objid::bigint = $2 AND pid <> pg_backend_pid()"
        );
        for _ in 0..ATTEMPTS {
            if connection.query(&sql, &[Number(self.since), Number(self.mark)])?.is_empty() {
                return Ok(());
            }
            std::thread::sleep(PAUSE);
        }
        Err(Fault { code: None, may_pass: true, text: "an earlier session of this run has not ended yet".into() })
    }
}

fn row_key(connection: &Connection, tables: &Tables, workspace: &str) -> Result<Option<i64>, Fault> {
    let sql = format!("SELECT id::bigint FROM {} WHERE name = $1", tables.states_in_sql());
    tables.or_empty(connection.value(&sql, &[Text(workspace)]))
}

fn try_lock(connection: &Connection, key: i64) -> Result<bool, Fault> {
    Ok(connection.value("SELECT pg_try_advisory_lock($1)", &[Number(key)])? == Some(true))
}

fn unlock(connection: &Connection, key: i64) -> Result<(), Fault> {
    connection.query("SELECT pg_advisory_unlock($1)", &[Number(key)]).map(drop)
}

/// The other session that keeps us from a workspace. Its id is that of its server process.
pub fn holder(connection: &Connection, tables: &Tables, workspace: &str) -> Result<Option<LockInfo>, Fault> {
    let sql = format!(
        "WITH locks AS (SELECT pid, classid::bigint AS high, objid::bigint AS low, objsubid FROM pg_locks WHERE {GRANTED})
        SELECT pid::text, coalesce(usename::text, ''), coalesce(application_name, ''), host(client_addr),
            (SELECT max(high) FROM locks AS marks WHERE marks.pid = locks.pid AND marks.objsubid = 2),
            extract(epoch FROM backend_start)::bigint
        FROM locks LEFT JOIN pg_stat_activity USING (pid)
        WHERE objsubid = 1 AND (high << 32 | low) = $1 AND pid <> pg_backend_pid()"
    );
    let creation = tables.creation_key();
    for key in row_key(connection, tables, workspace)?.into_iter().chain([creation]) {
        let Some(row) = connection.query(&sql, &[Number(key)])?.pop() else { continue };
        let (id, role, application): (String, String, String) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
        let from = row.try_get::<_, Option<String>>(3)?.map(|host| format!(" from {host}")).unwrap_or_default();
        let (marked, started): (Option<i64>, Option<i64>) = (row.try_get(4)?, row.try_get(5)?);
        let session = format!("role {role}{from}");
        let (operation, who) = match application.strip_prefix("terrane ").and_then(|rest| rest.rsplit_once(' ')) {
            Some((operation, who)) => (operation, format!("{who} ({session})")),
            None if application.is_empty() => ("unknown", session),
            None => ("unknown", format!("{application} ({session})")),
        };
        let created = match marked.or(started).and_then(|second| jiff::Timestamp::from_second(second).ok()) {
            Some(time) => time.to_string(),
            None => "unknown: only that role and members of pg_read_all_stats see it".into(),
        };
        let scope = if key == creation { ", which covers the whole table while a workspace is created" } else { "" };
        let info = format!("PostgreSQL session {id} holds advisory lock {key}{scope}. It ends with that session.");
        return Ok(Some(LockInfo { id, operation: operation.into(), who, created, info, ..LockInfo::default() }));
    }
    Ok(None)
}
