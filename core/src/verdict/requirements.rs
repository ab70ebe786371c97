//! Which jobs must pass, and who looks after which tests.

use serde::Deserialize;

use crate::model::job::{Job, Jobs};
use crate::model::run::Run;
use crate::text::glob::Glob;

/// Which jobs must pass. With no `required` list, all but the `optional` ones must.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requirements<'a> {
    pub required: &'a [Glob],
    pub optional: &'a [Glob],
}

impl Requirements<'_> {
    pub fn requires_run(&self, run: &Run, jobs: &Jobs) -> bool {
        let workflow = run.workflow.as_deref();
        let names = &[&*run.name, &jobs[run.job].name];
        let any = |globs: &[Glob]| globs.iter().any(|glob| glob.matches_job(workflow, names));
        (self.required.is_empty() || any(self.required)) && !any(self.optional)
    }
}

/// Who looks after some tests. The first owner whose patterns all fit has it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Owner {
    #[serde(alias = "owner")]
    pub name: String,
    /// Over `suite::name`, or either alone.
    #[serde(rename = "match")]
    pub tests: Option<Glob>,
    /// Over `workflow / name`, or the name alone.
    pub job: Option<Glob>,
    pub device: Option<Glob>,
}

impl Owner {
    /// `test` is a suite and a name, or `None` for the job as a whole.
    pub fn owns(&self, test: Option<(&str, &str)>, job: &Job) -> bool {
        let fits_test = |glob: &Glob| {
            test.is_some_and(|(suite, name)| {
                [&format!("{suite}::{name}"), suite, name].iter().any(|text| glob.matches(text))
            })
        };
        let fits_device =
            |glob: &Glob| job.target.device.as_ref().is_some_and(|device| glob.matches(device));
        self.tests.as_ref().is_none_or(fits_test)
            && self
                .job
                .as_ref()
                .is_none_or(|glob| glob.matches_job(Some(&job.workflow), &[&job.name]))
            && self.device.as_ref().is_none_or(fits_device)
    }
}
