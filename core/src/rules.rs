//! A project's own rules about its jobs, from `steady.toml`.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::job::{Job, Jobs};
use crate::run::Run;
use crate::target::Target;

/// A pattern in which `*` is any text and `?` any character. Brackets are common in job names,
/// so they mean nothing.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(from = "String", into = "String")]
pub struct Glob {
    text: String,
    matcher: WildMatch,
}

impl Glob {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, text: &str) -> bool {
        self.matcher.matches(text)
    }

    /// Whether this fits `workflow / name`, or the name alone, for any of a run's names.
    pub fn matches_job(&self, workflow: Option<&str>, names: &[&str]) -> bool {
        let workflow = workflow.unwrap_or_default();
        names.iter().any(|name| self.matches(&format!("{workflow} / {name}")) || self.matches(name))
    }
}

impl From<String> for Glob {
    fn from(text: String) -> Self {
        Self { matcher: WildMatch::new(&text), text }
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.text
    }
}

/// For each setting, the first matching rule that gives it wins.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(rename = "match")]
    pub pattern: Glob,
    pub os: Option<String>,
    pub cpu: Option<String>,
    pub device: Option<String>,
    pub backend: Option<String>,
    pub emulated: Option<bool>,
    pub rename: Option<String>,
    pub ignore: Option<bool>,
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

/// What the rules say about one run.
#[derive(Debug, Default)]
pub struct Ruling {
    pub target: Target,
    pub rename: Option<String>,
    pub ignore: bool,
}

pub fn apply(rules: &[Rule], workflow: Option<&str>, names: &[&str]) -> Ruling {
    let matching: Vec<&Rule> =
        rules.iter().filter(|rule| rule.pattern.matches_job(workflow, names)).collect();
    let first = |setting: fn(&Rule) -> &Option<String>| {
        matching.iter().find_map(|rule| setting(rule).clone())
    };
    Ruling {
        target: Target {
            os: first(|rule| &rule.os),
            cpu: first(|rule| &rule.cpu),
            device: first(|rule| &rule.device),
            backend: first(|rule| &rule.backend),
            emulated: matching.iter().find_map(|rule| rule.emulated).unwrap_or(false),
        },
        rename: first(|rule| &rule.rename),
        ignore: matching.iter().find_map(|rule| rule.ignore).unwrap_or(false),
    }
}

/// Which jobs must pass. With no `required` list, all but the `optional` ones must.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requirements<'a> {
    pub required: &'a [Glob],
    pub optional: &'a [Glob],
}

impl Requirements<'_> {
    pub fn requires_run(&self, run: &Run, jobs: &Jobs) -> bool {
        let (workflow, names) = (run.workflow.as_deref(), &[&*run.name, &jobs[run.job].name]);
        let any = |globs: &[Glob]| globs.iter().any(|glob| glob.matches_job(workflow, names));
        (self.required.is_empty() || any(self.required)) && !any(self.optional)
    }
}
