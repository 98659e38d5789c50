//! The table of states as OpenTofu makes it, and the journal's beside it.
//!
//! Only what is missing is created: `IF NOT EXISTS` needs the right to create even where there is nothing to do.

use sha2::{Digest, Sha256};
use tokio_postgres::error::SqlState;

use super::connection::Argument::Text;
use super::connection::{Connection, Fault};
use crate::{SettingError, Settings};

/// The server cuts longer names short.
const MAX_NAME_BYTES: usize = 63;
const JOURNAL_SUFFIX: &str = "_terrane_journal";
/// One for the whole database, because the ids that it gives are the keys of locks.
const SEQUENCE: &str = "global_states_id_seq";

pub struct Tables {
    pub schema: String,
    pub table: String,
    pub journal: String,
    index: String,
    skip_schema: bool,
    pub skip_tables: bool,
    skip_index: bool,
}

impl Tables {
    pub fn new(settings: &Settings) -> Result<Tables, SettingError> {
        let name = |argument, variable, default: &str| match settings.string(argument, &[variable]) {
            Some(name) if name.contains('\0') => Err(settings.error(argument, "A name cannot hold a zero byte.")),
            name => Ok(name.unwrap_or_else(|| default.into())),
        };
        let flag = |argument, variable| settings.bool(argument, &[variable]).map(Option::unwrap_or_default);
        let table = name("table_name", "PG_TABLE_NAME", "states")?;
        Ok(Tables {
            schema: name("schema_name", "PG_SCHEMA_NAME", "terraform_remote_state")?,
            journal: journal_name(&table),
            table,
            index: name("index_name", "PG_INDEX_NAME", "states_by_name")?,
            skip_schema: flag("skip_schema_creation", "PG_SKIP_SCHEMA_CREATION")?,
            skip_tables: flag("skip_table_creation", "PG_SKIP_TABLE_CREATION")?,
            skip_index: flag("skip_index_creation", "PG_SKIP_INDEX_CREATION")?,
        })
    }

    pub fn states_in_sql(&self) -> String {
        format!("{}.{}", quoted(&self.schema), quoted(&self.table))
    }

    pub fn journal_in_sql(&self) -> String {
        format!("{}.{}", quoted(&self.schema), quoted(&self.journal))
    }

    /// The key that stands for every workspace without a row: the FNV-1 hash of both names, negated.
    pub fn creation_key(&self) -> i64 {
        let bytes = self.schema.bytes().chain([0]).chain(self.table.bytes());
        -i64::from(bytes.fold(0x811c_9dc5_u32, |hash, byte| hash.wrapping_mul(0x0100_0193) ^ u32::from(byte)))
    }

    /// A table that is yet to be created is an empty one.
    pub fn or_empty<T: Default>(&self, result: Result<T, Fault>) -> Result<T, Fault> {
        result
            .or_else(|fault| if fault.is_missing_table() && !self.skip_tables { Ok(T::default()) } else { Err(fault) })
    }

    pub fn create_states(&self, connection: &Connection) -> Result<(), Fault> {
        let (schema, states) = (&self.schema, self.states_in_sql());
        if !self.skip_tables && !exists(connection, schema, &self.table)? {
            let sql = "SELECT 1 FROM pg_namespace WHERE nspname = $1::name";
            if !self.skip_schema && connection.query(sql, &[Text(schema)])?.is_empty() {
                create(connection, &format!("CREATE SCHEMA {}", quoted(schema)))?;
            }
            if !exists(connection, "public", SEQUENCE)? {
                create(connection, &format!("CREATE SEQUENCE public.{SEQUENCE} AS bigint"))?;
            }
            let id = format!("id bigint NOT NULL DEFAULT nextval('public.{SEQUENCE}') PRIMARY KEY");
            create(connection, &format!("CREATE TABLE {states} ({id}, name text UNIQUE, data text)"))?;
        }
        if !self.skip_index && !exists(connection, schema, &self.index)? {
            create(connection, &format!("CREATE UNIQUE INDEX {} ON {states} (name)", quoted(&self.index)))?;
        }
        Ok(())
    }

    /// Whoever may read or write all states gets the same for the journal, or would miss what a crashed run left.
    /// Under row security, a grant does not mean all states, so none is copied.
    pub fn create_journal(&self, connection: &Connection) -> Result<(), Fault> {
        let grants = "SELECT DISTINCT format('GRANT %s ON %s TO %s',
                CASE privilege_type WHEN 'SELECT' THEN 'SELECT' ELSE 'INSERT, DELETE' END, $2,
                CASE grantee WHEN 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid(grantee)) END)
            FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
            WHERE pg_class.oid = to_regclass($1) AND NOT relrowsecurity AND privilege_type IN ('SELECT', 'UPDATE')";
        let journal = self.journal_in_sql();
        let grants: Vec<String> = connection.column(grants, &[Text(&self.states_in_sql()), Text(&journal)])?;
        let columns = "workspace text, name text, data bytea NOT NULL, PRIMARY KEY (workspace, name)";
        create(connection, &format!("CREATE TABLE {journal} ({columns}); {}", grants.join("; ")))
    }
}

fn exists(connection: &Connection, schema: &str, name: &str) -> Result<bool, Fault> {
    let sql = "SELECT 1 FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE nspname = $1::name AND relname = $2::name";
    Ok(!connection.query(sql, &[Text(schema), Text(name)])?.is_empty())
}

/// Another run may be creating the same.
fn create(connection: &Connection, sql: &str) -> Result<(), Fault> {
    let races =
        [SqlState::DUPLICATE_SCHEMA, SqlState::DUPLICATE_TABLE, SqlState::DUPLICATE_OBJECT, SqlState::UNIQUE_VIOLATION];
    connection.batch(sql).or_else(|fault| if races.iter().any(|code| fault.is(code)) { Ok(()) } else { Err(fault) })
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Short enough that the server does not cut it down to the name of another table.
fn journal_name(table: &str) -> String {
    let room = MAX_NAME_BYTES - JOURNAL_SUFFIX.len();
    if table.len() <= room {
        return format!("{table}{JOURNAL_SUFFIX}");
    }
    let digest = Sha256::digest(&table[..table.floor_char_boundary(MAX_NAME_BYTES)]);
    let hash = hex::encode(&digest[..4]);
    format!("{}_{hash}{JOURNAL_SUFFIX}", &table[..table.floor_char_boundary(room - 1 - hash.len())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_tables_get_journals_of_their_own() {
        assert_eq!(journal_name("states"), "states_terrane_journal");
        let [first, second] = ["a", "b"].map(|end| journal_name(&format!("x{}{end}", "é".repeat(30))));
        assert!(first != second && first.len() <= MAX_NAME_BYTES && first.ends_with(JOURNAL_SUFFIX), "{first}");
    }
}
