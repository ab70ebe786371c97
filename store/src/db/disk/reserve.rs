//! Disk space that a server sets aside beside a SQLite file, since deleting rows takes room too.
//!
//! The space is held by a file with no name, so it needs no backup and goes with the process.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::db::Pools;
use crate::{Error, Result, Store};

const MAX_BYTES: u64 = 64 << 20;
/// A small disk gives up no more than one part in so many.
const MIN_DISK_PARTS: u64 = 4;
const PAGE_BYTES: u64 = 4096;
/// SQLite's own default.
const MAX_LOG_PAGES: u64 = 1000;

#[derive(Default)]
pub struct Reserve {
    folder: PathBuf,
    bytes: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    file: Option<File>,
    /// The size of the file, also while it is given up.
    last_bytes: u64,
    /// How many deletions are using the space.
    users: usize,
}

/// A store's standing with the reserve.
#[derive(Clone, Default)]
pub struct ReserveAccess {
    pub reserve: Arc<Reserve>,
    /// This store may write while the reserve is in use.
    pub is_granted: bool,
}

/// A store to delete with. If it was given the reserve, other writes are refused until it is dropped.
pub struct Room(Store);

impl Reserve {
    pub fn beside(database: &Path) -> Self {
        let folder =
            std::path::absolute(database).ok().and_then(|path| Some(path.parent()?.into()));
        let folder: PathBuf = folder.unwrap_or_default();
        let bytes = MAX_BYTES.min(fs4::total_space(&folder).unwrap_or(0) / MIN_DISK_PARTS);
        Self { folder, bytes, state: Mutex::default() }
    }

    /// How long the log may grow between checkpoints. Emptying it on a full disk takes as much
    /// room again, which the reserve must cover.
    pub fn log_pages(&self) -> u64 {
        match self.bytes / PAGE_BYTES / 4 {
            0 => MAX_LOG_PAGES,
            pages => pages.min(MAX_LOG_PAGES),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn free_bytes(&self) -> io::Result<u64> {
        fs4::available_space(&self.folder)
    }

    /// Takes back what it had. Beyond that it takes only half of what is free, so that writes go on.
    fn fill(&self, state: &mut State) -> io::Result<()> {
        let held = if state.file.is_some() { state.last_bytes } else { 0 };
        let free = self.free_bytes()?;
        let bytes = self.bytes.min(held + free).min(state.last_bytes.max(held + free / 2));
        if state.users > 0 || bytes <= held {
            return Ok(());
        }
        let file = match &mut state.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        fs4::FileExt::allocate(file, bytes)?;
        state.last_bytes = bytes;
        Ok(())
    }

    fn fill_or_warn(&self, state: &mut State) {
        if let Err(error) = self.fill(state) {
            tracing::warn!(%error, "cannot set disk space aside for deletions");
        }
    }
}

impl ReserveAccess {
    /// Refuses a write that would take the room of a deletion.
    pub fn check(&self) -> Result<()> {
        if !self.is_granted && self.reserve.state().users > 0 {
            Err(Error::DiskFull)
        } else {
            Ok(())
        }
    }
}

impl Store {
    /// Sets the reserve aside, or tops it up.
    pub fn keep_reserve(&self) {
        if let Pools::Sqlite { reserve: ReserveAccess { reserve, .. }, .. } = &self.pools {
            reserve.fill_or_warn(&mut reserve.state());
        }
    }

    /// Frees the reserve if the disk is too full for a deletion to be sure of room.
    pub async fn room_to_delete(&self) -> Result<Room> {
        let mut store = self.clone();
        let Pools::Sqlite { reserve: access, .. } = &mut store.pools else {
            return Ok(Room(store));
        };
        let reserve = &access.reserve;
        {
            let mut state = reserve.state();
            let has_room = reserve.free_bytes().is_ok_and(|free| free >= reserve.bytes / 2);
            access.is_granted = state.users > 0 || (!has_room && state.file.is_some());
            if access.is_granted {
                state.users += 1;
                state.file = None;
            }
        }
        let is_granted = access.is_granted;
        let room = Room(store);
        if is_granted {
            room.empty_log().await?;
        }
        Ok(room)
    }
}

impl From<Store> for Room {
    /// With no more room than any other write has.
    fn from(store: Store) -> Self {
        Self(store)
    }
}

impl Deref for Room {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.0
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        if let Pools::Sqlite { reserve: ReserveAccess { reserve, is_granted: true }, .. } =
            &self.pools
        {
            let mut state = reserve.state();
            state.users -= 1;
            reserve.fill_or_warn(&mut state);
        }
    }
}
