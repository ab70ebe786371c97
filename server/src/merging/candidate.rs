//! What may merge or ship: a commit, with those of its runs that bear on the question.

use steady_core::model::enums::Readiness;
use steady_core::model::ids::Sha;
use steady_core::model::time::Time;
use steady_core::verdict::gate::Asker;
use steady_core::verdict::readiness::{Assessment, Judged};

use crate::answers::{PullRuns, Scope, TestedCommit};
use crate::web::WebResult;

pub struct Candidate {
    pub push: TestedCommit,
    pub pr: Option<u32>,
}

/// A candidate's readiness, and what it rests on.
pub struct MergeVerdict<'a> {
    pub candidate: &'a Candidate,
    pub judged: Judged<'a>,
    pub assessment: Assessment,
}

impl From<PullRuns> for Candidate {
    fn from(found: PullRuns) -> Self {
        Self { push: found.head, pr: Some(found.pull.number) }
    }
}

impl Candidate {
    pub async fn commit(
        scope: &Scope,
        sha: &Sha,
        pr: Option<u32>,
        branch: Option<&str>,
    ) -> WebResult<Option<Self>> {
        let Some(commit) = scope.store().commit(scope.project.id, sha).await? else {
            return Ok(None);
        };
        Ok(Some(Self { push: scope.commit_runs(commit, pr, branch).await?, pr }))
    }

    pub async fn pull(scope: &Scope, number: u32) -> WebResult<Option<Self>> {
        let pull = scope.store().pull(scope.project.id, number).await?;
        Ok(scope.with_pushes(Vec::from_iter(pull), 1).await?.pop().map(Self::from))
    }

    pub async fn branch(scope: &Scope, name: &str) -> WebResult<Option<Self>> {
        Ok(scope.history(Some(name), None, 1).await?.0.pop().map(|push| Self { push, pr: None }))
    }

    pub fn last_activity(&self) -> Option<Time> {
        self.push.runs.iter().map(|run| run.active_at).max()
    }

    /// Its page, if the server knows its own address.
    pub fn url(&self, scope: &Scope) -> Option<String> {
        let (origin, project) = (&scope.here.origin, &scope.project.name);
        (!origin.is_empty()).then(|| match self.pr {
            Some(number) => format!("{origin}/{project}/pulls/{number}"),
            None => format!("{origin}/{project}/commits/{}", self.push.commit.sha),
        })
    }

    pub async fn ruling<'a>(&'a self, scope: &'a Scope) -> WebResult<MergeVerdict<'a>> {
        let judged = scope.judged(&self.push.runs);
        let assessment = scope.with_test_names(scope.assess_judged(&self.push, &judged)).await?;
        Ok(MergeVerdict { candidate: self, assessment, judged })
    }

    /// The ruling as if the job that asks were no part of the commit's checks.
    pub async fn ruling_for<'a>(
        &'a mut self,
        scope: &'a Scope,
        asker: &Asker,
    ) -> WebResult<MergeVerdict<'a>> {
        let own = asker.own_jobs(&self.push.runs, &scope.jobs);
        let is_ahead = asker.is_ahead_of(&self.push.runs);
        asker.leave_out(&mut self.push.runs, &scope.jobs, |run| {
            let rows =
                scope.analysis.summary_of(run).map_or(&[][..], |entry| &entry.failed_results);
            rows.iter().filter(|row| row.hard && !row.retested).count() as u32
        });
        let mut judged = scope.judged(&self.push.runs);
        let coverage = &mut judged.coverage;
        coverage.expected.retain(|usual| !asker.only_asked_in(usual, &own));
        coverage.inherited.retain(|old| !asker.only_asked_in(old.indexed.run(), &own));
        let mut with_asker = self.push.clone();
        with_asker.runs.extend(asker.stand_ins(self.push.commit.id));
        let mut assessment =
            scope.with_test_names(scope.assess_judged(&with_asker, &judged)).await?;
        // What failed may be running again, or be the asker under another name.
        if is_ahead && assessment.readiness != Readiness::Ready {
            let reason = "Waiting for the forge to tell of this re-run.".into();
            assessment =
                Assessment { readiness: Readiness::Waiting, reason, missing_tests: Vec::new() };
        }
        Ok(MergeVerdict { candidate: self, judged, assessment })
    }
}
