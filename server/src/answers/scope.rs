//! One request's view of one project.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use steady_core::analysis::{Analysis, BranchIdx, WINDOW_DAYS};
use steady_core::model::commit::Branch;
use steady_core::model::ids::{JobId, TestId};
use steady_core::model::job::Jobs;
use steady_core::model::run::Run;
use steady_core::model::target::Target;
use steady_core::model::test::Test;
use steady_core::model::time::{HOUR_MS, Time, Window};
use steady_core::text::format::list;
use steady_core::text::glob::Glob;
use steady_core::text::shorten;
use steady_core::verdict::readiness;
use steady_core::verdict::readiness::{Assessment, Judged, Policy};
use steady_store::{Project, Store};

use super::TestedCommit;
use crate::config::ProjectConfig;
use crate::forge::{Repository, notes};
use crate::web::auth::no_project;
use crate::web::{App, RequestContext, WebError, WebResult, now};

pub struct Scope {
    pub app: App,
    pub here: RequestContext,
    pub project: Project,
    pub jobs: Jobs,
    pub analysis: Arc<Analysis>,
    /// Most recently active first.
    pub branches: Vec<Branch>,
    pub default_branch: String,
    pub now: Time,
    /// What the forge requires of pulls into each branch.
    required_by_forge: HashMap<String, Vec<Glob>>,
}

impl FromRequestParts<App> for Scope {
    type Rejection = WebError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> WebResult<Self> {
        let Ok(here) = RequestContext::from_request_parts(parts, app).await;
        let name = here.project().map_err(WebError::not_found)?;
        let project = app.store.project(&name).await?.ok_or_else(|| no_project(&name))?;
        Self::new(app, project, here).await
    }
}

async fn required_by_forge(app: &App, project: &Project) -> WebResult<HashMap<String, Vec<Glob>>> {
    if project.default_branch.is_none() {
        return Ok(HashMap::new());
    }
    // Steady's own status is no check, and Gitea's `{a,b}` would match nothing here.
    let can_come = |name: &&str| !name.eq_ignore_ascii_case("steady") && !name.contains('{');
    let noted = app.store.notes(project.id).await?;
    let lists = noted.iter().filter_map(|(name, note)| {
        let checks = note.value.lines().filter(can_come).map(|check| Glob::from(check.to_owned()));
        Some((name.strip_prefix(notes::REQUIRED)?.to_owned(), checks.collect()))
    });
    Ok(lists.collect())
}

impl Scope {
    pub async fn new(app: &App, project: Project, here: RequestContext) -> WebResult<Self> {
        let analysis = app.recent_analysis(&project, &here).await?;
        let (jobs, branches) =
            tokio::try_join!(app.store.jobs(project.id), app.store.branches(project.id))?;
        Ok(Self {
            required_by_forge: required_by_forge(app, &project).await?,
            default_branch: analysis.settings.default_branch.clone(),
            app: app.clone(),
            here,
            project,
            jobs,
            analysis,
            branches,
            now: now(),
        })
    }

    pub fn store(&self) -> &Store {
        &self.app.store
    }

    pub fn config(&self) -> &ProjectConfig {
        self.app.config.project(&self.project.name)
    }

    pub fn repository(&self) -> Option<Repository> {
        Repository::of(&self.project.name, self.config())
    }

    pub fn has_branch(&self, name: &str) -> bool {
        self.branches.iter().any(|branch| branch.name == name)
    }

    pub fn asked_branch(&self) -> &str {
        self.here.get("branch").unwrap_or(&self.default_branch)
    }

    /// The analysis' number for the branch that the query names.
    pub fn tracked_branch(&self) -> WebResult<BranchIdx> {
        let name = self.asked_branch();
        self.analysis.tracked(name).ok_or_else(|| {
            WebError::not_found(format!(
                "no tracked branch of that name has run in {WINDOW_DAYS} days; list it under `branches` in steady.toml"
            ))
        })
    }

    /// Of a test in a job, or of the job as a whole.
    pub fn owner(&self, test: Option<&Test>, job: JobId) -> Option<&str> {
        let test = test.map(|test| (&*test.suite, &*test.name));
        self.config()
            .owners
            .iter()
            .find(|owner| owner.owns(test, &self.jobs[job]))
            .map(|owner| &*owner.name)
    }

    /// Counts back from the project's latest run.
    pub fn window(&self, days: usize) -> Window {
        Window { end: self.project.latest_run_at.unwrap_or(self.now), days }
    }

    pub fn target_of(&self, run: &Run) -> &Target {
        &self.jobs[run.job].target
    }

    /// Each target with its jobs by name, related devices side by side.
    pub fn targets(&self) -> Vec<(&Target, Vec<JobId>)> {
        let mut targets = BTreeMap::<&Target, Vec<JobId>>::new();
        for (id, job) in self.jobs.iter().filter(|&(id, _)| !self.analysis.is_renamed(id)) {
            targets.entry(&job.target).or_default().push(id);
        }
        let mut targets = Vec::from_iter(targets);
        targets.sort_by_cached_key(|(target, _)| target.order());
        for (_, jobs) in &mut targets {
            jobs.sort_by_cached_key(|&id| (self.jobs[id].name.to_lowercase(), self.jobs[id].key()));
        }
        targets
    }

    /// The jobs on the target with this id, or all jobs for an empty id.
    pub fn jobs_on(&self, target_id: &str) -> Vec<JobId> {
        self.jobs.ids_where(|job| target_id.is_empty() || job.target.id() == target_id)
    }

    /// How long a run is waited for.
    pub fn wait_ms(&self) -> i64 {
        (self.config().wait_hours * HOUR_MS as f64) as i64
    }

    /// For a list. `verdict` gives the same readiness, with a reason that names tests.
    pub fn assess(&self, push: &TestedCommit) -> Assessment {
        self.assess_judged(push, &self.judged_by_cause(&push.runs))
    }

    pub async fn verdict(&self, push: &TestedCommit) -> WebResult<Assessment> {
        self.with_test_names(self.assess(push)).await
    }

    /// Adds to a reason the names of the tests that it says did not run.
    pub async fn with_test_names(&self, mut assessment: Assessment) -> WebResult<Assessment> {
        const NAMED: usize = 3;
        let ids = Vec::from_iter(assessment.missing_tests.iter().copied().take(NAMED));
        if !ids.is_empty() {
            let tests = self.tests(ids.clone()).await?;
            let names = Vec::from_iter(ids.iter().map(|&id| shorten(&tests[id].name, 60)));
            assessment.reason.push_str(&format!(" Among them: {}.", list(&names)));
        }
        Ok(assessment)
    }

    pub fn assess_judged(&self, push: &TestedCommit, judged: &Judged<'_>) -> Assessment {
        let TestedCommit { runs, pushed_at, .. } = push;
        let config = self.config();
        let wait_ms = self.wait_ms();
        let base = runs
            .iter()
            .filter_map(|run| {
                run.base_branch.as_deref().or(run.merge_queue().map(|(base, _)| base))
            })
            .min();
        let expected =
            base.and_then(|base| self.required_by_forge.get(base)).map_or(&[][..], Vec::as_slice);
        let policy = Policy {
            requirements: config.requirements(),
            expected,
            wait_ms,
            pushed_at: *pushed_at,
            now: self.now,
        };
        readiness::assess(&Vec::from_iter(runs), judged, &self.jobs, policy)
    }

    pub async fn tests(&self, ids: impl IntoIterator<Item = TestId>) -> WebResult<Tests> {
        let by_id = self.store().tests_by_id(self.project.id, &Vec::from_iter(ids)).await?;
        Ok(Tests { by_id, unknown: Test::default() })
    }

    /// The test that the route's `{id}` names.
    pub async fn named_test(&self) -> WebResult<Test> {
        let test = self.store().test(self.project.id, self.here.segment("id")?).await?;
        test.ok_or_else(|| {
            WebError::not_found(format!("there is no test with this id in {}", self.project.name))
        })
    }
}

/// Tests' names by id.
pub struct Tests {
    by_id: HashMap<TestId, Test>,
    unknown: Test,
}

impl std::ops::Index<TestId> for Tests {
    type Output = Test;

    fn index(&self, id: TestId) -> &Test {
        self.by_id.get(&id).unwrap_or(&self.unknown)
    }
}
