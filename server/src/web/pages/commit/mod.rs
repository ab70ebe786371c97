//! `commits/{sha}`: the verdict on a commit, with its tests, failures and checks.

mod checks;
mod matrix;
mod outlook;

use std::collections::BTreeSet;

use steady_app::{Banner, Control, Heading, Link, Mark, Panel, Section, Span, Tab, spans};
use steady_core::analysis::Failure;
use steady_core::model::enums::{Cause, Readiness, RunState};
use steady_core::model::run::Run;
use steady_core::model::target::on_targets;
use steady_core::model::target_coverage::TargetCoverage;
use steady_core::text::format::number;
use steady_core::verdict::readiness::state_counts;
use steady_store::CommitQuery;

use super::frame::{capitalised, commit_title, moment};
use super::{PageResult, failures};
use crate::answers::{Scope, TestedCommit};
use crate::web::WebResult;

pub async fn page(scope: Scope) -> PageResult {
    let entry = scope.named_commit().await?;
    let heading = Heading {
        title: commit_title(&entry.commit),
        above: spans![Link::new("Commits", scope.path("/commits"))],
        below: facts(&scope, &entry).await?,
        controls: neighbours(&scope, &entry).await?,
        unseen: false,
    };
    let sections = sections(&scope, &entry, Vec::new()).await?;
    scope.page(Tab::Commits, heading, sections, Some(format!("commits/{}", entry.commit.sha)))
}

/// The verdict on one commit's runs and its evidence, with `more` panels beside it.
pub async fn sections(
    scope: &Scope,
    entry: &TestedCommit,
    more: Vec<Panel>,
) -> WebResult<Vec<Section>> {
    let (runs, judged) = (&entry.runs[..], scope.judged_by_cause(&entry.runs));
    let assessment = scope.with_test_names(scope.assess_judged(entry, &judged)).await?;
    let headline = match assessment.readiness {
        // Its reason starts with the word.
        Readiness::Waiting => assessment.reason,
        readiness => format!("{}. {}", capitalised(readiness.as_str()), assessment.reason),
    };
    let counts = state_counts(runs).into_iter().map(|(state, n)| {
        let words = if state == RunState::Unknown { "with no result" } else { state.as_str() };
        (Mark::from(state), format!("{} {words}", number(n)))
    });
    let mut counts: Vec<_> = counts.collect();
    counts.sort();
    let banner =
        Banner { counts, ..Banner::new(assessment.readiness, headline, gaps(scope, runs)) };

    let (open, on_branch) = (scope.open_failures(runs).await?, judged.coverage.on_branch);
    let title = |failure: &Failure<'_>| match failure.cause() {
        _ if !scope.config().requirements().requires_run(failure.run, &scope.jobs) => 4,
        cause if cause.blocks(on_branch) => 0,
        Cause::Infra => 1,
        _ if failure.reason.leaves_untested() => 2,
        _ => 3,
    };
    let mut main = Vec::new();
    for (index, name) in
        ["To fix", "To run again", "To fix on the base", "Excused", "In optional jobs"]
            .into_iter()
            .enumerate()
    {
        main.extend(
            failures::panel(
                scope,
                name,
                &Vec::from_iter(open.iter().filter(|failure| title(failure) == index)),
            )
            .await?,
        );
    }
    main.extend(outlook::awaited(scope, runs, &judged.coverage));
    if !on_branch {
        main.extend(outlook::changes(scope, entry).await?);
    }
    main.extend(failures::cleared(scope, runs, &open).await?);
    let side: Vec<Panel> =
        outlook::targets(scope, runs, &judged.coverage).into_iter().chain(more).collect();

    let mut sections = vec![Section::Banner(banner)];
    let mut matrix = match runs.iter().any(|run| run.counts.tests() > 0) {
        true => Some(matrix::panel(scope, runs).await?),
        false => None,
    };
    let senders = scope.store().run_senders(entry.commit.id).await?;
    let mut checks = Some(checks::panel(scope, runs, &senders));
    if main.is_empty() {
        main.extend(matrix.take().or_else(|| checks.take()));
    }
    match side.is_empty() {
        true => sections.extend(main.into_iter().map(Section::Full)),
        false => sections.push(Section::MainAndSide(main, side)),
    }
    sections.extend(matrix.into_iter().chain(checks).map(Section::Full));
    Ok(sections)
}

/// The targets that the verdict says nothing about.
fn gaps(scope: &Scope, runs: &[Run]) -> Vec<Span> {
    let covered = scope.target_coverage(runs);
    let sentence = |words: &str, wanted: TargetCoverage| {
        let targets = covered
            .iter()
            .filter(|(.., target_coverage)| *target_coverage == wanted)
            .map(|&(target, ..)| target);
        Some(on_targets(targets))
            .filter(|places| !places.is_empty())
            .map(|places| Span::from(format!("{words}{places}. ")))
    };
    [
        sentence("Built but not tested", TargetCoverage::BuiltOnly),
        sentence("Not tested", TargetCoverage::NotRun),
    ]
    .into_iter()
    .flatten()
    .collect()
}

async fn facts(
    scope: &Scope,
    TestedCommit { commit, runs, .. }: &TestedCommit,
) -> WebResult<Vec<Span>> {
    let branches: BTreeSet<&str> =
        runs.iter().filter_map(|run| run.history()).filter(|branch| !branch.is_empty()).collect();
    let mut facts = spans![Link::plain(commit.sha.short()).mono()];
    if !branches.is_empty() {
        facts.push(
            format!(" on {}", steady_core::text::format::list(&Vec::from_iter(branches))).into(),
        );
    }
    facts.push(format!(" · {}", moment(commit.time())).into());
    for pr in runs.iter().filter_map(|run| run.pr).collect::<BTreeSet<_>>() {
        facts.extend(spans![
            " · pull ",
            Link::new(format!("#{pr}"), scope.path(&format!("/pulls/{pr}")))
        ]);
    }
    if let Some(parent) = &commit.parent {
        let known = scope.commit(parent).await.ok();
        facts.extend(spans![
            " · parent ",
            known.map_or(Link::plain(parent.short()).mono(), |parent| scope.commit_link(&parent))
        ]);
    }
    Ok(facts)
}

/// Buttons to the commits before and after this one on its branch, and to its forge.
async fn neighbours(
    scope: &Scope,
    TestedCommit { commit, runs, .. }: &TestedCommit,
) -> WebResult<Vec<Control>> {
    let branch =
        runs.iter().filter_map(Run::history).min_by_key(|branch| *branch != scope.default_branch);
    let mut buttons = Vec::new();
    for (label, oldest_first) in
        [("← Older", false), ("Newer →", true)].into_iter().filter(|_| branch.is_some())
    {
        let query = CommitQuery { branch, after: Some(commit), oldest_first, limit: 1 };
        let next = scope.store().commits(scope.project.id, query).await?;
        buttons.extend(
            next.iter().map(|next| Control::Button(Link::new(label, scope.commit_path(next)))),
        );
    }
    buttons.extend(scope.on_forge(|repository| repository.commit_url(&commit.sha)));
    Ok(buttons)
}
