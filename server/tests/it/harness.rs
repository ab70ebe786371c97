//! Starts servers and speaks to them as a user would.

use std::fmt::Debug;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;

pub const TOKEN: &str = "test-token";
pub const FORGE_TOKEN: &str = "forge-token";
pub const HOOK_SECRET: &str = "example-secret";
pub const PROJECT: &str = "acme/kernels";
pub const A: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
pub const B: &str = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";

#[derive(Clone, Copy)]
pub enum Engine {
    Sqlite,
    Postgres,
}

/// Runs each of these functions of an `Engine` as two tests.
macro_rules! on_both_databases {
    ($($(#[$attribute:meta])* $name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            $(#[$attribute])*
            fn sqlite() {
                super::$name($crate::harness::Engine::Sqlite);
            }

            #[test]
            #[ignore = "needs Postgres; run scripts/test"]
            fn postgres() {
                super::$name($crate::harness::Engine::Postgres);
            }
        }
    )+};
}

/// The binary, in `folder`, with none of this machine's variables but its PATH.
pub fn steady(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_steady"));
    command
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .stdin(Stdio::null());
    command
}

pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn finish(command: &mut Command) -> Finished {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let stdout = String::from_utf8(stdout).unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    Finished { code: status.code().unwrap(), stdout, stderr }
}

pub fn client() -> Client {
    #[expect(deprecated, reason = "the provider that the binary uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(Duration::from_secs(120))
        .build()
        .unwrap()
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Like `wait_until`, but shows the difference if it gives up.
#[track_caller]
pub fn wait_for<Expected: Debug, Found: Debug + PartialEq<Expected>>(
    expected: &Expected,
    find: impl Fn() -> Found,
) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while find() != *expected && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(find(), *expected);
}

/// A running `steady`, killed when dropped.
pub struct Process {
    pub child: Child,
    /// The first address that it printed.
    pub url: String,
    pub printed: String,
    _stdout: BufReader<std::process::ChildStdout>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        let mut printed = String::new();
        while !printed.contains("http://") && stdout.read_line(&mut printed).unwrap() > 0 {}
        let url = printed
            .split_whitespace()
            .find(|word| word.starts_with("http://"))
            .unwrap_or_default()
            .into();
        let process = Self { child, url, printed, _stdout: stdout };
        assert!(!process.url.is_empty(), "it stopped after printing {:?}", process.printed);
        process
    }

    pub fn signal(&self, name: &str) {
        let done =
            finish(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]));
        assert_eq!(done.code, 0, "{}", done.stderr);
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Server {
    pub process: Process,
    pub folder: TempDir,
    pub database: String,
    pub client: Client,
    variables: Vec<(String, String)>,
}

pub struct Reply {
    pub status: u16,
    pub text: String,
}

impl Reply {
    pub fn of(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        Self { status: response.status().as_u16(), text: response.text().unwrap() }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, words: &str) {
        assert_eq!(self.status, status, "{}", self.text);
        assert!(self.json()["error"].as_str().unwrap().contains(words), "{}", self.text);
    }
}

pub fn psql(database: &str, arguments: &[&str]) -> String {
    let quiet = ["-qXAt", "--set", "ON_ERROR_STOP=1", database];
    let done = finish(Command::new("psql").args(quiet).args(arguments));
    assert_eq!(done.code, 0, "{}", done.stderr);
    done.stdout
}

pub fn new_database(engine: Engine) -> String {
    match engine {
        Engine::Sqlite => "steady.db".into(),
        Engine::Postgres => {
            let server = std::env::var("STEADY_TEST_POSTGRES")
                .expect("scripts/test sets STEADY_TEST_POSTGRES");
            let name = format!("test_{:x}", fastrand::u64(..));
            psql(&format!("{server}/postgres"), &["-c", &format!("CREATE DATABASE {name}")]);
            format!("{server}/{name}")
        }
    }
}

impl Server {
    pub fn start(engine: Engine) -> Self {
        Self::with_config(engine, "")
    }

    pub fn with_config(engine: Engine, config: &str) -> Self {
        Self::with_variables(engine, config, Vec::new())
    }

    pub fn with_variables(engine: Engine, config: &str, variables: Vec<(String, String)>) -> Self {
        Self::on_database(new_database(engine), config, variables)
    }

    pub fn on_database(database: String, config: &str, variables: Vec<(String, String)>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let process = Self::launch(folder.path(), &database, config, &variables);
        Self { process, folder, database, client: client(), variables }
    }

    fn launch(
        folder: &Path,
        database: &str,
        config: &str,
        variables: &[(String, String)],
    ) -> Process {
        std::fs::write(folder.join("steady.toml"), config).unwrap();

        let gitea_token = std::env::var("STEADY_TEST_GITEA_TOKEN").unwrap_or_default();
        let secrets = [
            ("STEADY_ADMIN_TOKEN", TOKEN),
            ("FORGE_TOKEN", FORGE_TOKEN),
            ("HOOK_SECRET", HOOK_SECRET),
            ("GITEA_TOKEN", &gitea_token),
        ];
        Process::start(
            steady(folder)
                .args(["serve", "--listen", "127.0.0.1:0", "--database", database])
                .envs(secrets)
                .envs(variables.iter().cloned()),
        )
    }

    /// Its database, as a process in another folder would name it.
    pub fn location(&self) -> String {
        let file = self.folder.path().join(&self.database);
        if file.exists() { file.to_str().unwrap().into() } else { self.database.clone() }
    }

    /// Another server on the same database.
    pub fn replica(&self, config: &str) -> Self {
        Self::on_database(self.location(), config, Vec::new())
    }

    /// Kills the server, and starts another on the same database.
    pub fn restart(&mut self, config: &str) {
        self.process.kill();
        self.process = Self::launch(self.folder.path(), &self.database, config, &self.variables);
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.process.url)
    }

    pub fn api(&self, route: &str) -> String {
        self.url(&format!("/api/v1/projects/{PROJECT}/{route}"))
    }

    pub fn fetch(&self, url: &str) -> Reply {
        Reply::of(self.client.get(url))
    }

    pub fn post(&self, route: &str, body: impl Into<Vec<u8>>) -> Reply {
        Reply::of(self.client.post(self.api(route)).bearer_auth(TOKEN).body(body.into()))
    }

    /// Sends a report made from `cases` (see `junit`), which must be accepted.
    #[track_caller]
    pub fn report(&self, query: &str, cases: &str) -> Reply {
        accepted(self.post(&format!("reports?{query}"), junit(cases)))
    }

    #[track_caller]
    pub fn checks(&self, query: &str, checks: Value) -> Reply {
        accepted(self.post(&format!("checks?{query}"), checks.to_string()))
    }

    /// The answer once it reflects all that was accepted.
    #[track_caller]
    pub fn get(&self, route: &str) -> Value {
        wait_until("nothing is pending", || {
            self.fetch(&self.url("/api/v1/status")).json()["pending"] == 0
        });
        accepted(self.fetch(&self.api(route))).json()
    }

    /// Every item of a list, over all its pages.
    #[track_caller]
    pub fn items(&self, route: &str) -> Vec<Value> {
        let mut page = self.get(route);
        let mut items = Vec::new();
        loop {
            items.extend(page["items"].as_array().unwrap().iter().cloned());
            let Some(next) = page["next"].as_str() else { return items };
            page = accepted(self.fetch(next)).json();
        }
    }

    /// One line per item of a list, holding the fields at these JSON pointers.
    #[track_caller]
    pub fn lines(&self, route: &str, fields: &[&str]) -> Vec<String> {
        lines(&self.items(route), fields)
    }

    /// One line per run of a commit, sorted.
    #[track_caller]
    pub fn runs(&self, sha: &str, fields: &[&str]) -> Vec<String> {
        let mut runs =
            lines(self.get(&format!("commits/{sha}"))["runs"].as_array().unwrap(), fields);
        runs.sort();
        runs
    }

    #[track_caller]
    pub fn readiness(&self, sha: &str) -> String {
        self.get(&format!("commits/{sha}"))["readiness"].as_str().unwrap().into()
    }

    /// A pull's readiness and its reason.
    #[track_caller]
    pub fn verdict(&self, pull: u32) -> String {
        lines(&[self.get(&format!("pulls/{pull}"))], &["readiness", "reason"]).remove(0)
    }

    /// The HTML of a page below the project's.
    #[track_caller]
    pub fn page(&self, below: &str) -> String {
        accepted(self.fetch(&self.url(&format!("/{PROJECT}{below}")))).text
    }
}

#[track_caller]
fn accepted(reply: Reply) -> Reply {
    assert!(matches!(reply.status, 200 | 201), "{}: {}", reply.status, reply.text);
    reply
}

pub fn lines(items: &[Value], fields: &[&str]) -> Vec<String> {
    let field = |item: &Value, pointer: &str| match item.pointer(&format!("/{pointer}")) {
        Some(Value::String(text)) => text.clone(),
        None | Some(Value::Null) => "-".into(),
        Some(other) => other.to_string(),
    };
    items
        .iter()
        .map(|item| fields.iter().map(|pointer| field(item, pointer)).collect::<Vec<_>>().join(" "))
        .collect()
}

pub fn sha(number: u32) -> String {
    format!("{number:07x}{}", "0".repeat(33))
}

fn hours_into_2026(hours: u32, minutes: u32) -> String {
    let time =
        chrono::DateTime::from_timestamp(1_767_225_600 + i64::from(hours * 3600 + minutes * 60), 0);
    time.unwrap().format("%FT%TZ").to_string()
}

/// The parameters of a run on main's nth commit, n hours into 2026.
pub fn on_main(n: u32) -> String {
    format!(
        "commit={}&parent={}&branch=main&started_at={}",
        sha(n),
        sha(n - 1),
        hours_into_2026(n, 0)
    )
}

/// Those of a run on a pull, soon after its base.
pub fn on_pull(number: u32, base: u32) -> String {
    format!(
        "commit={}&pr={number}&base={}&started_at={}",
        sha(0xf000 + number),
        sha(base),
        hours_into_2026(base, 10)
    )
}

/// A report from words such as `a b:fail c:flaky d:skip`.
pub fn junit(cases: &str) -> String {
    let case = |word: &str| {
        let (name, outcome) = word.split_once(':').unwrap_or((word, ""));
        let inside = match outcome {
            "" => String::new(),
            "fail" => format!(
                r#"<failure message="{name} broke">trace of {name}</failure><system-out>output</system-out>"#
            ),
            "flaky" => format!(r#"<flakyFailure message="{name} broke"/>"#),
            "skip" => "<skipped/>".into(),
            other => panic!("no such outcome: {other}"),
        };
        format!(r#"<testcase classname="ops" name="{name}" time="0.25">{inside}</testcase>"#)
    };
    format!(
        "<testsuite>\n{}\n</testsuite>\n",
        cases.split_whitespace().map(case).collect::<Vec<_>>().join("\n")
    )
}

/// The words of a page, without its markup.
pub fn visible_text(html: &str) -> String {
    let pieces = html.split('<').filter_map(|piece| piece.split_once('>').map(|(_, text)| text));
    pieces.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}
