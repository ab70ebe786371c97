//! A project's overview: the verdict on a branch, and a card per target.

use steady_app::{
    Banner, Body, Content, Control, Heading, Link, Mark, Panel, Section, Span, Tab, Table, spans,
};
use steady_core::model::enums::{Cause, Health, Readiness};
use steady_core::model::job_result::job_result;
use steady_core::model::run::Run;
use steady_core::model::target::on_targets;
use steady_core::text::shorten;

use super::frame::{branch_name, capitalised, commit_title};
use super::targets::{PASS_RATE_DAYS, STRIP_COMMITS, TargetFacts};
use super::{PageResult, attention, pulls};
use crate::answers::{History, RECENT_COMMITS, Scope, TargetHealth, TestedCommit};
use crate::web::WebResult;

const ROWS: u32 = 6;

pub async fn page(scope: Scope) -> PageResult {
    let (history, facts) =
        (scope.health_history(scope.branch()).await?, TargetFacts::load(&scope).await?);
    let mut targets = scope.health(&history, scope.branch());
    // A target that runs only on pulls says nothing about the branch, so it comes last.
    targets.sort_by_key(|target| (target.jobs.is_empty(), target.health));
    let cards = targets.iter().map(|target| facts.card(&scope, &history, target)).collect();
    let note = format!(
        "Worst first · last {STRIP_COMMITS} commits, newest on the right · pass rate over {PASS_RATE_DAYS} days"
    );
    let mut main = vec![Panel::new("Targets", Body::Cards(cards)).note(note)];

    let pulls = scope.pulls(true, ROWS).await?;
    if !pulls.is_empty() {
        let judged = Vec::from_iter(pulls.iter().map(|found| (found, scope.assess(&found.head))));
        let all = Control::Link(Link::new("All pulls", scope.path("/pulls")));
        let table = Panel::new("Merge readiness", Body::Table(pulls::table(&scope, &judged)))
            .controls(vec![all]);
        main.insert(if history.0.is_empty() { 0 } else { 1 }, table);
    }
    let attention = Panel::new(
        "Needs attention",
        Body::Items(attention::items(&scope, &history, &targets).await?),
    )
    .when_empty(if history.0.is_empty() {
        "Nothing is known of this branch yet."
    } else {
        "Nothing does."
    });
    let sections = vec![
        Section::Banner(verdict(&scope, &history, &targets)),
        Section::MainAndSide(main, vec![attention, latest_commits(&scope).await?]),
    ];
    let heading = Heading { title: "Overview".into(), unseen: true, ..Heading::default() };
    scope.page(Tab::Overview, heading, sections, Some("targets".into()))
}

fn verdict(scope: &Scope, history: &History, targets: &[TargetHealth<'_>]) -> Banner {
    let branch = match scope.branch() {
        "" => scope.project.name.as_str(),
        branch => branch,
    };
    let Some(head) = history.0.first() else {
        let advice = "Runs that name it will show here. If your default branch has another name, choose it here or set default_branch in steady.toml.";
        let banner =
            Banner::new(Mark::NotRun, format!("{branch} has no results yet"), spans![advice]);
        return Banner { controls: vec![scope.branch_menu()], ..banner };
    };
    let on_branch: Vec<_> = targets.iter().filter(|target| target.is_tried()).collect();
    let with_health = |health| {
        on_branch
            .iter()
            .filter(|target| target.health == health && !target.passes_only_emulated())
            .count()
    };
    let of_all = |some: usize| match on_branch.len() {
        1 => on_targets([on_branch[0].target]),
        2 if some == 2 => " on both targets".into(),
        all if all == some => format!(" on all {all} targets"),
        all => format!(" on {some} of {all} targets"),
    };
    let passing = with_health(Health::Passing) + with_health(Health::Flaky);
    let assessment = scope.assess(head);
    let about_head = spans![
        "Newest commit ",
        scope.commit_link(&head.commit),
        format!(": {}", assessment.reason)
    ];
    let mut controls = vec![scope.branch_menu()];
    let banner = match (with_health(Health::Failing), assessment.readiness) {
        (0, Readiness::Waiting) => Banner::new(
            Mark::Running,
            format!("{branch} is being tested, with no failure so far"),
            about_head,
        ),
        (0, Readiness::Ready | Readiness::Untested) if with_health(Health::RunnerFault) > 0 => {
            Banner::new(
                Mark::Infra,
                format!(
                    "{branch} has no failure of its own, but a machine is at fault{}",
                    of_all(with_health(Health::RunnerFault))
                ),
                about_head,
            )
        }
        (0, Readiness::Ready) if with_health(Health::Untested) > 0 => Banner::new(
            Mark::NotRun,
            format!("{branch} is untested{}", of_all(with_health(Health::Untested))),
            about_head,
        ),
        (0, Readiness::Ready) if passing == 0 => Banner::new(
            Mark::NotRun,
            format!("{branch} passes, but only on emulated devices"),
            about_head,
        ),
        (0, Readiness::Ready) => {
            Banner::new(Mark::Tick, format!("{branch} is passing{}", of_all(passing)), about_head)
        }
        (0, Readiness::Blocked) => Banner::new(
            Mark::Failed,
            format!("The newest commit of {branch} is blocked"),
            about_head,
        ),
        (0, _) => Banner::new(
            Mark::NotRun,
            format!("The newest commit of {branch} is untested"),
            about_head,
        ),
        (failing, _) => {
            let is_red = |entry: &&TestedCommit| {
                scope.blame(&Vec::from_iter(&entry.runs)).is_some_and(|cause| cause.blocks(true))
            };
            let newest = history.0.iter().find(is_red).unwrap_or(head);
            controls.push(Control::PrimaryButton(Link::new(
                "See the failures",
                scope.commit_path(&newest.commit),
            )));
            Banner::new(
                Mark::Failed,
                format!("{branch} is failing{}", of_all(failing)),
                failing_since(scope, history, targets),
            )
        }
    };
    Banner { controls, ..banner }
}

/// Where the failures of the jobs that are failing now began.
fn failing_since(scope: &Scope, history: &History, targets: &[TargetHealth<'_>]) -> Vec<Span> {
    let failing =
        targets.iter().flat_map(|target| &target.jobs).filter(|job| job.health == Health::Failing);
    let recent = &history.0[..history.0.len().min(RECENT_COMMITS)];
    let mut earliest = 0;
    for job in failing {
        let is_job = |run: &&Run| {
            run.job == job.job
                && run.event == job.runs[0].event
                && (run.shards.is_some() || run.shard == job.runs[0].shard)
        };
        let results = recent.iter().map(|entry| {
            let runs: Vec<&Run> = entry.runs.iter().filter(is_job).collect();
            let result = (!runs.is_empty()).then(|| job_result(&runs)).flatten();
            match scope.blame(&runs) {
                Some(Cause::Infra) => None,
                Some(Cause::Flaky | Cause::Quarantined) => Some(Health::Passing),
                _ => result,
            }
        });
        let results: Vec<Option<Health>> = results.collect();
        let last_pass = results.iter().position(|result| *result == Some(Health::Passing));
        match last_pass.and_then(|pass| {
            results[..pass].iter().rposition(|result| *result == Some(Health::Failing))
        }) {
            Some(first_failure) => earliest = earliest.max(first_failure),
            None if recent.len() == 1 => {
                return spans![
                    "This is its only commit so far, which is too little to judge whether anything is flaky or broken."
                ];
            }
            None => {
                let name = &scope.jobs[job.job].name;
                return spans![match results
                    .iter()
                    .filter(|result| **result == Some(Health::Failing))
                    .count()
                {
                    0 | 1 =>
                        format!("{name} failed when it last ran, {}.", scope.ago(job.runs[0].at)),
                    times => format!("{name} has failed on at least {times} commits in a row."),
                }];
            }
        }
    }
    let first = &recent[earliest].commit;
    let title =
        first.title.as_ref().map(|title| format!(" “{}”", shorten(title, 80))).unwrap_or_default();
    spans![
        "Failing since ",
        scope.commit_link(first),
        format!("{title}, {}.", scope.ago(first.time()))
    ]
}

async fn latest_commits(scope: &Scope) -> WebResult<Panel> {
    let history = scope.history(scope.branch_or_all(), None, ROWS).await?;
    let rows = history.0.iter().map(|entry| {
        let readiness = scope.assess(entry).readiness;
        let title =
            Link::new(shorten(&commit_title(&entry.commit), 80), scope.commit_path(&entry.commit));
        let below = format!("{} · {}", entry.commit.sha.short(), scope.ago(entry.commit.time()));
        vec![
            Content::Name(title, below),
            Content::Status(readiness.into(), capitalised(readiness.as_str())),
        ]
    });
    let all = Control::Link(Link::new("All commits", scope.path_with("/commits", &[])));
    let note = scope
        .branch_or_all()
        .map_or("of any branch or pull".into(), |branch| format!("on {}", branch_name(branch)));
    Ok(Panel::new("Latest commits", Body::Table(Table::new(&["Commit", "Verdict"], rows)))
        .note(note)
        .controls(vec![all]))
}
