//! Jobs: the same from commit to commit, on one target.

use std::collections::HashMap;
use std::ops::Index;

use crate::digest::Digest;
use crate::ids::JobId;
use crate::job_name;
use crate::params::Params;
use crate::rules::{self, Rule};
use crate::target::Target;
use crate::words::DeviceOrigin;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Job {
    /// The workflow's file where known, else its name, else empty.
    pub workflow: String,
    pub name: String,
    pub target: Target,
}

impl Job {
    pub fn key(&self) -> Digest {
        Digest::of(&[&self.workflow, &self.name, &self.target.id()])
    }

    /// `test (gfx942)`: its name, with its target unless the name says that.
    pub fn label(&self) -> String {
        let target = self.target.title();
        if self.target.is_blank() || self.name.to_lowercase().contains(&target.to_lowercase()) {
            return self.name.clone();
        }
        format!("{} ({target})", self.name)
    }

    /// Shared by the jobs that differ only in their target.
    pub fn name_key(&self) -> Digest {
        Digest::of(&[&self.workflow, &self.name])
    }
}

/// Which job a run belongs to.
#[derive(Clone, Debug)]
pub struct Placement {
    pub job: Job,
    pub device_origin: Option<DeviceOrigin>,
    pub shard: Option<u32>,
    pub shards: Option<u32>,
}

/// A given value outranks a rule, which outranks the name. `None` if a rule ignores the job.
pub fn place(params: &Params, rules: &[Rule]) -> Option<Placement> {
    let named = job_name::read(params.name());
    let ruling = rules::apply(rules, params.workflow.as_deref(), &[params.name(), &named.job]);
    if ruling.ignore {
        return None;
    }
    let device_origin = [
        (DeviceOrigin::Detected, params.device.is_some() && params.detected == Some(true)),
        (DeviceOrigin::Given, params.device.is_some()),
        (DeviceOrigin::Rule, ruling.target.device.is_some()),
        (DeviceOrigin::Name, named.target.device.is_some()),
    ]
    .into_iter()
    .find_map(|(origin, applies)| applies.then_some(origin));
    let job = Job {
        workflow: params.workflow_file.clone().or(params.workflow.clone()).unwrap_or_default(),
        name: ruling.rename.unwrap_or(named.job),
        target: params.target().or(ruling.target).or(named.target),
    };
    let (shard, shards) = (params.shard.or(named.shard), params.shards.or(named.shards));
    Some(Placement { job, device_origin, shard, shards })
}

/// A project's jobs by id.
#[derive(Clone, Debug, Default)]
pub struct Jobs {
    by_id: HashMap<JobId, Job>,
    unknown: Job,
}

impl Jobs {
    pub fn iter(&self) -> impl Iterator<Item = (JobId, &Job)> {
        self.by_id.iter().map(|(&id, job)| (id, job))
    }

    pub fn ids_where(&self, wanted: impl Fn(&Job) -> bool) -> Vec<JobId> {
        self.iter().filter(|(_, job)| wanted(job)).map(|(id, _)| id).collect()
    }
}

impl FromIterator<(JobId, Job)> for Jobs {
    fn from_iter<I: IntoIterator<Item = (JobId, Job)>>(jobs: I) -> Self {
        Self { by_id: jobs.into_iter().collect(), unknown: Job::default() }
    }
}

impl Index<JobId> for Jobs {
    type Output = Job;

    /// A job that arrived after this list was read has no name yet.
    fn index(&self, id: JobId) -> &Job {
        self.by_id.get(&id).unwrap_or(&self.unknown)
    }
}
