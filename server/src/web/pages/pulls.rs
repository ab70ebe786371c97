//! `pulls` and `pulls/{number}`

use std::cmp::Reverse;

use steady_app::{Body, Content, Control, Heading, Link, Panel, Section, Tab, Table, spans};
use steady_core::model::enums::{PullState, Readiness};
use steady_core::model::run::Run;
use steady_core::model::target_coverage::TargetCoverage;
use steady_core::text::format::{count, duration};
use steady_core::text::shorten;
use steady_core::verdict::readiness::Assessment;

use super::frame::{capitalised, dotted};
use super::{PageResult, commit};
use crate::answers::{PullRuns, Scope};

const ROWS: usize = 40;
/// So many of the newest pulls are ranked at once.
const MAX_PULLS: u32 = 500;
const PUSHES: usize = 10;

fn status(assessment: &Assessment) -> Content {
    Content::Status(assessment.readiness.into(), capitalised(assessment.readiness.as_str()))
}

fn title(found: &PullRuns) -> String {
    format!("{} #{}", shorten(found.title().unwrap_or("Pull"), 120), found.pull.number)
}

pub fn link(scope: &Scope, found: &PullRuns) -> Link {
    Link::new(title(found), scope.path(&format!("/pulls/{}", found.pull.number)))
}

/// Its author, and its state unless it is open.
fn about(found: &PullRuns) -> String {
    let state = if found.pull.state == PullState::Open { "" } else { found.pull.state.as_str() };
    dotted([found.pull.author.as_deref().unwrap_or_default(), state])
}

fn active_at(runs: &[Run]) -> Option<steady_core::model::time::Time> {
    runs.iter().map(|run| run.active_at).max()
}

/// How long a waiting pull has to go, or how long ago any other got its verdict.
fn wait(scope: &Scope, runs: &[Run], readiness: Readiness) -> String {
    match (readiness, scope.time_to_go(runs), runs.iter().map(Run::queued_at).min()) {
        (Readiness::Waiting, Some(seconds), _) => format!("about {} to go", duration(seconds)),
        (Readiness::Waiting, None, Some(since)) => {
            format!("for {}", duration(scope.now.seconds_since(since)))
        }
        _ => active_at(runs).map(|at| scope.ago(at)).unwrap_or_default(),
    }
}

pub fn table(scope: &Scope, pulls: &[(&PullRuns, Assessment)]) -> Table {
    let rows = pulls.iter().map(|(found, assessment)| {
        let wait = Content::Figure(wait(scope, &found.head.runs, assessment.readiness));
        vec![
            status(assessment),
            Content::Name(link(scope, found), about(found)),
            Content::Sentence(assessment.reason.clone()),
            wait,
        ]
    });
    Table::new(&["Verdict", "Pull", "Why", "Wait"], rows)
}

pub async fn list(scope: Scope) -> PageResult {
    let only_open = scope.here.text("state") != "all";
    let pulls = scope
        .with_pushes(
            scope.store().pulls(scope.project.id, u32::MAX, only_open, MAX_PULLS).await?,
            1,
        )
        .await?;
    let (target, jobs) = (scope.here.text("target"), scope.jobs_on(scope.here.text("target")));
    let is_held_on_target = |runs: &[Run]| {
        let is_open = |run: &Run| {
            jobs.contains(&run.job)
                && (run.is_failing()
                    || (run.standing.latest
                        && run.state != steady_core::model::enums::RunState::Passed))
        };
        runs.iter().any(is_open)
            || scope.target_coverage(runs).iter().any(|(own, _, target_coverage)| {
                own.id() == target && *target_coverage != TargetCoverage::Tested
            })
    };
    let wanted = pulls.iter().filter(|found| {
        scope.admits("author", found.pull.author.as_deref())
            && (target.is_empty() || is_held_on_target(&found.head.runs))
    });
    let mut judged: Vec<_> = wanted.map(|found| (found, scope.assess(&found.head))).collect();
    judged.retain(|(_, assessment)| scope.admits("verdict", Some(assessment.readiness.as_str())));
    judged.sort_by_key(|(found, assessment)| {
        (
            found.pull.state != PullState::Open,
            assessment.readiness,
            Reverse(active_at(&found.head.runs)),
        )
    });
    let (page, links) = scope.paged(&judged, ROWS)?;
    let newest = if pulls.len() == MAX_PULLS as usize {
        format!(" Only the newest {MAX_PULLS} pulls are looked at.")
    } else {
        String::new()
    };
    let on_target =
        if target.is_empty() { "" } else { " Each has not passed in full on the chosen target." };
    let panel = Panel::new("", Body::Table(table(&scope, page)))
        .when_empty(if pulls.is_empty() {
            "There is no pull here. Pulls come from a connected forge, or from runs that name one."
        } else {
            "No pull matches these filters."
        })
        .footer(
            format!("{} of {}.{on_target}{newest}", page.len(), count(judged.len(), "pull")),
            links,
        );
    let with = |readiness: &Readiness| {
        (
            judged.iter().filter(|(_, assessment)| assessment.readiness == *readiness).count(),
            *readiness,
        )
    };
    let counts = Readiness::ALL
        .iter()
        .map(with)
        .filter(|&(pulls, _)| pulls > 0)
        .map(|(pulls, readiness)| format!("{pulls} {readiness}"));
    let authors = pulls.iter().filter_map(|found| found.pull.author.as_deref());
    let heading = Heading {
        title: "Pulls".into(),
        below: spans![dotted(
            ["By the verdict on the newest push".to_owned()].into_iter().chain(counts)
        )],
        controls: vec![
            scope.filter_menu(
                "Verdict",
                "verdict",
                Readiness::ALL.iter().map(|readiness| readiness.as_str()),
            ),
            scope.filter_menu("Author", "author", authors),
            scope.target_menu(),
            Control::Segments(scope.choices("state", &[("", "Open"), ("all", "All")])),
        ],
        ..Heading::default()
    };
    scope.page(Tab::Pulls, heading, vec![Section::Full(panel)], Some("pulls".into()))
}

pub async fn one(scope: Scope) -> PageResult {
    let found = scope.named_pull(PUSHES).await?;
    let rows = found.earlier.iter().map(|push| {
        let (assessment, link) = (scope.assess(push), scope.commit_link(&push.commit));
        let link = Link {
            href: Some(format!("{}?pr={}", scope.commit_path(&push.commit), found.pull.number)),
            ..link
        };
        let ago = active_at(&push.runs).map(|at| scope.ago(at)).unwrap_or_default();
        vec![Content::Name(link, dotted([&ago, &assessment.reason])), status(&assessment)]
    });
    let earlier = (!found.earlier.is_empty()).then(|| {
        Panel::new("Earlier pushes", Body::Table(Table::new(&["Commit", "Verdict"], rows)))
    });
    let runs = &found.head.runs;
    let route = [
        runs.iter().find_map(|run| run.branch.clone()),
        found.pull.base_branch.as_ref().map(|base| format!("into {base}")),
    ];
    let route = route.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let fork = if runs.iter().any(|run| run.fork) { "from a fork" } else { "" };
    let mut below = spans![
        dotted([&about(&found), &route, fork, "head "]),
        scope.commit_link(&found.head.commit)
    ];
    below.extend(match scope.base_of(runs) {
        Some(base) => spans![" · compared with base ", scope.commit_link(base)],
        None => spans![" · no run of its base is known"],
    });
    let heading = Heading {
        title: title(&found),
        controls: Vec::from_iter(
            scope.on_forge(|repository| repository.pull_url(found.pull.number)),
        ),
        above: spans![Link::new("Pulls", scope.path("/pulls"))],
        below,
        ..Heading::default()
    };
    let sections = commit::sections(&scope, &found.head, Vec::from_iter(earlier)).await?;
    scope.page(Tab::Pulls, heading, sections, Some(format!("pulls/{}", found.pull.number)))
}
