//! What each CI system's variables reveal about a run. Only the variables named here are read.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::Value;
use steady_core::model::params::Params;
use steady_core::model::run::TAGS;

use super::git::repository_in;

/// This process's variables, and what they say of the CI system.
pub struct Environment {
    pub variables: Variables,
    pub ci: Option<Ci>,
}

impl Environment {
    pub fn of_process() -> Self {
        let as_text = |(name, value): (OsString, OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let variables = std::env::vars_os().filter_map(as_text).collect();
        Self { ci: read(&variables), variables }
    }
}

pub struct Variables(HashMap<String, String>);

impl Variables {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.trim()))
    }

    /// Empty means unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.even_if_empty(name).filter(|value| !value.is_empty())
    }

    pub fn even_if_empty(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim())
    }

    fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    /// The `branch` of a tag's run, from the tag's name.
    fn tag(&self, name: &str) -> Option<String> {
        Some(format!("{TAGS}{}", self.get(name)?))
    }

    /// An attempt's number, from a count of retries.
    fn plus_one(&self, name: &str) -> Option<String> {
        Some(self.get(name)?.parse::<u32>().ok()?.saturating_add(1).to_string())
    }
}

impl FromIterator<(String, String)> for Variables {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}

#[derive(Default)]
pub struct Ci {
    pub name: &'static str,
    pub repository: Option<String>,
    /// The commit and where it ran; void if a flag names another commit.
    pub commit: Params,
    pub run: Params,
    pub machine: Params,
    /// Whether the legs of a matrix get names of their own.
    pub names_legs: bool,
    /// A folder that is emptied between jobs.
    pub job_folder: Option<PathBuf>,
}

/// Values that are not what their name promises, such as a commit of `HEAD`, count as unset.
fn known<const N: usize>(pairs: [(&str, Option<&str>); N]) -> Params {
    let mut params = Params::default();
    for (name, value) in pairs {
        let _ = params.set(name, value.unwrap_or_default());
    }
    params
}

fn yes(condition: bool) -> Option<&'static str> {
    condition.then_some("true")
}

fn read(env: &Variables) -> Option<Ci> {
    // Gitea and Forgejo set GitHub's variables too, so they are tested first.
    let mut ci = if env.first(&["GITEA_ACTIONS", "FORGEJO_ACTIONS"]).is_some() {
        actions(env, "Gitea Actions", "GITHUB_RUN_NUMBER")
    } else if env.get("GITHUB_ACTIONS").is_some() {
        actions(env, "GitHub Actions", "GITHUB_RUN_ID")
    } else if env.get("GITLAB_CI").is_some() {
        gitlab(env)
    } else if env.get("BUILDKITE").is_some() {
        buildkite(env)
    } else if env.get("JENKINS_URL").is_some() {
        jenkins(env)
    } else {
        return None;
    };
    ci.machine = ci
        .machine
        .or(&known([("os", Some(std::env::consts::OS)), ("cpu", Some(std::env::consts::ARCH))]));
    Some(ci)
}

fn actions(env: &Variables, name: &'static str, run_in_links: &str) -> Ci {
    let event_file = env.get("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
    let event: Value =
        event_file.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    let repository = env.get("GITHUB_REPOSITORY");
    let link = || {
        let server = env.get("GITHUB_SERVER_URL")?.trim_end_matches('/');
        Some(format!(
            "{server}/{}/actions/runs/{}",
            repository?,
            env.first(&[run_in_links, "GITHUB_RUN_ID"])?
        ))
    };
    let workflow_file = env
        .get("GITHUB_WORKFLOW_REF")
        .and_then(|reference| reference.split('@').next()?.rsplit('/').next());
    let cpu = env.get("RUNNER_ARCH").map(|arch| match arch.to_lowercase().as_str() {
        "x64" | "amd64" => "x86_64".into(),
        "arm64" => "aarch64".into(),
        other => other.to_owned(),
    });
    Ci {
        name,
        repository: repository.map(Into::into),
        commit: actions_commit(env, &event),
        run: known([
            ("job", env.get("GITHUB_JOB")),
            ("workflow", env.get("GITHUB_WORKFLOW")),
            ("workflow_file", workflow_file),
            ("event", env.get("GITHUB_EVENT_NAME")),
            ("build", env.get("GITHUB_RUN_ID")),
            ("attempt", env.get("GITHUB_RUN_ATTEMPT")),
            ("url", link().as_deref()),
        ]),
        machine: known([
            ("runner", env.get("RUNNER_NAME")),
            ("os", env.get("RUNNER_OS").map(str::to_lowercase).as_deref()),
            ("cpu", cpu.as_deref()),
        ]),
        names_legs: false,
        job_folder: env.get("RUNNER_TEMP").map(Into::into),
    }
}

fn actions_commit(env: &Variables, event: &Value) -> Params {
    let text = |pointer: &str| event.pointer(pointer)?.as_str();
    let number = |pointer: &str| event.pointer(pointer).map(Value::to_string);
    let differ = |one: &str, other: &str| {
        ["id", "full_name"].iter().any(|key| {
            event.pointer(&format!("{one}/{key}")) != event.pointer(&format!("{other}/{key}"))
        })
    };
    let sha = env.get("GITHUB_SHA");
    let reference = env.get("GITHUB_REF").unwrap_or_default();
    if let Some(head) = text("/pull_request/head/sha") {
        // On `pull_request`, GITHUB_SHA is a temporary merge; on `pull_request_target`, the base.
        let merge = sha.filter(|sha| *sha != head && reference.starts_with("refs/pull/"));
        return known([
            ("commit", Some(head)),
            ("tested", merge),
            ("title", text("/pull_request/title")),
            ("pr", number("/pull_request/number").as_deref()),
            ("branch", env.get("GITHUB_HEAD_REF").or(text("/pull_request/head/ref"))),
            ("base", text("/pull_request/base/sha")),
            ("base_branch", env.get("GITHUB_BASE_REF").or(text("/pull_request/base/ref"))),
            ("fork", yes(differ("/pull_request/head/repo", "/pull_request/base/repo"))),
        ]);
    }
    // Such a job runs on the default branch, but reports on the run that started it.
    if let Some(head) = text("/workflow_run/head_sha") {
        return known([
            ("commit", Some(head)),
            ("branch", text("/workflow_run/head_branch")),
            (
                "pr",
                number("/workflow_run/pull_requests/0/number")
                    .as_deref()
                    .filter(|_| text("/workflow_run/event") != Some("push")),
            ),
            ("fork", yes(differ("/workflow_run/head_repository", "/workflow_run/repository"))),
        ]);
    }
    let is_pushed = reference.starts_with("refs/heads/") || reference.starts_with(TAGS);
    known([
        ("commit", sha),
        ("title", text("/head_commit/message")),
        ("committed_at", text("/head_commit/timestamp")),
        ("branch", env.get("GITHUB_HEAD_REF").or(is_pushed.then_some(reference))),
        ("pr", reference.strip_prefix("refs/pull/").and_then(|rest| rest.split('/').next())),
        ("base_branch", env.get("GITHUB_BASE_REF")),
    ])
}

fn gitlab(env: &Variables) -> Ci {
    let source_sha = env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA");
    let branch = env.first(&["CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH"]);
    let is_fork =
        env.get("CI_MERGE_REQUEST_SOURCE_PROJECT_ID") != env.get("CI_MERGE_REQUEST_PROJECT_ID");
    // The legs of a matrix (`job: [a, b]`) are numbered too, but each is a job of its own.
    let is_matrix = env.get("CI_JOB_NAME").is_some_and(|name| name.ends_with(']'));
    let shard = env.get("CI_NODE_INDEX").filter(|_| !is_matrix);
    Ci {
        name: "GitLab",
        repository: env.get("CI_PROJECT_PATH").map(Into::into),
        commit: known([
            ("commit", source_sha.or(env.get("CI_COMMIT_SHA"))),
            ("tested", source_sha.and(env.get("CI_COMMIT_SHA"))),
            ("title", env.first(&["CI_MERGE_REQUEST_TITLE", "CI_COMMIT_TITLE"])),
            ("branch", env.tag("CI_COMMIT_TAG").as_deref().or(branch)),
            ("pr", env.first(&["CI_MERGE_REQUEST_IID", "CI_EXTERNAL_PULL_REQUEST_IID"])),
            ("base", env.get("CI_MERGE_REQUEST_DIFF_BASE_SHA")),
            ("base_branch", env.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")),
            ("fork", yes(is_fork)),
        ]),
        run: known([
            ("job", env.get("CI_JOB_NAME")),
            ("workflow", env.get("CI_CONFIG_PATH")),
            ("event", env.get("CI_PIPELINE_SOURCE")),
            ("build", env.get("CI_PIPELINE_ID")),
            ("id", env.get("CI_JOB_ID")),
            ("attempt", env.plus_one("CI_JOB_RETRY_COUNT").as_deref()),
            ("shard", shard),
            ("shards", shard.and(env.get("CI_NODE_TOTAL"))),
            ("started_at", env.get("CI_JOB_STARTED_AT")),
            ("url", env.get("CI_JOB_URL")),
        ]),
        machine: known([("runner", env.get("CI_RUNNER_DESCRIPTION"))]),
        names_legs: true,
        job_folder: None,
    }
}

fn jenkins(env: &Variables) -> Ci {
    let branch = env
        .first(&["CHANGE_BRANCH", "BRANCH_NAME"])
        .or(env.get("GIT_BRANCH").map(|branch| branch.strip_prefix("origin/").unwrap_or(branch)));
    // A multibranch pipeline's name ends in the branch, which is no part of the workflow.
    let workflow = env.get("JOB_NAME").map(|name| match name.rsplit_once('/') {
        Some((pipeline, _)) if env.get("BRANCH_NAME").is_some() => pipeline,
        _ => name,
    });
    Ci {
        name: "Jenkins",
        repository: env.get("GIT_URL").and_then(repository_in),
        commit: known([
            ("commit", env.get("GIT_COMMIT")),
            ("title", env.get("CHANGE_TITLE")),
            ("branch", env.tag("TAG_NAME").as_deref().or(branch)),
            ("pr", env.get("CHANGE_ID")),
            ("base_branch", env.get("CHANGE_TARGET")),
            ("fork", yes(env.get("CHANGE_FORK").is_some())),
        ]),
        run: known([
            ("job", env.get("STAGE_NAME")),
            ("workflow", workflow),
            ("build", env.get("BUILD_NUMBER")),
            ("url", env.get("BUILD_URL")),
        ]),
        machine: known([("runner", env.get("NODE_NAME"))]),
        ..Ci::default()
    }
}

fn buildkite(env: &Variables) -> Ci {
    let repository = env.get("BUILDKITE_REPO").and_then(repository_in);
    let pull_repository = env.get("BUILDKITE_PULL_REQUEST_REPO").and_then(repository_in);
    Ci {
        name: "Buildkite",
        commit: known([
            ("commit", env.get("BUILDKITE_COMMIT")),
            ("branch", env.tag("BUILDKITE_TAG").as_deref().or(env.get("BUILDKITE_BRANCH"))),
            ("pr", env.get("BUILDKITE_PULL_REQUEST")),
            ("base_branch", env.get("BUILDKITE_PULL_REQUEST_BASE_BRANCH")),
            ("fork", yes(pull_repository.is_some() && pull_repository != repository)),
        ]),
        run: known([
            ("job", env.first(&["BUILDKITE_LABEL", "BUILDKITE_STEP_KEY"])),
            ("workflow", env.get("BUILDKITE_PIPELINE_SLUG")),
            ("event", env.get("BUILDKITE_SOURCE")),
            ("build", env.get("BUILDKITE_BUILD_ID")),
            ("id", env.get("BUILDKITE_JOB_ID")),
            ("attempt", env.plus_one("BUILDKITE_RETRY_COUNT").as_deref()),
            ("shard", env.get("BUILDKITE_PARALLEL_JOB")),
            ("shards", env.get("BUILDKITE_PARALLEL_JOB_COUNT")),
            ("url", env.get("BUILDKITE_BUILD_URL")),
        ]),
        machine: known([("runner", env.get("BUILDKITE_AGENT_NAME"))]),
        repository,
        names_legs: true,
        job_folder: None,
    }
}
