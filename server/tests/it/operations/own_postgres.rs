//! A Postgres that one test may crash.

use std::fs::File;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::run;

/// No other test takes ports here, so the port is still free after a crash.
const ADDRESS: &str = "127.0.0.2";
const NOBODY: u32 = 65534;

pub struct OwnPostgres {
    folder: TempDir,
    port: u16,
}

impl OwnPostgres {
    pub fn create() -> Self {
        let port = TcpListener::bind((ADDRESS, 0)).unwrap().local_addr().unwrap().port();
        let postgres = Self { folder: tempfile::tempdir().unwrap(), port };
        // Postgres refuses to run as root.
        if File::open(postgres.folder.path()).unwrap().metadata().unwrap().uid() == 0 {
            chown(postgres.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let settings =
            ["-U", "steady", "--auth", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
        run(postgres.program("initdb").args(settings));
        postgres.start();
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://steady@{ADDRESS}:{}/postgres", self.port)
    }

    fn program(&self, name: &str) -> Command {
        let programs =
            std::env::var("STEADY_TEST_POSTGRES_PROGRAMS").expect("scripts/test sets it");
        let folder = self.folder.path();
        let mut command = Command::new(Path::new(&programs).join(name));
        let owner = folder.metadata().unwrap();
        command.current_dir(folder).uid(owner.uid()).gid(owner.gid()).args(["-D", "data"]);
        command
    }

    /// Left to these defaults, a crash would lose the commits of the last seconds.
    pub fn start(&self) {
        let options = format!(
            "-p {} -c listen_addresses={ADDRESS} -c unix_socket_directories= \
             -c synchronous_commit=off -c wal_writer_delay=10s",
            self.port
        );
        run(self.program("pg_ctl").args(["-l", "log", "-w", "start", "-o", &options]));
    }

    pub fn crash(&self) {
        run(self.program("pg_ctl").args(["-m", "immediate", "stop"]));
    }
}

impl Drop for OwnPostgres {
    fn drop(&mut self) {
        let _ = self.program("pg_ctl").args(["-m", "immediate", "stop"]).output();
    }
}
