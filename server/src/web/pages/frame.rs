//! What every project page shares: its frame, its links and its words for things.

use axum::response::Html;
use steady_app::{Control, Heading, Link, Navigation, Page, Section, Span, Tab, spans};
use steady_core::analysis::{BranchIdx, Runner};
use steady_core::model::commit::Commit;
use steady_core::model::ids::{JobId, TestId};
use steady_core::model::job::Job;
use steady_core::model::signature::Signature;
use steady_core::model::target::Target;
use steady_core::model::test::Test;
use steady_core::model::time::Time;
use steady_core::text::format::duration;

use super::PageResult;
use crate::answers::{Scope, Tests, runner_page};
use crate::forge::Repository;

impl Scope {
    /// `json` is the matching route below the project's API, if there is one.
    pub(super) fn page(
        &self,
        tab: Tab,
        heading: Heading,
        sections: Vec<Section>,
        json: Option<String>,
    ) -> PageResult {
        self.refuse_unknown_filters()?;
        let project = self.project.name.to_string();
        let json = json.map(|route| format!("/api/v1/projects/{project}/{route}"));
        let last_result = self.project.latest_run_at.map(|at| self.ago(at));
        let navigation = Some(Navigation { base: self.path(""), project, tab, last_result });
        let page = Page {
            navigation,
            account: super::sign_in::account(&self.here.caller, &self.here.address),
            heading,
            sections,
            json,
            simulated: self.app.simulated,
            backfilling: self.app.is_backfilling(self.project.id),
        };
        Ok(Html(page.to_html()))
    }

    /// `below` is empty or starts with a slash.
    pub(super) fn path(&self, below: &str) -> String {
        format!("/{}{below}", self.project.name)
    }

    /// A page with these parameters, on the branch that this page was asked for.
    pub(super) fn path_with(&self, below: &str, pairs: &[(&str, &str)]) -> String {
        let branch = self.here.get("branch").map(|branch| ("branch", branch));
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .extend_pairs(branch)
            .finish();
        format!("{}{}{query}", self.path(below), if query.is_empty() { "" } else { "?" })
    }

    pub(super) fn commit_path(&self, commit: &Commit) -> String {
        self.path(&format!("/commits/{}", commit.sha))
    }

    pub(super) fn commit_link(&self, commit: &Commit) -> Link {
        Link::new(commit.sha.short(), self.commit_path(commit)).mono()
    }

    pub(super) fn target_link(&self, target: &Target) -> Link {
        Link::new(target.title(), self.path_with(&format!("/targets/{}", target.id()), &[]))
    }

    pub(super) fn test_link(&self, test: &Test) -> Link {
        Link::new(test_name(test), self.path_with(&format!("/tests/{}", test.key()), &[])).mono()
    }

    /// To the grid of the job's tests.
    pub(super) fn job_link(&self, id: JobId) -> Link {
        let job = &self.jobs[id];
        Link::new(&job.name, self.path_with("/tests", &[("job", &job_key(job))]))
    }

    /// The job that the query's `job` names.
    pub(super) fn chosen_job(&self) -> Option<JobId> {
        self.jobs.ids_where(|job| job_key(job) == self.here.text("job")).pop()
    }

    /// A button to a page of the project's forge, if it has one.
    pub(super) fn on_forge(&self, url: impl FnOnce(&Repository) -> String) -> Option<Control> {
        let repository = self.repository()?;
        Some(Control::Button(Link::outside(
            format!("Open on {} ↗", repository.forge_name()),
            Some(&url(&repository)),
        )))
    }

    pub(super) fn runner_link(&self, runner: &Runner) -> Link {
        Link::new(&runner.name, self.path(&runner_page(runner)))
    }

    pub(super) fn group_path(&self, signature: Signature) -> String {
        self.path(&format!("/failures/{signature}"))
    }

    /// A test's name, or else its job's.
    pub(super) fn subject_name(
        &self,
        tests: &Tests,
        test: Option<TestId>,
        job: JobId,
    ) -> (Link, String) {
        match test {
            Some(test) => (self.test_link(&tests[test]), suite_name(&tests[test]).into()),
            None => (self.job_link(job), "The job as a whole".into()),
        }
    }

    /// The commits after one and up to another, as the forge compares them.
    pub(super) fn range(&self, good: &Commit, bad: &Commit) -> Vec<Span> {
        let on_forge =
            self.repository().map(|repository| repository.compare_url(&good.sha, &bad.sha));
        let range = format!("{}...{}", good.sha.short(), bad.sha.short());
        let href =
            on_forge.unwrap_or_else(|| self.path(&format!("/compare/{}...{}", good.sha, bad.sha)));
        match bad.parent.as_ref().is_some_and(|parent| parent.agrees_with(&good.sha)) {
            true => spans![self.commit_link(bad), " (", Link::new("changes", href), ")"],
            false => spans![Link::new(range, href).mono()],
        }
    }

    /// The tracked branch whose findings the page shows.
    pub(super) fn judged_branch(&self) -> BranchIdx {
        self.analysis.branch(self.branch())
    }

    pub(super) fn ago(&self, time: Time) -> String {
        match self.now.seconds_since(time) {
            ..10.0 => "just now".into(),
            seconds => format!("{} ago", duration(seconds)),
        }
    }
}

/// A job's name in URLs.
pub fn job_key(job: &Job) -> String {
    job.key().short_hex()
}

/// An error outside any test has its suite for a name.
pub fn test_name(test: &Test) -> &str {
    [&*test.name, &*test.suite].into_iter().find(|name| !name.is_empty()).unwrap_or("(no name)")
}

/// Empty where it would repeat the name, as CTest's does.
pub fn suite_name(test: &Test) -> &str {
    if test_name(test) == test.suite { "" } else { &test.suite }
}

pub fn branch_name(branch: &str) -> &str {
    if branch.is_empty() { "the unnamed branch" } else { branch }
}

pub fn commit_title(commit: &Commit) -> String {
    commit.title.clone().unwrap_or_else(|| format!("Commit {}", commit.sha.short()))
}

/// `Dec 18`
pub fn day(time: Time) -> String {
    time.utc().format("%b %-d").to_string()
}

/// `Dec 18, 14:05`
pub fn moment(time: Time) -> String {
    time.utc().format("%b %-d, %H:%M").to_string()
}

pub fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// Joins the parts that are not empty with dots.
pub fn dotted(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.as_ref().is_empty()).collect();
    parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" · ")
}

pub fn target_name(target: &Target) -> String {
    dotted([target.title(), target.details()])
}
