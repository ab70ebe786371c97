use super::*;

fn parse(xml: impl AsRef<[u8]>) -> Report {
    read(xml.as_ref(), Limits::default()).unwrap()
}

fn refusal(xml: &str) -> String {
    read(xml.as_bytes(), Limits { cases: 3, nesting: 5 }).unwrap_err().to_string()
}

/// Reads `cases` inside `<testsuite {suite}>`, and compares `suite::name verdict` lines.
#[track_caller]
fn check(suite: &str, cases: &str, expected: &[&str]) {
    let report = parse(format!("<testsuites><testsuite {suite}>{cases}</testsuite></testsuites>"));
    let lines = report.cases.iter().map(|c| format!("{}::{} {}", c.suite, c.name, c.verdict));
    assert_eq!(lines.collect::<Vec<_>>(), expected);
}

const PASS: &str = r#"<testcase classname="c" name="t"/>"#;
const FAIL: &str = r#"<testcase classname="c" name="t"><failure message="no"/></testcase>"#;
const GO: &str = r#"<properties><property name="go.version"/></properties>"#;
const SKIP: &str = r#"<testcase classname="c" name="t"><skipped/></testcase>"#;

#[test]
fn one_element() {
    for (children, verdict) in [
        ("", "passed"),
        ("<error/>", "failed"),
        ("<skipped/><failure/>", "failed"),
        ("<failure/><rerunFailure/>", "failed"),
        (r#"<skipped type="todo"/><failure/>"#, "xfailed"),
        (r#"<skipped type="todo"/>"#, "skipped"),
        (r#"<skipped message="TEST_CASE tagged with !mayfail"/><failure/>"#, "xfailed"),
        (r#"<skipped type="pytest.xfail"/>"#, "xfailed"),
        ("<flakyError/>", "flaky"),
        (r#"<properties><property name="fail"/></properties>"#, "passed"),
    ] {
        let case = format!(r#"<testcase name="t">{children}</testcase>"#);
        check(r#"name="s""#, &case, &[&format!("s::t {verdict}")]);
    }
    check("", r#"<testcase name="t" status="notrun"/>"#, &["::t skipped"]);
}

#[test]
fn identity() {
    let nested =
        r#"<testsuite name=""><testsuite name="b"><testcase name="t"/></testsuite></testsuite>"#;
    check(r#"name="a""#, nested, &["a / b::t passed"]);
    let node = r#"<testcase classname="test" name="t"/>"#;
    check(r#"name="describe""#, node, &["describe::t passed"]);
    check(r#"name="pytest""#, node, &["test::t passed"]);
    check(r#"name="a""#, "<error>boom</error>", &["a:: failed"]);
    let playwright = parse(
        r#"<testsuites id="" name=""><testsuite name="a.js" hostname="firefox">
        <testcase classname="a.js" name="t"><properties><property name="fail"/></properties></testcase>
        </testsuite></testsuites>"#,
    );
    let case = &playwright.cases[0];
    assert_eq!((&*case.suite, case.verdict), ("a.js [firefox]", Verdict::Xfailed));
}

#[test]
fn repeats_mean_what_the_producer_means() {
    for (suite, elements, verdict) in [
        ("", [FAIL, PASS, PASS], "failed"),
        ("", [&format!("{GO}{FAIL}"), PASS, SKIP], "flaky"),
        ("", [&format!("{GO}{FAIL}"), PASS, FAIL], "failed"),
        (r#"name="pytest" tests="1""#, [PASS, PASS, PASS], "flaky"),
        (r#"name="pytest" tests="1""#, [PASS, PASS, SKIP], "skipped"),
        (r#"name="pytest" tests="1""#, [PASS, FAIL, PASS], "failed"),
        (r#"name="pytest" tests="3""#, [PASS, PASS, PASS], "passed"),
    ] {
        check(suite, &elements.concat(), &[&format!("c::t {verdict}")]);
    }
}

#[test]
fn merged_pytest_suites_do_not_make_each_other_flaky() {
    let retried = r#"<testcase classname="c" name="r"/>"#.repeat(2);
    let two = format!(r#"{PASS}</testsuite><testsuite name="pytest" tests="2">{PASS}{retried}"#);
    check(r#"name="pytest" tests="1""#, &two, &["c::t passed", "c::r flaky"]);
}

#[test]
fn each_failed_try_keeps_its_text() {
    let report = parse(
        r#"<testsuite><testcase name="t" time="2"><system-out>before</system-out>
        <failure type="E" message="a &lt; b&#10;&#x1B;[31mred&#0;">x &amp; <![CDATA[<y>]]></failure>
        <error message="teardown"/>
        <rerunFailure message="again" time="1">
          <stackTrace>trace</stackTrace>
          <system-err>err</system-err>
        </rerunFailure></testcase></testsuite>"#,
    );
    let tries = &report.cases[0].failed_tries;
    let parts = |index: usize| {
        let FailedTry { text, seconds } = &tries[index];
        (&*text.kind, &*text.message, &*text.trace, &*text.output, *seconds)
    };
    assert_eq!(parts(0), ("E", "a < b\nred␀", "x & <y>\n\nteardown", "before", Some(2.0)));
    assert_eq!(parts(1), ("", "again", "trace", "err", Some(1.0)));
}

#[test]
fn odd_times_never_refuse_a_file() {
    for (time, seconds) in [
        ("0,026", Some(0.026)),
        ("2,503.1", Some(2503.1)),
        ("2.503,1", Some(2503.1)),
        (" 1e-3 ", Some(0.001)),
        ("-1", None),
        ("NaN", None),
        ("", None),
    ] {
        let report = parse(format!(r#"<testsuite><testcase time="{time}"/></testsuite>"#));
        assert_eq!(report.cases[0].seconds, seconds, "{time}");
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let xml = |encoding: &str| {
        format!(
            "<?xml version=\"1.0\" encoding=\"{encoding}\"?>\n<testsuite>\n<testcase name=\"größe\n2\">\n\
             <failure message=\"a\nb\">é\n  d</failure></testcase></testsuite>\n"
        )
    };
    let utf16 = |text: String, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
    };
    let clean = parse(xml("UTF-8"));
    assert_eq!(&*clean.cases[0].name, "größe 2");
    for saved in [
        format!("\u{feff}{}", xml("UTF-8")).into_bytes(),
        format!("\n\n{}", xml("UTF-8")).into_bytes(),
        xml("UTF-8").replace('\n', "\r\n").into_bytes(),
        xml("UTF-16").into_bytes(),
        xml("ISO-8859-1").chars().map(|c| c as u8).collect(),
        utf16(xml("UTF-16"), u16::to_le_bytes),
        utf16(xml("UTF-8"), u16::to_be_bytes),
    ] {
        assert_eq!(parse(saved), clean);
    }
    assert_eq!(&*parse(b"<testsuite><testcase name='a\xff'/></testsuite>").cases[0].name, "a�");
}

#[test]
fn a_test_that_ctest_could_not_start_is_a_fault() {
    let report = parse(
        r#"<testsuite><testcase name="t" status="notrun"><skipped message="Unable to find executable"/>
        </testcase><testcase name="u" status="notrun"><skipped message="SKIP_RETURN_CODE=77"/></testcase></testsuite>"#,
    );
    assert_eq!(report.faults, ["t: Unable to find executable"]);
    assert_eq!(report.counts().skipped, 2);
}

#[test]
fn a_failure_that_no_rule_gives_to_a_test_is_a_fault() {
    let report = parse(
        r#"<testsuites><error message="crash"/><testcase name="t" status="failed"/></testsuites>"#,
    );
    assert_eq!(
        report.faults,
        [
            "The report itself has an error: crash",
            "t: its status says that it failed, but it holds no failure"
        ]
    );
}

#[test]
fn refusals_give_the_place_and_the_cause() {
    for (xml, expected) in [
        (" \n", "line 2: the file is empty"),
        ("<testsuite>\n\n<testcase na", "line 3: the file is cut off: it ends inside <testsuite>"),
        ("<testsuite><testcase>", "line 1: the file is cut off: it ends inside <testcase>"),
        ("\n<coverage/>", "line 2: not a JUnit report: the root element is <coverage>"),
        ("{\"tests\": []}", "line 1: not a JUnit report: it does not start"),
        ("<testsuite></testcase>", "line 1: ill-formed XML"),
        ("<testsuite/>\n<testsuite/>", "line 2: ill-formed XML: another element follows"),
        (
            "<!DOCTYPE t [<!ENTITY a 'b'>]><testsuite>&a;</testsuite>",
            "line 1: ill-formed XML: unknown entity &a;",
        ),
        (&format!("<testsuite>{}", PASS.repeat(4)), "line 1: more than the limit of 3 cases"),
        (&"<testsuite>".repeat(6), "line 1: elements nest deeper than the limit of 5"),
    ] {
        assert!(refusal(xml).starts_with(expected), "{xml}: {}", refusal(xml));
    }
}

#[test]
fn a_file_cut_anywhere_is_refused_and_damage_never_panics() {
    let xml = format!(
        "<?xml version='1.0'?><!-- c --><testsuites><testsuite name='é'>{FAIL}{PASS}\
         <system-out><![CDATA[x]]>&amp;</system-out></testsuite></testsuites>"
    );
    for end in 0..xml.len() {
        assert!(read(&xml.as_bytes()[..end], Limits::default()).is_err(), "cut at {end}");
    }
    let mut random = fastrand::Rng::with_seed(7);
    let refused = (0..3000).filter(|_| {
        let mut damaged = xml.clone().into_bytes();
        damaged[random.usize(..xml.len())] = *random.choice(b"<>&/\"'\0\xff !").unwrap();
        read(&damaged[..], Limits::default()).is_err()
    });
    assert!((1..3000).contains(&refused.count()));
}

#[test]
fn an_attribute_can_say_that_a_test_did_not_run_or_passed_in_the_end() {
    for attribute in
        [r#"status="run" result="skipped""#, r#"status="Ignored""#, r#"status="NOT_RUN""#]
    {
        check("", &format!(r#"<testcase name="t" {attribute}/>"#), &["::t skipped"]);
    }
    let marked = r#"<testcase name="t" flaky="true"><failure message="no"/></testcase>"#;
    check(r#"failures="0""#, marked, &["::t flaky"]);
    check(r#"failures="1""#, marked, &["::t failed"]);
}

#[test]
fn a_failure_that_only_a_header_counts_fails_the_run() {
    let faults = |root: &str, suite: &str, case: &str| {
        parse(format!(
            "<testsuites {root}><testsuite name='s' {suite}>{case}</testsuite></testsuites>"
        ))
        .faults
    };
    assert_eq!(
        faults("errors='1'", "errors='1'", PASS),
        ["The suite “s” counts 1 failure, but no test in it failed"]
    );
    assert_eq!(
        faults("failures='2'", "", PASS),
        ["The report counts 2 failures, but no test in it failed"]
    );
    assert!(faults("failures='9'", "failures='9'", FAIL).is_empty());
}

#[test]
fn the_test_at_which_pytest_was_stopped_is_no_pass() {
    let report =
        parse(format!(r#"<testsuite name="pytest">{PASS}<testcase time="0"/></testsuite>"#));
    assert_eq!((report.cases.len(), report.is_interrupted), (1, true));
}

#[test]
fn names_that_differ_only_in_undecodable_bytes_are_two_tests() {
    let report = parse(b"<testsuite><testcase name='a\xfe'><failure/></testcase><testcase name='a\xff'/></testsuite>");
    let verdicts = Vec::from_iter(report.cases.iter().map(|case| case.verdict));
    assert_eq!(verdicts, [Verdict::Failed, Verdict::Passed]);
}

#[test]
fn a_refusal_names_the_tag_that_was_due() {
    assert_eq!(
        refusal("<testsuites><testsuite></testsuites>"),
        "line 1: ill-formed XML: </testsuites> where </testsuite> was due"
    );
}
