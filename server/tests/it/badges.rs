//! Badges.

use crate::harness::*;

/// The words of a badge, as an XML parser reads them.
fn title(svg: &str) -> String {
    let mut reader = quick_xml::Reader::from_str(svg);
    let mut elements = 0;
    loop {
        match reader.read_event().unwrap() {
            quick_xml::events::Event::Start(_) | quick_xml::events::Event::Empty(_) => {
                elements += 1
            }
            quick_xml::events::Event::Eof => break,
            _ => {}
        }
    }
    assert_eq!(elements, 10, "{svg}");
    let title = svg.split_once("<title>").unwrap().1.split_once("</title>").unwrap().0;
    quick_xml::escape::unescape(title).unwrap().into()
}

#[test]
fn badges_show_a_branch_and_a_target() {
    let server = Server::start(Engine::Sqlite);
    server.report(&format!("commit={A}&branch=main&device=gfx942"), "a:fail");
    server.report(&format!("commit={A}&branch=main&device=t4"), "a");
    server.report(&format!("commit={B}&branch=%3Cscript%3E%26x&device=t4"), "a");
    let id = server.lines("targets", &["id"]).remove(0);
    let badge = |query: &str| title(&server.fetch(&server.api(&format!("badge.svg?{query}"))).text);
    assert_eq!(badge(""), "main: blocked");
    assert_eq!(badge("branch=%3Cscript%3E%26x"), "<script>&x: ready");
    assert_eq!(badge("branch=nope"), "nope: unknown");
    assert_eq!(badge(&format!("target={id}")), "gfx942: failing");
    assert_eq!(badge("target=T4"), "t4: passing");
    assert_eq!(badge("target=t4&label=%22%3E%01%3C/text%3E"), "\"></text>: passing");
    assert_eq!(badge("target=h100"), "h100: unknown");
}

#[test]
fn badges_are_cached_briefly_and_only_by_those_who_may_read() {
    for (reading, without_token) in [("public", 200), ("private", 401)] {
        let folder = tempfile::tempdir().unwrap();
        let arguments = ["serve", "--listen", "127.0.0.1:0", "--read", reading];
        let server =
            Process::start(steady(folder.path()).args(arguments).env("STEADY_ADMIN_TOKEN", TOKEN));
        let url = |route: &str| format!("{}/api/v1/projects/{PROJECT}/{route}", server.url);
        let send = |cases: &str| {
            let request = client().post(url(&format!("reports?commit={A}&branch=main")));
            Reply::of(request.bearer_auth(TOKEN).body(junit(cases)));
        };
        let ask = |etag: &str| {
            client()
                .get(url("badge.svg"))
                .bearer_auth(TOKEN)
                .header("if-none-match", etag)
                .send()
                .unwrap()
        };
        send("a");
        assert_eq!(Reply::of(client().get(url("badge.svg"))).status, without_token);
        let headers = ask("\"other\"").headers().clone();
        assert_eq!(headers["content-type"], "image/svg+xml");
        assert_eq!(headers["cache-control"], format!("{reading}, max-age=60"));
        let etag = headers["etag"].to_str().unwrap();
        assert_eq!(ask(etag).status(), 304);
        send("b:fail");
        assert_eq!(ask(etag).status(), 200);
    }
}
