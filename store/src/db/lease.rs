//! The lease, which one of the servers on a database holds at a time.
//!
//! It is a lock and not a row, so it passes on the moment its holder dies, depends on no two clocks
//! agreeing, and can be kept on a full disk.

use std::fs::{File, TryLockError};
use std::io;
use std::time::Duration;

use sqlx::{ConnectOptions, Connection, PgConnection};

use super::Pools;
use crate::{Error, Result, Store};

/// Postgres ends a candidate's session after this much silence, as from a frozen or cut-off server.
const EXPIRY: Duration = Duration::from_secs(10);
/// Less than `EXPIRY`, so that a holder gives up before another takes over.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Locks are keyed by a table's id, so that each schema of a database has its own. Every server
/// shares number 1, and the holder has number 2.
const JOIN: &str = "SELECT pg_advisory_lock_shared('projects'::regclass::oid::int, 1),
                    set_config('idle_session_timeout', $1, false)";
const RENEW: &str = "SELECT CASE WHEN $1 THEN true
                            ELSE pg_try_advisory_lock('projects'::regclass::oid::int, 2) END, COUNT(*)
                     FROM pg_locks l JOIN pg_database d ON d.oid = l.database
                     WHERE d.datname = current_database() AND l.locktype = 'advisory'
                     AND l.classid = 'projects'::regclass::oid AND l.objid = 1";

/// A server's claim on the lease. Dropping it gives the lease up.
pub struct LeaseHandle {
    lock: Lock,
    is_holder: bool,
}

enum Lock {
    Sqlite(File),
    Postgres(PgConnection),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeaseState {
    pub is_holder: bool,
    /// On a Postgres database, this one among them.
    pub servers: i64,
}

async fn patiently<T>(work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(TIMEOUT, work).await.map_err(io::Error::from)?
}

impl Store {
    pub async fn lease_handle(&self) -> Result<LeaseHandle> {
        let lock = match &self.pools {
            Pools::Sqlite { writer, .. } => {
                // Not the database itself: closing a second handle on it would undo SQLite's locks.
                let mut path = writer.connect_options().get_filename().as_os_str().to_owned();
                path.push("-lease");
                Lock::Sqlite(File::create(path).map_err(sqlx::Error::from)?)
            }
            Pools::Postgres(pool) => {
                let join = async {
                    let mut connection = pool.connect_options().connect().await?;
                    let expiry = EXPIRY.as_millis().to_string();
                    sqlx::query(JOIN).bind(expiry).execute(&mut connection).await?;
                    Ok(connection)
                };
                Lock::Postgres(patiently(join).await?)
            }
        };
        Ok(LeaseHandle { lock, is_holder: false })
    }

    /// Fails at once if Postgres is down, where the pool would first wait for it.
    pub async fn check_reachable(&self) -> Result<()> {
        const STARTING_OR_STOPPING: &str = "57P03";
        let Pools::Postgres(pool) = &self.pools else { return Ok(()) };
        match patiently(async { pool.connect_options().connect().await?.close().await }).await {
            // With no room for one more connection, the pool's own may still work.
            Err(sqlx::Error::Database(refusal))
                if refusal.code().is_some_and(|code| code != STARTING_OR_STOPPING) =>
            {
                Ok(())
            }
            outcome => Ok(outcome?),
        }
    }
}

impl LeaseHandle {
    /// Keeps the lease, or takes it if it is free. After an error, drop the candidate.
    pub async fn renew(&mut self) -> Result<LeaseState> {
        let (is_holder, servers) = match &mut self.lock {
            Lock::Sqlite(_) if self.is_holder => (true, 1),
            Lock::Sqlite(file) => match file.try_lock() {
                Ok(()) => (true, 1),
                Err(TryLockError::WouldBlock) => (false, 1),
                Err(TryLockError::Error(error)) => return Err(Error::Database(error.into())),
            },
            Lock::Postgres(connection) => {
                patiently(sqlx::query_as(RENEW).bind(self.is_holder).fetch_one(connection)).await?
            }
        };
        self.is_holder = is_holder;
        Ok(LeaseState { is_holder, servers })
    }
}
