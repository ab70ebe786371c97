//! `failures` and `failures/{id}`: one signature across tests, targets and commits as one item.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use steady_app::{Body, Content, Heading, Link, Mark, Panel, Section, Tab, Table, spans};
use steady_core::analysis::{FailedResult, IndexedRun, Subject};
use steady_core::model::enums::Cause;
use steady_core::model::ids::{JobId, TestId};
use steady_core::model::target::on_targets;
use steady_core::model::time::Time;
use steady_core::parse::junit::FailureText;
use steady_core::text::format::{count, number};
use steady_core::text::markdown::code;
use steady_core::text::shorten;

use super::failures::cause_name;
use super::flaky::{chart, per_day, target_tags};
use super::frame::{day, dotted, moment, suite_name};
use super::{PageResult, failures, triage};
use crate::answers::{Group, MAX_TEXTS_SEARCHED, Scope};
use crate::web::WebError;

const ROWS: usize = 30;
const LATEST_RUNS: usize = 10;

fn title(text: Option<&FailureText>) -> String {
    let headline = text.and_then(FailureText::headline);
    shorten(headline.as_deref().unwrap_or("Failures with no text"), 140)
}

/// A failure that passed on retry has no cause on record.
pub fn outcome(scope: &Scope, indexed: &IndexedRun, row: &FailedResult) -> (Mark, &'static str) {
    match scope.analysis.reason(indexed.run(), Subject::Test(row.test)) {
        Some(reason) if indexed.on_main() && reason.cause() == Cause::BrokenOnBase => {
            (reason.cause().into(), "Still failing")
        }
        Some(reason) => (reason.cause().into(), cause_name(reason.cause())),
        None if scope.mark_of_a_retry(&[indexed.run()]) == Mark::Infra => {
            (Mark::Infra, cause_name(Cause::Infra))
        }
        None => (Mark::Flaky, "Passed on retry"),
    }
}

/// The outcome of most of a group's failures, where each run's first speaks for its others.
fn usual_outcome(scope: &Scope, group: &Group<'_>) -> (Mark, &'static str) {
    let mut times = BTreeMap::<_, usize>::new();
    for of_one_run in group.by_run() {
        let (indexed, row) = of_one_run[0];
        *times.entry(outcome(scope, indexed, row)).or_default() += of_one_run.len();
    }
    times
        .into_iter()
        .min_by_key(|&(_, times)| Reverse(times))
        .map_or((Mark::Failed, ""), |(outcome, _)| outcome)
}

pub async fn list(scope: Scope) -> PageResult {
    let ((window, window_control), text) = (scope.judged_window(), scope.here.text("q"));
    let groups =
        scope.groups(&scope.jobs_on(scope.here.text("target")), window.start(), text).await?;
    let (page, links) = scope.paged(&groups, ROWS)?;
    let texts = scope.texts(Vec::from_iter(page.iter().map(|group| *group.latest().1))).await?;
    let (tests, notes) = (
        scope.tests(Vec::from_iter(page.iter().map(|group| group.latest().1.test))).await?,
        scope.notes().await?,
    );
    let rows = page.iter().map(|group| {
        let ((latest, row), members) = (group.latest(), group.tests().len());
        let who =
            if members == 1 { shorten(&tests[row.test].name, 80) } else { count(members, "test") };
        let note = notes.get(&group.signature.to_string()).and_then(|note| note.note.as_deref());
        let (mark, words) = usual_outcome(&scope, group);
        vec![
            Content::Name(
                Link::new(title(texts.get(&row.text)), scope.group_path(group.signature)),
                dotted([who, shorten(note.unwrap_or_default(), 80)]),
            ),
            Content::Status(mark, words.into()),
            target_tags(&scope, group.jobs()),
            Content::Figure(number(group.runs())),
            Content::Figure(number(group.commits())),
            Content::Trend {
                values: per_day(window, group.by_run().map(|run| run[0].0.run().at)),
                flaky: false,
            },
            Content::Figure(scope.ago(latest.run().at)),
        ]
    });
    let trend = format!("Last {} days", window.days);
    let table = Table::new(
        &["Latest message", "Mostly", "Targets", "Runs", "Commits", &trend, "Last seen"],
        rows,
    );
    let searched = match text {
        "" => String::new(),
        _ => format!(
            " The search reads the newest {} distinct texts, and one of every group.",
            number(MAX_TEXTS_SEARCHED)
        ),
    };
    let panel = Panel::new("", Body::Table(table))
        .when_empty(if text.is_empty() {
            "No test failed in this time."
        } else {
            "No failure's message, trace or output holds this text."
        })
        .footer(format!("{} of {}.{searched}", page.len(), count(groups.len(), "group")), links);
    let heading = Heading {
        title: "Failure groups".into(),
        below: spans![
            "Failures with the same message, once numbers, addresses and temporary paths are ignored."
        ],
        controls: vec![
            scope.text_filter("Search failure text", "q"),
            scope.target_menu(),
            window_control,
        ],
        ..Heading::default()
    };
    scope.page(Tab::Failures, heading, vec![Section::Full(panel)], Some("groups".into()))
}

pub async fn one(scope: Scope) -> PageResult {
    let id = scope.named_group()?;
    let groups = scope.groups(&scope.jobs_on(""), Time::default(), "").await?;
    let group = groups.iter().find(|group| group.signature == id);
    let group = group
        .ok_or_else(|| WebError::not_found("no failure of the last 30 days is in this group"))?;
    let ((latest, row), below) = (group.latest(), format!("/failures/{id}"));
    let texts = scope.texts([*row]).await?;
    let notes = scope.note_history(&id.to_string()).await?;
    let text = texts.get(&row.text);

    let mut members = BTreeMap::<TestId, Vec<JobId>>::new();
    group
        .failures
        .iter()
        .for_each(|(indexed, row)| members.entry(row.test).or_default().push(indexed.lane.job));
    let mut members = Vec::from_iter(members);
    members.sort_by_key(|(_, jobs)| Reverse(jobs.len()));
    let (page, links) = scope.paged(&members, ROWS)?;
    let tests = scope.tests(Vec::from_iter(page.iter().map(|&(test, _)| test))).await?;
    let rows = page.iter().map(|(test, jobs)| {
        let name = Content::Name(scope.test_link(&tests[*test]), suite_name(&tests[*test]).into());
        vec![name, target_tags(&scope, jobs.iter().copied()), Content::Figure(number(jobs.len()))]
    });
    let members_panel =
        Panel::new("Tests", Body::Table(Table::new(&["Test", "Targets", "Failures"], rows)))
            .note(number(members.len()))
            .footer("", links);

    let places = on_targets(group.jobs().into_iter().map(|job| &scope.jobs[job].target));
    let extent = format!(
        "{} in {}, on {}",
        count(members.len(), "test"),
        count(group.runs(), "run"),
        count(group.commits(), "commit")
    );
    let mut evidence =
        vec![format!("{extent}, from {} to {}", day(group.first_seen()), day(latest.run().at))];
    evidence.extend(
        Some(places.trim_start_matches(" on "))
            .filter(|places| !places.is_empty())
            .map(|places| format!("Targets: {}", code(places, 200))),
    );
    evidence.extend(page.iter().take(5).map(|(test, jobs)| {
        format!("{}: {}", code(&tests[*test].name, 120), count(jobs.len(), "failure"))
    }));
    let mut facts = vec![
        ("First seen", spans![moment(group.first_seen())]),
        ("Last seen", spans![moment(latest.run().at)]),
    ];
    facts.extend(triage::facts(&notes));

    let (mark, _) = outcome(&scope, latest, row);
    let example = failures::item(
        mark,
        text,
        spans![
            "On ",
            scope.commit_link(&latest.commit),
            on_targets([scope.target_of(latest.run())])
        ],
        64 << 10,
    );
    let runs: Vec<_> =
        group.failures.chunk_by(|a, b| a.0.run().id == b.0.run().id).map(|run| run[0]).collect();
    let indexes = Vec::from_iter(
        runs.iter().filter_map(|(indexed, _)| scope.analysis.index_of(indexed.run())),
    );
    let main = vec![
        Panel::new("Latest text", Body::Items(vec![example])),
        Panel::new("Runs per day", Body::Chart(chart(&scope, &indexes, scope.judged_window().0))),
        members_panel,
    ];
    let mut side =
        vec![Panel::new("About", Body::Facts(facts)), latest_runs(&scope, "Latest runs", &runs)];
    side.extend(triage::panels(&scope, &below, &notes));
    let heading = Heading {
        title: title(text),
        above: spans![Link::new("Failure groups", scope.path("/failures"))],
        below: spans![format!("{extent}{places}.")],
        controls: Vec::from_iter(triage::issue_button(
            &scope,
            &below,
            &title(text),
            &evidence,
            text,
        )),
        unseen: false,
    };
    scope.page(
        Tab::Failures,
        heading,
        vec![Section::MainAndSide(main, side)],
        Some("groups".into()),
    )
}

pub fn latest_runs(
    scope: &Scope,
    title: &str,
    newest_first: &[(&IndexedRun, &FailedResult)],
) -> Panel {
    let rows = newest_first.iter().take(LATEST_RUNS).map(|&(indexed, row)| {
        let (run, (mark, words)) = (indexed.run(), outcome(scope, indexed, row));
        let place = [
            scope.target_of(run).title(),
            run.pr.map(|pr| format!("#{pr}")).unwrap_or_default(),
            scope.ago(run.at),
        ];
        vec![
            Content::Name(scope.commit_link(&indexed.commit), dotted(place)),
            Content::Status(mark, words.into()),
        ]
    });
    Panel::new(title, Body::Table(Table::new(&["Commit", "Cause"], rows)))
        .when_empty("None in 30 days.")
}
