//! SQLite on a disk that is really full: a small tmpfs, mounted for the server alone.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use crate::harness::*;
use crate::retention::on_day;

const CONFIG: &str = "retention = { days = 30 }";

fn on_a_small_disk() -> Server {
    let mut server = Server::with_config(Engine::Sqlite, CONFIG);
    let script = "mkdir disk && mount -t tmpfs -o size=6m tmpfs disk && \
                  exec \"$0\" serve --listen 127.0.0.1:0 --database disk/steady.db";
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_steady")]);
    command.current_dir(&server.folder).env("STEADY_ADMIN_TOKEN", TOKEN);
    server.process = Process::start(&mut command);
    server
}

/// A report of names that are new and do not compress.
fn bulky(day: u32) -> String {
    let mut random = fastrand::Rng::with_seed(day.into());
    junit(&Vec::from_iter((0..1500).map(|_| format!("r{:x}", random.u128(..)))).join(" "))
}

fn send(server: &Server, day: u32) -> Reply {
    server.post(&format!("reports?{}", on_day(day)), bulky(day))
}

/// Takes every byte that is left, as another program would.
fn fill_up(server: &Server) {
    let disk = PathBuf::from(format!("/proc/{}/cwd/disk", server.process.child.id()));
    let file = std::fs::File::options().create(true).append(true).open(disk.join("other"));
    let mut file = file.unwrap();
    while file.write_all(&[1; 4096]).is_ok() {}
}

#[test]
#[ignore = "mounts a tmpfs; run scripts/test"]
fn deleting_and_retention_make_room() {
    let server = on_a_small_disk();
    let send_until_refused = |first| {
        let mut replies = (first..200).map(|day| (day, send(&server, day)));
        let (day, refusal) = replies.find(|(_, reply)| reply.status != 201).unwrap();
        refusal.assert_error(503, "disk is full");
        day
    };
    let refused_day = send_until_refused(1);
    assert!(refused_day > 40, "only {refused_day} days fit");
    fill_up(&server);
    let refused_day = send_until_refused(refused_day);

    let route = server.route_of_run(&sha(1), "name", "tests");
    assert_eq!(server.delete(&route, "").status, 204);
    assert_eq!(server.delete(&route, "").status, 404);

    fill_up(&server);
    assert_eq!(server.apply_retention()["runs_deleted"], refused_day - 33);
    for day in refused_day..refused_day + 3 {
        assert_eq!(send(&server, day).status, 201);
    }

    fill_up(&server);
    assert_eq!(server.delete("", "").status, 204);
    assert_eq!(send(&server, 1).status, 201);
}
