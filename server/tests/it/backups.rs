//! `steady backup`, `export` and `import`, and databases of other versions.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::harness::*;

on_both_databases! {
    a_copy_made_during_uploads_is_of_one_moment,
    an_import_is_refused_whole,
    the_id_of_a_deleted_row_is_not_used_again_after_a_move,
}

fn run(folder: &Path, arguments: &[&str], database: &str) -> Finished {
    finish(steady(folder).args(arguments).args(["--database", database]))
}

#[track_caller]
pub fn succeed(folder: &Path, arguments: &[&str], database: &str) -> String {
    let done = run(folder, arguments, database);
    assert_eq!(done.code, 0, "{}", done.stderr);
    done.stdout
}

#[track_caller]
fn refuse(folder: &Path, arguments: &[&str], database: &str, words: &str) {
    let done = run(folder, arguments, database);
    assert!(done.code == 2 && done.stderr.contains(words), "{}: {}", done.code, done.stderr);
}

/// The location of a database with no tables yet.
pub fn unused_database(engine: Engine, folder: &Path, name: &str) -> String {
    match engine {
        Engine::Sqlite => folder.join(name).to_str().unwrap().into(),
        Engine::Postgres => new_database(engine),
    }
}

#[test]
#[ignore = "needs Postgres; run scripts/test"]
fn sqlite_to_postgres_and_back_gives_the_same_answers() {
    let first = Server::with_sample(Engine::Sqlite);
    let folder = first.folder.path();
    let answers = first.answers();
    let postgres = new_database(Engine::Postgres);
    let back = unused_database(Engine::Sqlite, folder, "back.db");
    let printed = [
        succeed(folder, &["export", "there"], &first.database),
        succeed(folder, &["import", "there"], &postgres),
        succeed(folder, &["export", "back"], &postgres),
        succeed(folder, &["import", "back"], &back),
    ];
    let rows = printed.each_ref().map(|line| line.split(' ').nth(1).unwrap());
    assert_eq!(rows, [rows[0]; 4]);
    for database in [postgres, back] {
        let server = Server::on(&database);
        assert_eq!(server.answers(), answers);
        server.assert_takes_more();
    }
}

fn a_copy_made_during_uploads_is_of_one_moment(engine: Engine) {
    let server = Server::start(engine);
    let folder = server.folder.path();
    let stop = AtomicBool::new(false);
    let sent = AtomicU32::new(0);
    let mut copies = vec![unused_database(engine, folder, "imported.db")];
    let sent_before = std::thread::scope(|threads| {
        threads.spawn(|| {
            for n in (1..2000).take_while(|_| !stop.load(Relaxed)) {
                server.report(&on_main(n), &format!("a t{n}:fail"));
                sent.store(n, Relaxed);
            }
        });
        wait_until("uploads are under way", || sent.load(Relaxed) >= 5);
        let sent_before = sent.load(Relaxed);
        succeed(folder, &["export", "export"], &server.database);
        match engine {
            Engine::Sqlite => {
                succeed(folder, &["backup", "backup.db"], &server.database);
                copies.push(unused_database(engine, folder, "backup.db"));
            }
            Engine::Postgres => refuse(folder, &["backup", "b"], &server.database, "steady export"),
        }
        stop.store(true, Relaxed);
        sent_before
    });
    succeed(folder, &["import", "export"], &copies[0]);
    for copy in copies.iter().map(|copy| Server::on(copy)) {
        let last = copy.items("commits").len() as u32;
        assert!(last >= sent_before);
        let failures =
            copy.lines(&format!("commits/{}/failures", sha(last)), &["test/name", "message"]);
        assert_eq!(failures, [format!("t{last} t{last} broke")]);
        // Rows of a later moment would be taken for this upload's.
        copy.report(&on_main(last + 1), "z");
        assert_eq!(
            copy.lines(&format!("commits/{}/results", sha(last + 1)), &["test/name"]),
            ["z"]
        );
    }
}

fn an_import_is_refused_whole(engine: Engine) {
    let server = Server::start(engine);
    server.report(&on_main(1), "a b:fail");
    let folder = server.folder.path();
    succeed(folder, &["export", "whole"], &server.database);
    refuse(folder, &["export", "whole"], &server.database, "exists already");
    server.report(&on_main(2), "a");
    refuse(folder, &["import", "whole"], &server.database, "not empty");
    assert_eq!(server.items("commits").len(), 2);

    let whole = std::fs::read(folder.join("whole")).unwrap();
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    let edited = |from: &[u8], to: &[u8]| {
        let mut records = zstd::decode_all(&whole[..]).unwrap();
        let at = records.windows(from.len()).position(|bytes| bytes == from).unwrap();
        records[at..at + to.len()].copy_from_slice(to);
        zstd::encode_all(&records[..], 1).unwrap()
    };
    let target = unused_database(engine, folder, "new.db");
    let attempt = |bytes: &[u8], words: &str| {
        std::fs::write(folder.join("bad"), bytes).unwrap();
        refuse(folder, &["import", "bad"], &target, words);
    };
    attempt(&whole[..whole.len() / 2], "cut off");
    attempt(&whole[..whole.len() - 1], "cut off");
    attempt(&edited(b"export 1\n", b"export 1\n\xff"), "newer Steady");
    for bytes in [
        flipped(whole.len() / 2),
        flipped(whole.len() - 1),
        whole.repeat(2),
        junit("a").into(),
        vec![],
    ] {
        attempt(&bytes, "not a whole export");
    }
    match engine {
        Engine::Sqlite => assert!(!Path::new(&target).exists()),
        Engine::Postgres => {
            let tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'";
            assert_eq!(psql(&target, &["-c", tables]), "");
        }
    }
    // This one fails after most rows are in, and they must not be in the way of the next.
    attempt(&edited(b"job_days", b"job;--"), "is not Steady's");
    succeed(folder, &["import", "whole"], &target);
    assert_eq!(Server::on(&target).runs(&sha(1), &["tests"]), ["2"]);
}

fn the_id_of_a_deleted_row_is_not_used_again_after_a_move(engine: Engine) {
    let server = Server::start(engine);
    server.report(&on_main(1), "a");
    assert_eq!(server.delete("", "").status, 204);
    let folder = server.folder.path();
    let target = unused_database(engine, folder, "new.db");
    succeed(folder, &["export", "export"], &server.database);
    succeed(folder, &["import", "export"], &target);
    let id = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = steady_store::Store::open(&target, steady_store::Durability::Durable).await?;
        store.project_or_create(&PROJECT.parse().unwrap(), &[]).await.map(|project| project.id.0)
    });
    assert_eq!(id.unwrap(), 2);
}

const NEWER: &str =
    "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                     VALUES (9999, 'from the future', TRUE, '', 0)";

fn assert_refused_as_newer(folder: &Path, database: &str) {
    for command in
        [&["serve", "--listen", "127.0.0.1:0"][..], &["export", "no"], &["import", "old"]]
    {
        refuse(folder, command, database, "newer Steady");
    }
    assert!(!folder.join("no").exists());
}

#[test]
fn a_newer_sqlite_database_is_refused_untouched() {
    let server = Server::start(Engine::Sqlite);
    server.report(&on_main(1), "a");
    let folder = server.folder.path();
    succeed(folder, &["export", "old"], &server.database);
    succeed(folder, &["backup", "newer.db"], &server.database);
    let script = "import sqlite3, sys\nsqlite3.connect('newer.db', isolation_level=None).execute(sys.argv[1])";
    let done = finish(
        std::process::Command::new("python3").current_dir(folder).args(["-c", script, NEWER]),
    );
    assert_eq!(done.code, 0, "{}", done.stderr);
    let before = std::fs::read(folder.join("newer.db")).unwrap();
    assert_refused_as_newer(folder, "newer.db");
    assert!(std::fs::read(folder.join("newer.db")).unwrap() == before);
}

#[test]
#[ignore = "needs Postgres; run scripts/test"]
fn a_newer_postgres_database_is_refused_untouched() {
    let mut server = Server::start(Engine::Postgres);
    server.report(&on_main(1), "a");
    server.process.kill();
    succeed(server.folder.path(), &["export", "old"], &server.database);
    psql(&server.database, &["-c", NEWER]);
    let before = crate::compatibility::pg_dump(&server.database);
    assert_refused_as_newer(server.folder.path(), &server.database);
    assert!(crate::compatibility::pg_dump(&server.database) == before);
}
