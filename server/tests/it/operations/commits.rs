//! Commits as the database itself sees them.

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tokio::runtime::Runtime;

use crate::harness::*;

on_both_databases!(commits_are_synchronous, small_writes_share_a_commit_and_a_bad_one_fails_alone);

enum Database {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

struct Sql(Database, Runtime);

impl Sql {
    fn beside(server: &Server, engine: Engine) -> Self {
        let runtime = Runtime::new().unwrap();
        let file = server.folder.path().join(&server.database);
        let database = runtime.block_on(async {
            match engine {
                Engine::Sqlite => Database::Sqlite(
                    SqliteConnection::connect(file.to_str().unwrap()).await.unwrap(),
                ),
                Engine::Postgres => {
                    Database::Postgres(PgConnection::connect(&server.database).await.unwrap())
                }
            }
        });
        Self(database, runtime)
    }

    fn run(&mut self, statements: &str) {
        let statements = sqlx::raw_sql(AssertSqlSafe(statements));
        let outcome = match &mut self.0 {
            Database::Sqlite(db) => self.1.block_on(statements.execute(db)).map(drop),
            Database::Postgres(db) => self.1.block_on(statements.execute(db)).map(drop),
        };
        outcome.unwrap();
    }

    fn text(&mut self, query: &'static str) -> String {
        let found = match &mut self.0 {
            Database::Sqlite(db) => self.1.block_on(sqlx::query_scalar(query).fetch_one(db)),
            Database::Postgres(db) => self.1.block_on(sqlx::query_scalar(query).fetch_one(db)),
        };
        found.unwrap()
    }
}

/// A trigger runs in the server's own transaction, and so sees the setting that it commits under.
fn commits_are_synchronous(engine: Engine) {
    let mut server = Server::start(engine);
    let mut sql = Sql::beside(&server, engine);
    sql.run("CREATE TABLE seen (setting TEXT)");
    let (watch, synchronous) = match engine {
        Engine::Sqlite => (
            "CREATE TRIGGER watch AFTER INSERT ON sources
             BEGIN INSERT INTO seen SELECT synchronous FROM pragma_synchronous; END",
            "2",
        ),
        Engine::Postgres => (
            "ALTER ROLE CURRENT_USER IN DATABASE {name} SET synchronous_commit = off;
             CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
             CREATE TRIGGER watch AFTER INSERT ON sources EXECUTE FUNCTION watch()",
            "on",
        ),
    };
    sql.run(&watch.replace("{name}", server.database.rsplit('/').next().unwrap()));
    server.restart("");
    server.report(&format!("commit={A}"), "a");
    assert_eq!(sql.text("SELECT setting FROM seen"), synchronous);
}

fn small_writes_share_a_commit_and_a_bad_one_fails_alone(engine: Engine) {
    const WRITERS: u64 = 64;
    let server = Server::start(engine);
    let one = format!("{}1", &A[..39]);
    let twin = format!("{}2", &A[..39]);
    server.report(&format!("commit={twin}"), "a b");
    server.report(&format!("commit={one}&job=first"), "a b");
    let mut sql = Sql::beside(&server, engine);
    let revision = |sql: &mut Sql| -> u64 {
        sql.text("SELECT CAST(revision AS TEXT) FROM projects").parse().unwrap()
    };
    // They pile up behind the project's lock. Writer 7 sends `odd_commit`.
    let send_together = |sql: &mut Sql, round: &str, odd_commit: &str| -> Vec<u16> {
        sql.run("BEGIN; UPDATE projects SET name = name");
        std::thread::scope(|threads| {
            let send = |writer| {
                let commit = if writer == 7 { odd_commit } else { &one };
                let server = &server;
                let route = format!("reports?commit={commit}&job={round}{writer}");
                threads.spawn(move || server.post(&route, junit("a b:fail")).status)
            };
            let writers: Vec<_> = (0..WRITERS).map(send).collect();
            wait_for(&Some(WRITERS), || server.metric("steady_uploads"));
            sql.run("COMMIT");
            writers.into_iter().map(|writer| writer.join().unwrap()).collect()
        })
    };

    let before = revision(&mut sql);
    let mut expected = vec![201; WRITERS as usize];
    assert_eq!(send_together(&mut sql, "x", &one), expected);
    assert!(revision(&mut sql) - before < WRITERS, "each had a commit of its own");
    expected[7] = 400;
    assert_eq!(
        send_together(&mut sql, "y", &A[..7]),
        expected,
        "the abbreviation fits two commits"
    );

    let jobs =
        (0..WRITERS).flat_map(|n| [format!("x{n}"), format!("y{n}")]).filter(|job| job != "y7");
    let mut runs: Vec<_> =
        jobs.map(|job| format!("{job} failed 2")).chain(["first passed 2".into()]).collect();
    runs.sort();
    assert_eq!(server.runs(&one, &["job", "state", "tests"]), runs);
    assert_eq!(server.items(&format!("commits/{one}/failures?limit=1000")).len(), runs.len() - 1);
}
