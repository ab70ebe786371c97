//! Can each tracked branch and tag ship?

use steady_core::model::commit::Commit;
use steady_core::project::readiness::assess;
use steady_core::project::releases::{Release, Releases};

use super::history::{branch_tip, tested_commit};
use crate::context::ProjectContext;
use crate::error::Result;

const MAX_RELEASES: usize = 20;

pub async fn list_releases(project: &ProjectContext) -> Result<Releases> {
    let mut tags = Vec::new();
    for (name, sha) in project.store().tags(project.id).await? {
        let commit = project.store().commit(project.id, &sha).await?;
        tags.extend(
            commit.filter(|commit| commit.first_run_at.is_some()).map(|commit| (name, commit)),
        );
    }
    tags.sort_by(|a, b| (b.1.order(), &b.0).cmp(&(a.1.order(), &a.0)));
    let before = |commit: &Commit| {
        tags.iter().find(|(_, tagged)| tagged.order() < commit.order()).map(|(name, _)| &**name)
    };

    let mut tracked: Vec<&str> = project
        .branches
        .iter()
        .map(|branch| &*branch.name)
        .filter(|name| project.analysis.settings.tracks(name))
        .collect();
    tracked.sort_by_key(|name| *name != project.default_branch);
    let mut releases = Releases { branches: Vec::new(), tags: Vec::new() };
    for name in tracked.into_iter().take(MAX_RELEASES) {
        if let Some(tip) = branch_tip(project, name).await? {
            let previous =
                before(&tip).or(Some(&*project.default_branch).filter(|default| *default != name));
            releases.branches.push(release(project, name, tip, Some(name), previous).await?);
        }
    }
    for (name, commit) in tags.iter().take(MAX_RELEASES) {
        releases.tags.push(release(project, name, commit.clone(), None, before(commit)).await?);
    }
    Ok(releases)
}

/// `branch` is whose runs count.
async fn release(
    project: &ProjectContext,
    name: &str,
    commit: Commit,
    branch: Option<&str>,
    previous: Option<&str>,
) -> Result<Release> {
    let mut push = tested_commit(project, commit, None, branch).await?;
    push.runs.retain(|run| run.history().is_some());
    Ok(Release {
        name: name.into(),
        assessment: assess(project, &push),
        commit: push.commit,
        previous: previous.map(Into::into),
    })
}
