//! What may merge or ship: a commit, with those of its runs that bear on the question.

use steady_core::gate::Asker;
use steady_core::ids::Sha;
use steady_core::readiness::{Assessment, Judged};
use steady_core::run::Run;
use steady_core::time::Time;
use steady_core::words::Readiness;
use steady_store::Commit;

use crate::answers::{CommitRuns, Scope};
use crate::http::WebResult;

pub struct Candidate {
    pub commit: Commit,
    pub runs: Vec<Run>,
    pub pr: Option<u32>,
}

/// A candidate's readiness, and what it rests on.
pub struct Ruling<'a> {
    pub candidate: &'a Candidate,
    pub judged: Judged<'a>,
    pub assessment: Assessment,
}

impl Candidate {
    pub async fn commit(
        scope: &Scope,
        sha: &Sha,
        pr: Option<u32>,
        branch: Option<&str>,
    ) -> WebResult<Option<Self>> {
        let commit = scope.store().commit(scope.project.id, sha).await?;
        Self::with_runs(scope, Vec::from_iter(commit), pr, branch).await
    }

    pub async fn pull(scope: &Scope, number: u32) -> WebResult<Option<Self>> {
        let pull = scope.store().pull(scope.project.id, number).await?;
        let head = Vec::from_iter(pull.and_then(|pull| pull.pushes.first().copied()));
        Self::with_runs(scope, scope.store().commits_by_id(&head).await?, Some(number), None).await
    }

    pub async fn branch(scope: &Scope, name: &str) -> WebResult<Option<Self>> {
        Ok(scope.history(Some(name), None, 1).await?.0.pop().map(|tip| Self::new(tip, None)))
    }

    async fn with_runs(
        scope: &Scope,
        commit: Vec<Commit>,
        pr: Option<u32>,
        branch: Option<&str>,
    ) -> WebResult<Option<Self>> {
        Ok(scope.with_runs(commit, branch).await?.0.pop().map(|found| Self::new(found, pr)))
    }

    pub fn new(CommitRuns { commit, mut runs }: CommitRuns, pr: Option<u32>) -> Self {
        runs.retain(|run| pr.is_none() || run.pr.is_none() || run.pr == pr);
        Self { commit, runs, pr }
    }

    pub fn last_activity(&self) -> Option<Time> {
        self.runs.iter().map(|run| run.active_at).max()
    }

    /// Its page, if the server knows its own address.
    pub fn url(&self, scope: &Scope) -> Option<String> {
        let (origin, project) = (&scope.here.origin, &scope.project.name);
        (!origin.is_empty()).then(|| match self.pr {
            Some(number) => format!("{origin}/{project}/pulls/{number}"),
            None => format!("{origin}/{project}/commits/{}", self.commit.sha),
        })
    }

    pub fn ruling<'a>(&'a self, scope: &'a Scope) -> Ruling<'a> {
        let judged = scope.judged(&self.runs);
        Ruling { candidate: self, assessment: scope.assess_judged(&self.runs, &judged), judged }
    }

    /// The ruling as if the job that asks were no part of the commit's checks.
    pub fn ruling_for<'a>(&'a mut self, scope: &'a Scope, asker: &Asker) -> Ruling<'a> {
        let (own, is_ahead) =
            (asker.own_jobs(&self.runs, &scope.jobs), asker.is_ahead_of(&self.runs));
        asker.leave_out(&mut self.runs, &scope.jobs, |run| {
            let rows = scope.findings.entry(run).map_or(&[][..], |entry| &entry.rows);
            rows.iter().filter(|row| row.hard && !row.retested).count() as u32
        });
        let mut judged = scope.judged(&self.runs);
        let coverage = &mut judged.coverage;
        coverage.expected.retain(|usual| !asker.only_asked_in(usual, &own));
        coverage.inherited.retain(|old| !asker.only_asked_in(old.placed.run(), &own));
        let runs = [self.runs.clone(), asker.stand_ins(self.commit.id)].concat();
        let mut assessment = scope.assess_judged(&runs, &judged);
        // What failed may be running again, or be the asker under another name.
        if is_ahead && assessment.readiness != Readiness::Ready {
            let reason = "Waiting for the forge to tell of this re-run.".into();
            assessment = Assessment { readiness: Readiness::Waiting, reason };
        }
        Ruling { candidate: self, judged, assessment }
    }
}
