//! `releases`: whether each tracked branch and tag can ship, and the way to compare any two.

use steady_app::{Body, Content, Control, Heading, Link, Panel, Section, Tab, Table, spans};
use steady_core::model::commit::Commit;

use super::PageResult;
use super::frame::{branch_name, capitalised, commit_title, dotted};
use crate::answers::Scope;
use crate::web::WebResult;

const MAX_ROWS: usize = 20;

/// `branch` is whose runs count; `against` is what to offer a comparison with.
async fn row(
    scope: &Scope,
    name: &str,
    commit: Commit,
    branch: Option<&str>,
    against: Option<&str>,
) -> WebResult<Vec<Content>> {
    let mut entry = scope.with_runs(vec![commit], branch).await?.0.remove(0);
    entry.runs.retain(|run| run.history().is_some());
    let (assessment, commit) = (scope.assess(&entry), &entry.commit);
    let page = match branch {
        Some(branch) => scope.path_with("", &[("branch", branch)]),
        None => scope.commit_path(commit),
    };
    let compare = against.map(|other| {
        spans![Link::new(format!("Since {other}"), scope.compare_path(other, commit.sha.as_str()))]
    });
    Ok(vec![
        Content::Status(assessment.readiness.into(), capitalised(assessment.readiness.as_str())),
        Content::Name(
            Link::new(branch_name(name), page),
            dotted([commit.sha.short(), &steady_core::text::shorten(&commit_title(commit), 80)]),
        ),
        Content::Sentence(assessment.reason),
        Content::Spans(compare.unwrap_or_default()),
        Content::Figure(scope.ago(commit.time())),
    ])
}

pub async fn page(scope: Scope) -> PageResult {
    let mut tags = Vec::new();
    for (name, sha) in scope.store().tags(scope.project.id).await? {
        let commit = scope.store().commit(scope.project.id, &sha).await?;
        tags.extend(
            commit.filter(|commit| commit.first_run_at.is_some()).map(|commit| (name, commit)),
        );
    }
    tags.sort_by(|a, b| (b.1.order(), &b.0).cmp(&(a.1.order(), &a.0)));
    let before = |commit: &Commit| {
        tags.iter().find(|(_, tagged)| tagged.order() < commit.order()).map(|(name, _)| &**name)
    };

    let mut tracked: Vec<&str> = scope
        .branches
        .iter()
        .map(|branch| &*branch.name)
        .filter(|name| scope.analysis.settings.tracks(name))
        .collect();
    tracked.sort_by_key(|name| *name != scope.default_branch);
    let (mut branch_rows, mut tag_rows) = (Vec::new(), Vec::new());
    for name in tracked.into_iter().take(MAX_ROWS) {
        if let Some(tip) = scope.tip(name).await? {
            let against =
                before(&tip).or(Some(&*scope.default_branch).filter(|default| *default != name));
            branch_rows.push(row(&scope, name, tip, Some(name), against).await?);
        }
    }
    for (name, commit) in tags.iter().take(MAX_ROWS) {
        tag_rows.push(row(&scope, name, commit.clone(), None, before(commit)).await?);
    }
    let table = |subject: &str, rows: Vec<Vec<Content>>| {
        Body::Table(Table::new(&["Verdict", subject, "Why", "Compare", "Committed"], rows))
    };
    let sections = vec![
        Panel::new("Tracked branches", table("Branch", branch_rows))
            .when_empty("No tracked branch has runs yet.")
            .footer("Track more with branches = [\"release/*\"] in steady.toml.", Vec::new()),
        Panel::new("Tags", table("Tag", tag_rows))
            .when_empty("No tag is on a commit with runs. Tags come from a connected forge."),
    ];
    let heading = Heading {
        title: "Releases".into(),
        below: spans![
            "Can it ship? Compare any two commits, tags, branches or nightlies (nightly-2026-12-18)."
        ],
        controls: vec![Control::Query {
            action: scope.path("/compare"),
            fields: vec![("from", "From"), ("to", "To")],
            submit: "Compare",
        }],
        ..Heading::default()
    };
    scope.page(Tab::Releases, heading, sections.into_iter().map(Section::Full).collect(), None)
}
