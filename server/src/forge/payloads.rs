//! Reads GitHub's and Gitea's JSON into facts. Their schemas disagree with each other and with
//! what they send, so only what identifies an object is required, and no word is an error.

use std::borrow::Cow;

use serde_json::Value;
use steady_core::derive::forge::update::{ForgePull, ForgeUpdate};
use steady_core::derive::forge::{BuildFact, CheckPlace, Fact, JobFact, StatusFact};
use steady_core::model::enums::{Forge, PullState, RunState};
use steady_core::model::ids::Sha;
use steady_core::model::params::Params;
use steady_core::model::run::TAGS;
use steady_core::model::time::Time;
use steady_core::text::secrets::{mask, mask_name};
use steady_core::text::{clean_name, first_line};

use super::Repository;

/// A name or an id.
pub fn text(value: &Value) -> Option<String> {
    masked(value, mask_name)
}

/// A title, a description or a link.
fn prose(value: &Value) -> Option<String> {
    masked(value, mask)
}

fn masked(value: &Value, mask: fn(&str) -> Cow<'_, str>) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => {
            Some(clean_name(&mask(text.trim())).into_owned())
        }
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Gitea writes an unset time as the year 1970 or 1.
pub fn time(value: &Value) -> Option<Time> {
    value.as_str()?.parse().ok().filter(|time: &Time| time.day() > 0)
}

pub fn sha(value: &Value) -> Option<Sha> {
    value.as_str().filter(|sha| sha.bytes().any(|digit| digit != b'0'))?.parse().ok()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn file_name(path: &str) -> Option<String> {
    Some(path.split('@').next()?.rsplit('/').next()?.to_owned()).filter(|name| !name.is_empty())
}

fn state(object: &Value) -> RunState {
    let status = object["status"].as_str().unwrap_or_default();
    let word = if status == "completed" {
        object["conclusion"].as_str().unwrap_or_default()
    } else {
        status
    };
    match word {
        "queued" | "waiting" | "requested" | "pending" | "blocked" => RunState::Queued,
        "in_progress" | "running" => RunState::Running,
        "success" => RunState::Passed,
        "failure" | "timed_out" | "startup_failure" => RunState::Failed,
        "cancelled" => RunState::Cancelled,
        "skipped" | "neutral" => RunState::Skipped,
        _ if status == "completed" => RunState::Unknown,
        // A new word for a state on the way must not outrank the result that follows it.
        _ => RunState::Queued,
    }
}

/// `refs/heads/main`, `refs/pull/1/head`, or as Gitea's tasks have it, `main` or `#1`.
/// A tag keeps its `refs/tags/`, by which its runs stay out of every branch.
fn place_of_ref(reference: &str) -> CheckPlace {
    let pull = reference
        .strip_prefix("refs/pull/")
        .and_then(|rest| rest.split('/').next())
        .or(reference.strip_prefix('#'));
    let branch = reference.strip_prefix("refs/heads/").or(Some(reference).filter(|name| {
        name.starts_with(TAGS) || !(name.starts_with('#') || name.starts_with("refs/"))
    }));
    CheckPlace {
        pr: pull.and_then(|number| number.parse().ok()),
        branch: branch.filter(|name| !name.is_empty()).map(Into::into),
        ..CheckPlace::default()
    }
}

fn event_name(value: &Value) -> Option<String> {
    text(value)
        .map(|event| if event == "pull_request_sync" { "pull_request".into() } else { event })
}

/// Collects the facts of one delivery or reply. Each method gives `None` for an object that lacks
/// what identifies it, and otherwise the commit that it is about.
pub struct Reader<'a> {
    repository: &'a Repository,
    pub update: ForgeUpdate,
}

impl<'a> Reader<'a> {
    pub fn new(repository: &'a Repository) -> Self {
        Self { repository, update: ForgeUpdate::default() }
    }

    fn add(&mut self, commit: Sha, fact: Fact) -> Option<Sha> {
        self.update.commits.entry(commit.clone()).or_default().1.push(fact);
        Some(commit)
    }

    fn describe(&mut self, commit: &Sha, message: &Value, at: &Value, parent: Option<Sha>) {
        let title = message
            .as_str()
            .map(|message| clean_name(&mask(first_line(message))).into_owned())
            .filter(|title| !title.is_empty());
        let about = Params { title, committed_at: time(at), parent, ..Params::default() };
        self.update.commits.entry(commit.clone()).or_default().0.merge(&about);
    }

    /// The first of the open pulls that GitHub lists, leaving out those into other repositories.
    fn listed_pull(&self, object: &Value) -> CheckPlace {
        let own = |pull: &&Value| {
            object["repository"]["id"].is_null()
                || pull["base"]["repo"]["id"] == object["repository"]["id"]
        };
        let pull = items(&object["pull_requests"]).iter().find(own).unwrap_or(&Value::Null);
        CheckPlace {
            pr: number(&pull["number"]),
            base_branch: text(&pull["base"]["ref"]),
            ..CheckPlace::default()
        }
    }

    pub fn repository(&mut self, repository: &Value) {
        self.update.default_branch = text(&repository["default_branch"]);
    }

    pub fn build(&mut self, run: &Value, workflow_name: Option<String>) -> Option<Sha> {
        let (commit, path) = (sha(&run["head_sha"])?, text(&run["path"]).unwrap_or_default());
        let place = match self.repository.forge {
            Forge::Gitea => {
                place_of_ref(path.split_once('@').map_or("", |(_, reference)| reference))
            }
            Forge::Github => {
                let is_pull =
                    run["event"].as_str().is_some_and(|event| event.starts_with("pull_request"));
                // A deleted fork leaves a null behind.
                let head = &run["head_repository"];
                let fork = if head.is_object() {
                    head["id"] != run["repository"]["id"]
                } else {
                    is_pull && run.get("head_repository").is_some()
                };
                CheckPlace { branch: text(&run["head_branch"]), fork, ..self.listed_pull(run) }
            }
        };
        let title = if self.repository.forge == Forge::Gitea {
            &run["display_title"]
        } else {
            &run["head_commit"]["message"]
        };
        self.describe(&commit, title, &run["head_commit"]["timestamp"], None);
        let build = BuildFact {
            id: text(&run["id"])?,
            suite: text(&run["check_suite_id"]),
            name: text(&run["name"]).or(workflow_name),
            file: file_name(&path),
            event: event_name(&run["event"]),
            place,
            attempt: number(&run["run_attempt"]).unwrap_or(1),
            state: Some(state(run)),
            queued_at: time(&run["created_at"]),
            url: prose(&run["html_url"]),
        };
        self.add(commit, Fact::Build(build))
    }

    /// A workflow that its path filter keeps from starting on a pull.
    pub fn left_out(&mut self, commit: &Sha, pr: u32, name: &str, event: &str, path: &str) {
        let workflow = BuildFact {
            name: Some(name.into()),
            file: file_name(path),
            event: Some(event.into()),
            place: CheckPlace { pr: Some(pr), ..CheckPlace::default() },
            ..BuildFact::default()
        };
        self.add(commit.clone(), Fact::LeftOut(workflow));
    }

    /// What jobs, check runs and tasks have in common.
    fn sighting(object: &Value, started: &str, finished: &str) -> Option<JobFact> {
        let state = state(object);
        Some(JobFact {
            id: text(&object["id"])?,
            name: text(&object["name"])?,
            state: Some(state),
            conclusion: text(&object["conclusion"]),
            // GitHub gives a start to jobs that have not started.
            started_at: time(&object[started])
                .filter(|_| !matches!(state, RunState::Queued | RunState::Skipped)),
            finished_at: time(&object[finished]).filter(|_| state.is_finished()),
            url: prose(&object["html_url"]),
            ..JobFact::default()
        })
    }

    pub fn job(&mut self, job: &Value) -> Option<Sha> {
        let seen = Self::sighting(job, "started_at", "completed_at")?;
        let check_id = job["check_run_url"]
            .as_str()
            .and_then(|url| url.rsplit('/').next())
            .filter(|id| id.parse::<u64>().is_ok());
        let labels: Vec<String> = items(&job["labels"]).iter().filter_map(text).collect();
        let seen = JobFact {
            id: check_id.map_or(seen.id, Into::into),
            build: text(&job["run_id"]),
            workflow: text(&job["workflow_name"]),
            place: CheckPlace { branch: text(&job["head_branch"]), ..CheckPlace::default() },
            attempt: number(&job["run_attempt"])
                .unwrap_or(u32::from(self.repository.forge == Forge::Github)),
            queued_at: time(&job["created_at"]),
            runner: text(&job["runner_name"]),
            pool: text(&labels.join(",").into()),
            ..seen
        };
        self.add(sha(&job["head_sha"])?, Fact::Job(seen))
    }

    pub fn check(&mut self, check: &Value) -> Option<Sha> {
        let is_actions = check["app"]["slug"] == "github-actions";
        let links =
            [&check["details_url"], &check["html_url"]].map(|url| url.as_str().unwrap_or_default());
        let build =
            links.iter().find_map(|url| url.split_once("/actions/runs/")?.1.split('/').next());
        let seen = JobFact {
            build: build.filter(|id| is_actions && id.parse::<u64>().is_ok()).map(Into::into),
            suite: text(&check["check_suite"]["id"]),
            workflow: text(&check["app"]["name"]).filter(|_| !is_actions),
            place: CheckPlace {
                branch: text(&check["check_suite"]["head_branch"]),
                ..CheckPlace::default()
            },
            ..Self::sighting(check, "started_at", "completed_at")?
        };
        self.add(sha(&check["head_sha"])?, Fact::Check(seen))
    }

    pub fn task(&mut self, task: &Value) -> Option<Sha> {
        let url = prose(&task["url"]).or_else(|| {
            Some(format!(
                "{}/actions/runs/{}",
                self.repository.web_url(),
                text(&task["run_number"])?
            ))
        });
        let seen = JobFact {
            file: text(&task["workflow_id"]),
            event: event_name(&task["event"]),
            place: place_of_ref(&text(&task["head_branch"]).unwrap_or_default()),
            url,
            ..Self::sighting(task, "run_started_at", "updated_at")?
        };
        let commit = sha(&task["head_sha"])?;
        self.describe(&commit, &task["display_title"], &Value::Null, None);
        self.add(commit, Fact::Task(seen))
    }

    pub fn status(&mut self, commit: Sha, status: &Value, listed: bool) -> Option<Sha> {
        // Gitea's API gives its own links from the host on.
        let host = url::Url::parse(&self.repository.site).ok()?.origin().ascii_serialization();
        let url = prose(&status["target_url"])
            .map(|url| if url.starts_with('/') { format!("{host}{url}") } else { url });
        let status = StatusFact {
            number: status["id"].as_u64().unwrap_or_default(),
            listed,
            context: text(&status["context"]).unwrap_or("default".into()),
            state: text(&status["state"]).or(text(&status["status"])).unwrap_or_default(),
            description: prose(&status["description"]).unwrap_or_default(),
            url,
            at: time(&status["created_at"]).or(time(&status["updated_at"])).unwrap_or_default(),
        };
        self.add(commit, Fact::Status(status))
    }

    pub fn pull(&mut self, pull: &Value) -> Option<Sha> {
        let (head, base) = (&pull["head"], &pull["base"]);
        let (commit, pr) = (sha(&head["sha"])?, number(&pull["number"])?);
        self.update.pulls.push(ForgePull {
            number: pr,
            title: prose(&pull["title"]),
            author: text(&pull["user"]["login"]),
            state: match pull["state"].as_str() {
                Some("closed") if pull["merged"] == true || time(&pull["merged_at"]).is_some() => {
                    PullState::Merged
                }
                Some("closed") => PullState::Closed,
                _ => PullState::Open,
            },
            head: commit.clone(),
            base_branch: text(&base["ref"]),
            merged_at: time(&pull["merged_at"]),
            updated_at: time(&pull["updated_at"]).unwrap_or_default(),
        });
        let place = CheckPlace {
            // Once its branch is deleted, Gitea keeps the name only in the label.
            branch: text(&head["ref"])
                .filter(|name| !name.starts_with("refs/pull/"))
                .or(text(&head["label"])),
            pr: Some(pr),
            fork: head["repo"]["id"] != base["repo"]["id"],
            base: sha(&pull["merge_base"]).or(sha(&base["sha"])),
            base_branch: text(&base["ref"]),
        };
        self.add(commit, Fact::PullHead(place))
    }

    /// A commit as the API lists it, on `branch` if that is known.
    pub fn commit(&mut self, commit: &Value, branch: Option<&str>) -> Option<Sha> {
        let (own, details) = (sha(&commit["sha"])?, &commit["commit"]);
        self.describe(
            &own,
            &details["message"],
            &details["committer"]["date"],
            sha(&commit["parents"][0]["sha"]),
        );
        branch.map_or(Some(own.clone()), |branch| self.add(own, Fact::Branch(branch.into())))
    }

    /// Only the commit that a push ends on is built, and its list of the others is cut short.
    fn push(&mut self, push: &Value) -> Option<Sha> {
        let (commit, branch) =
            (sha(&push["after"])?, text(&push["ref"])?.strip_prefix("refs/heads/")?.to_owned());
        let is_one =
            push["total_commits"].as_u64().unwrap_or(items(&push["commits"]).len() as u64) == 1;
        // Gitea does not say whether a push was forced, in which case `before` is no parent.
        let parent = sha(&push["before"]).filter(|_| is_one && push["forced"] == false);
        self.describe(
            &commit,
            &push["head_commit"]["message"],
            &push["head_commit"]["timestamp"],
            parent,
        );
        self.add(commit, Fact::Branch(branch))
    }

    fn status_event(&mut self, body: &Value) -> Option<Sha> {
        let commit = sha(&body["sha"])?;
        if self.commit(&body["commit"], None).is_none() {
            self.describe(&commit, &body["commit"]["message"], &body["commit"]["timestamp"], None);
        }
        for branch in items(&body["branches"])
            .iter()
            .filter(|branch| sha(&branch["commit"]["sha"]).as_ref() == Some(&commit))
        {
            self.add(commit.clone(), Fact::Branch(text(&branch["name"])?));
        }
        self.status(commit, body, false)
    }

    fn merge_group(&mut self, group: &Value) -> Option<Sha> {
        let commit = sha(&group["head_sha"])?;
        self.describe(
            &commit,
            &group["head_commit"]["message"],
            &group["head_commit"]["timestamp"],
            None,
        );
        self.add(commit, Fact::Branch(place_of_ref(&text(&group["head_ref"])?).branch?))
    }

    /// Events that say nothing of checks are passed over.
    pub fn delivery(&mut self, event: &str, body: &Value) -> Result<Option<Sha>, String> {
        self.repository(&body["repository"]);
        let commit = match event {
            "workflow_job" => self.job(&body[event]),
            "workflow_run" => self.build(&body[event], text(&body["workflow"]["name"])),
            "check_run" => self.check(&body[event]),
            "status" => self.status_event(body),
            "pull_request" => self.pull(&body[event]),
            "merge_group" => self.merge_group(&body[event]),
            // A tag or a deleted branch has no place in a history.
            "push" => return Ok(self.push(body)),
            _ => return Ok(None),
        };
        commit.map(Some).ok_or_else(|| format!("this {event} lacks its id, its name or its commit"))
    }
}
