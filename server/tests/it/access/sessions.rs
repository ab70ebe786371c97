//! Signing in, and what a session may do. `end2end/` signs in through a real Gitea.

use serde_json::json;

use super::fake_github::FakeGithub;
use super::*;

on_both_databases! {
    githubs_permissions_decide_on_every_server,
    requests_that_renew_a_session_at_once_all_stay_signed_in,
}

fn with_github(engine: Engine, github: &FakeGithub, settings: &str) -> Server {
    let forge = format!("forge = 'github'\nforge_url = '{}'", github.url());
    let config = format!(
        "[sign_in]\n{forge}\nclient_id = 'steady'\nclient_secret_env = 'HOOK_SECRET'\n{settings}\n\
         [projects.'{PROJECT}']\n{forge}\nrepository = 'corp/kernels'\nread = 'private'\n\
         [projects.'corp/kernels']\nforge = 'github'\nread = 'private'"
    );
    let server = Server::with_config(engine, &config);
    server.fill(PROJECT);
    server
}

fn permit(github: &FakeGithub, is_private: bool, permission: &str) {
    let repository =
        json!({"private": is_private, "permissions": {"pull": true, permission: true}});
    github.world().repositories.insert("corp/kernels".into(), repository);
}

/// The cookie of a sign-in that has begun, and the address that the forge sends the browser back to.
fn consent(url: &str) -> (String, String) {
    let begun = stepwise().get(format!("{url}/-/sign-in/forge?next=/{PROJECT}")).send().unwrap();
    let asked = stepwise().get(header(&begun, "location")).send().unwrap();
    (cookie(&begun), header(&asked, "location"))
}

fn sign_in_with_github(url: &str) -> String {
    let (begun, back) = consent(url);
    let done = stepwise().get(back).header("cookie", begun).send().unwrap();
    assert_eq!(header(&done, "location"), format!("/{PROJECT}"));
    cookie(&done)
}

fn note(url: &str) -> RequestBuilder {
    let url = format!("{url}/-/forms/{PROJECT}/failures/0000000000000001/note");
    stepwise().post(url).body("note=seen")
}

/// The statuses of reading the project, and of triaging in it.
fn abilities(url: &str, session: &str) -> [u16; 2] {
    [stepwise().get(format!("{url}/{PROJECT}")), from_own_page(note(url))]
        .map(|request| Reply::of(request.header("cookie", session)).status)
}

fn githubs_permissions_decide_on_every_server(engine: Engine) {
    let github = FakeGithub::start();
    let server = with_github(engine, &github, "recheck_seconds = 0");
    let session = sign_in_with_github(&server.process.url);
    let replica = server.reading("private");
    let now = || abilities(&replica.url, &session);
    assert_eq!(now(), [404, 403]);
    for (is_private, permission, expected) in [
        (false, "pull", [404, 403]),
        (true, "pull", [200, 403]),
        (true, "triage", [200, 303]),
        (false, "push", [200, 303]),
    ] {
        permit(&github, is_private, permission);
        assert_eq!(now(), expected, "{permission}");
    }
    // Its namesake on another forge is not this user's.
    let projects =
        Reply::of(client().get(server.url("/api/v1/projects")).header("cookie", &session));
    assert_eq!(lines(projects.json()["items"].as_array().unwrap(), &["name"]), [PROJECT]);
    let access_token = github.world().access_token.clone();
    assert!(!server.has_stored(&access_token));
    assert!(!server.has_stored(session.split_once('=').unwrap().1));

    for _ in 0..2 {
        github.world().access_token.clear();
        assert_eq!(now(), [200, 303]);
    }
    github.world().is_down = true;
    assert_eq!(now(), [503, 503]);
    github.world().is_down = false;
    assert_eq!(now(), [200, 303]);
    github.world().access_token.clear();
    github.world().refresh_token.clear();
    assert_eq!(now(), [401, 401]);
}

fn requests_that_renew_a_session_at_once_all_stay_signed_in(engine: Engine) {
    let github = FakeGithub::start();
    let server = with_github(engine, &github, "recheck_seconds = 0");
    permit(&github, true, "pull");
    let session = sign_in_with_github(&server.process.url);
    let replica = server.reading("private");
    let read = |url: &str| {
        Reply::of(stepwise().get(format!("{url}/{PROJECT}/pulls")).header("cookie", &session))
            .status
    };
    let urls = [&server.process.url, &replica.url].repeat(4);
    let start = std::sync::Barrier::new(urls.len());
    for _ in 0..3 {
        github.world().access_token.clear();
        std::thread::scope(|threads| {
            for url in &urls {
                threads.spawn(|| {
                    start.wait();
                    assert_eq!(read(url), 200);
                });
            }
        });
    }
    assert_eq!(read(&replica.url), 200);
}

#[test]
fn the_forge_is_not_asked_for_every_page_and_only_its_answer_to_this_browser_counts() {
    let github = FakeGithub::start();
    let server = with_github(Engine::Sqlite, &github, "trust_every_account = true");
    let url = &server.process.url;
    permit(&github, false, "pull");
    let (others, _) = consent(url);
    let (own, back) = consent(url);
    let finish = |back: &str, begun: &str| Reply::of(stepwise().get(back).header("cookie", begun));
    for (back, begun, advice) in [
        (back.clone(), "", "another browser"),
        (back.clone(), &others, "another browser"),
        (format!("{back}&error=access_denied"), &own, "GitHub refused the sign-in: access_denied"),
        (back.replace("code=c0de", "code=guess"), &own, "It is spent"),
    ] {
        let refused = finish(&back, begun);
        assert!(refused.status == 401 && refused.text.contains(advice), "{}", refused.text);
    }
    let session = sign_in_with_github(url);
    github.world().is_down = true;
    assert_eq!(abilities(url, &session), [200, 403]);
}

#[test]
fn only_steadys_own_pages_can_use_a_session() {
    let server = Server::start(Engine::Sqlite);
    server.fill(PROJECT);
    let url = &server.process.url;
    let session = cookie(&sign_in(url, TOKEN));
    for (name, value, expected) in [
        ("sec-fetch-site", "same-origin", 303),
        ("origin", url, 303),
        ("sec-fetch-site", "cross-site", 403),
        ("sec-fetch-site", "same-site", 403),
        ("origin", "http://127.0.0.1", 403),
        ("origin", "null", 403),
        ("accept", "*/*", 403),
    ] {
        let again = stepwise().post(server.url("/-/sign-in")).body(format!("token={TOKEN}"));
        for request in [note(url), again] {
            let status = Reply::of(request.header("cookie", &session).header(name, value)).status;
            assert_eq!(status, expected, "{name}: {value}");
        }
    }
    let page = stepwise().get(server.url("/")).header("cookie", &session).send().unwrap();
    assert_eq!(header(&page, "cache-control"), "no-store");
    let policy = header(&page, "content-security-policy");
    assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"), "{policy}");

    let out = || stepwise().post(server.url("/-/sign-out")).header("cookie", &session);
    assert_eq!((Reply::of(out()).status, abilities(url, &session)), (403, [200, 303]));
    assert_eq!(Reply::of(from_own_page(out())).status, 303);
    assert_eq!(abilities(url, &session), [200, 401]);
}

#[test]
fn signing_in_needs_a_token_that_reads_and_leads_only_to_own_pages() {
    let server = Server::start(Engine::Sqlite);
    for token in ["", "guess", &server.token("ci", PROJECT, "upload")] {
        assert_eq!(sign_in(&server.process.url, token).status(), 401);
    }
    for (next, expected) in [
        ("/a/b?q=c", "/a/b?q=c"),
        ("//example.org", "/"),
        ("/\\example.org", "/"),
        ("/\t/example.org", "/"),
        ("https://example.org", "/"),
    ] {
        let form =
            from_own_page(stepwise().post(server.url("/-/sign-in"))).query(&[("next", next)]);
        let done = form.body(format!("token={TOKEN}")).send().unwrap();
        assert_eq!(header(&done, "location"), expected);
    }
}

#[test]
fn cookies_and_the_way_back_follow_public_url() {
    let github = FakeGithub::start();
    let config = format!(
        "public_url = 'https://example.org/ci/'\n[sign_in]\nforge = 'github'\nforge_url = '{}'\n\
         client_id = 'steady'\nclient_secret_env = 'HOOK_SECRET'",
        github.url()
    );
    let server = Server::with_config(Engine::Sqlite, &config);
    let form = stepwise().post(server.url("/-/sign-in")).header("origin", "https://example.org");
    let set = header(&form.body(format!("token={TOKEN}")).send().unwrap(), "set-cookie");
    assert!(set.ends_with("; HttpOnly; SameSite=Lax; Secure; Path=/ci; Max-Age=604800"), "{set}");
    assert!(
        consent(&server.process.url).1.starts_with("https://example.org/ci/-/sign-in/callback?")
    );
}

#[test]
fn a_temporary_server_lets_its_own_user_triage() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("report.xml"), junit("a:fail")).unwrap();
    let view = |more: &[&str]| {
        let arguments = ["view", "report.xml", "--listen", "127.0.0.1:0"];
        let process = Process::start(steady(folder.path()).args(arguments).args(more));
        (process.url.split("/local/").next().unwrap().to_owned(), process)
    };
    let form = |url: &str| {
        let url = format!("{url}/-/forms/local/reports/failures/0000000000000001/note");
        stepwise().post(url).body("note=seen")
    };
    let (own, _first) = view(&[]);
    let (shared, _second) = view(&["--read", "public"]);
    let requests = [
        from_own_page(form(&own)),
        form(&own).header("sec-fetch-site", "cross-site"),
        from_own_page(form(&own)).header("host", "example.org"),
        from_own_page(stepwise().post(format!("{own}/api/v1/projects/local/reports/quarantine"))),
        from_own_page(form(&shared)),
    ];
    assert_eq!(requests.map(|request| Reply::of(request).status), [303, 403, 401, 401, 401]);
}
