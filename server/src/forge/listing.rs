//! Lists what a forge holds from a time on, newest first, and plans the tasks that follow.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use steady_core::digest::Digest;
use steady_core::model::enums::Forge;
use steady_core::model::ids::Sha;
use steady_core::model::time::Time;
use steady_service::clock::now;
use steady_service::connection_notes;
use steady_store::{SyncTask, Visibility};

use super::api::{ForgeError, ForgeResult};
use super::payloads::{items, sha, text, time};
use super::sync::Syncer;
use super::tasks::Fetch;
use super::visibility;

/// GitHub gives no more for one filter, however many pages are asked for.
const MAX_RUNS_PER_FILTER: u64 = 1000;
/// Run between two pages, so that the newest commits show while a long listing goes on.
const TASKS_BETWEEN_PAGES: usize = 20;

fn statuses_of(commit: Sha, at: Option<Time>) -> SyncTask {
    Fetch::Statuses { commit }.task(String::new(), at.unwrap_or_else(now))
}

pub fn in_path(branch: &str) -> String {
    form_urlencoded::byte_serialize(branch.as_bytes()).collect::<String>().replace("%2F", "/")
}

impl Syncer {
    pub(super) async fn list_everything(&mut self, since: Time) -> ForgeResult<()> {
        let repository = self.read_repository().await?;
        self.apply(|reader| reader.repository(&repository)).await?;
        self.note(connection_notes::REPOSITORY_ID, text(&repository["id"]).as_deref()).await?;
        let mut branches = BTreeSet::from_iter(
            text(&repository["default_branch"])
                .into_iter()
                .chain(self.config().default_branch.clone()),
        );
        if !self.config().branches.is_empty() {
            let listed = self.api.all(self.api.pages("/branches", &[], "")).await;
            let names = self
                .carry_on("branches", listed)
                .await?
                .into_iter()
                .flatten()
                .filter_map(|branch| text(&branch["name"]));
            branches.extend(
                names.filter(|name| self.config().branches.iter().any(|glob| glob.matches(name))),
            );
        }

        let listed = self.list_builds(since).await;
        self.carry_on("workflow runs", listed).await?;
        if self.api.repository.forge == Forge::Gitea {
            let listed = self.list_tasks(since).await;
            self.carry_on("tasks", listed).await?;
        }
        let listed = self.list_pulls(since).await;
        self.carry_on("pulls", listed).await?;
        let listed = self.list_tags(since).await;
        self.carry_on("tags", listed).await?;
        for branch in &branches {
            let listed = self.list_commits(branch, since).await;
            self.carry_on(&format!("the commits of {branch}"), listed).await?;
            let listed = self.read_required_checks(branch).await;
            self.carry_on(&format!("the required checks of {branch}"), listed).await?;
        }
        Ok(())
    }

    /// Also notes whether it is public. One that the forge hides from Steady is not.
    async fn read_repository(&mut self) -> ForgeResult<Value> {
        let answer = self.api.object("").await;
        let said = match &answer {
            Ok(described) => visibility::read(described, &self.api.repository),
            Err(ForgeError::NotFound(_)) => Some(Visibility::Private),
            Err(_) => None,
        };
        if let Some(said) = said {
            self.store().note_visibility(self.project, &said, now()).await?;
        }
        answer
    }

    /// A part that the forge lacks or withholds must not stop the others.
    async fn carry_on<T>(&mut self, what: &str, outcome: ForgeResult<T>) -> ForgeResult<Option<T>> {
        let (found, problem) = match outcome {
            Ok(found) => (Some(found), None),
            Err(ForgeError::NotFound(_)) => (None, None),
            Err(ForgeError::Forbidden(_))
                if what == "workflow runs" && self.api.repository.forge == Forge::Gitea =>
            {
                let why = "Before 1.26, Gitea lists runs only for the repository's owner. Steady reads tasks and statuses \
                           instead; for logs and artifacts too, use an owner's token or add the webhook.";
                (None, Some(why.to_owned()))
            }
            Err(error @ ForgeError::Forbidden(_)) => (None, Some(error.to_string())),
            Err(error) => return Err(error),
        };
        self.note_problem(what, problem).await?;
        Ok(found)
    }

    async fn list_builds(&mut self, since: Time) -> ForgeResult<()> {
        if self.api.repository.forge == Forge::Gitea {
            let workflows = self.api.object("/actions/workflows").await.unwrap_or_default();
            let names = items(&workflows["workflows"])
                .iter()
                .filter_map(|workflow| text(&workflow["id"]).zip(text(&workflow["name"])));
            return self.list_builds_by(&[], since, &names.collect()).await.map(drop);
        }
        let mut filter = format!(">={since}");
        while let Some(oldest) =
            self.list_builds_by(&[("created", &filter)], since, &HashMap::new()).await?
        {
            let rest = format!("{since}..{oldest}");
            if std::mem::replace(&mut filter, rest) == filter {
                break;
            }
        }
        Ok(())
    }

    /// Returns the time of the oldest build listed, if the listing was cut short.
    async fn list_builds_by(
        &mut self,
        filter: &[(&str, &str)],
        since: Time,
        names: &HashMap<String, String>,
    ) -> ForgeResult<Option<Time>> {
        let (mut pages, mut oldest) =
            (self.api.pages("/actions/runs", filter, "workflow_runs"), None);
        while let Some(runs) = self.api.next_page(&mut pages).await? {
            // A re-run keeps its old `created_at`, and a Gitea run has none.
            let time_of = |run: &Value| {
                ["run_started_at", "started_at", "created_at", "completed_at"]
                    .iter()
                    .find_map(|field| time(&run[field]))
            };
            let recent: Vec<&Value> =
                runs.iter().filter(|run| time_of(run).is_none_or(|at| at >= since)).collect();
            let mut tasks = Vec::new();
            self.apply(|reader| {
                for &run in &recent {
                    let name = text(&run["path"])
                        .and_then(|path| names.get(path.split('@').next()?).cloned());
                    let (Some(commit), Some(build)) = (reader.build(run, name), run["id"].as_u64())
                    else {
                        continue;
                    };
                    let changes = [
                        "status",
                        "conclusion",
                        "run_attempt",
                        "updated_at",
                        "started_at",
                        "completed_at",
                    ]
                    .map(|field| run[field].to_string());
                    // The jobs of an unfinished build change while the build itself does not.
                    let version = if run["status"] == "completed" {
                        Digest::of(&[&changes.join(" ")]).short_hex()
                    } else {
                        now().to_string()
                    };
                    tasks.push(
                        Fetch::Jobs {
                            commit: commit.clone(),
                            build: build.to_string(),
                            is_finished: run["status"] == "completed",
                        }
                        .task(version, time_of(run).unwrap_or_else(now)),
                    );
                    tasks.push(statuses_of(commit, time_of(run)));
                }
            })
            .await?;
            self.plan_and_work(tasks).await?;
            oldest = runs.iter().filter_map(|run| time(&run["created_at"])).chain(oldest).min();
            if !runs.is_empty()
                && recent.iter().all(|run| time_of(run).is_none())
                && recent.len() < runs.len()
            {
                break;
            }
        }
        Ok(oldest.filter(|_| {
            pages.seen >= MAX_RUNS_PER_FILTER && pages.total.is_none_or(|total| total >= pages.seen)
        }))
    }

    async fn list_tasks(&mut self, since: Time) -> ForgeResult<()> {
        let mut pages = self.api.pages("/actions/tasks", &[], "workflow_runs");
        while let Some(mut listed) = self.api.next_page(&mut pages).await? {
            listed.retain(|task| time(&task["updated_at"]).is_none_or(|at| at >= since));
            let mut tasks = Vec::new();
            let plan = |commit, task: &Value| statuses_of(commit, time(&task["run_started_at"]));
            self.apply(|reader| {
                tasks.extend(listed.iter().filter_map(|task| Some(plan(reader.task(task)?, task))))
            })
            .await?;
            self.plan_and_work(tasks).await?;
            if listed.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// All that changed lately, and those that are open however old.
    async fn list_pulls(&mut self, since: Time) -> ForgeResult<()> {
        let order =
            if self.api.repository.forge == Forge::Github { "updated" } else { "recentupdate" };
        for (state, since) in [("all", since), ("open", Time(0))] {
            let mut pages = self.api.pages(
                "/pulls",
                &[("state", state), ("sort", order), ("direction", "desc")],
                "",
            );
            while let Some(mut pulls) = self.api.next_page(&mut pages).await? {
                let listed = pulls.len();
                pulls.retain(|pull| time(&pull["updated_at"]).is_none_or(|at| at >= since));
                let mut tasks = Vec::new();
                let plan = |commit, pull: &Value| statuses_of(commit, time(&pull["updated_at"]));
                self.apply(|reader| {
                    tasks.extend(
                        pulls.iter().filter_map(|pull| Some(plan(reader.pull(pull)?, pull))),
                    )
                })
                .await?;
                self.plan_and_work(if state == "all" { tasks } else { Vec::new() }).await?;
                if pulls.len() < listed {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Follows first parents only: the other commits that a merge brings in were a pull's.
    async fn list_commits(&mut self, branch: &str, since: Time) -> ForgeResult<()> {
        let mut query = vec![("sha", branch)];
        if self.api.repository.forge == Forge::Gitea {
            query.extend([("stat", "false"), ("verification", "false"), ("files", "false")]);
        }
        let (mut pages, mut expected) = (self.api.pages("/commits", &query, ""), None);
        while let Some(commits) = self.api.next_page(&mut pages).await? {
            let (mut tasks, mut is_past) = (Vec::new(), false);
            self.apply(|reader| {
                for commit in &commits {
                    let at = time(&commit["commit"]["committer"]["date"]);
                    // The head counts however old it is.
                    is_past |= expected.is_some() && at.is_some_and(|at| at < since);
                    if !is_past
                        && expected.as_ref().is_none_or(|expected| *expected == sha(&commit["sha"]))
                    {
                        tasks.extend(
                            reader
                                .commit(commit, Some(branch))
                                .map(|commit| statuses_of(commit, at)),
                        );
                        expected = Some(sha(&commit["parents"][0]["sha"]));
                    }
                }
            })
            .await?;
            self.plan_and_work(tasks).await?;
            if is_past {
                break;
            }
        }
        Ok(())
    }

    async fn read_required_checks(&mut self, branch: &str) -> ForgeResult<()> {
        let in_path = in_path(branch);
        let about = self.api.object(&format!("/branches/{in_path}")).await?;
        let protection = &about["protection"]["required_status_checks"];
        let on_gitea = items(&about["status_check_contexts"])
            .iter()
            .filter(|_| about["enable_status_check"] == true);
        let mut required: BTreeSet<String> =
            items(&protection["contexts"]).iter().chain(on_gitea).filter_map(text).collect();
        required.extend(
            items(&protection["checks"]).iter().filter_map(|check| text(&check["context"])),
        );
        if self.api.repository.forge == Forge::Github {
            // Plans and versions without rulesets refuse the question.
            let rules = match self
                .api
                .all(self.api.pages(&format!("/rules/branches/{in_path}"), &[], ""))
                .await
            {
                Err(ForgeError::NotFound(_) | ForgeError::Forbidden(_)) => Vec::new(),
                rules => rules?,
            };
            let checks =
                rules.iter().flat_map(|rule| items(&rule["parameters"]["required_status_checks"]));
            required.extend(checks.filter_map(|check| text(&check["context"])));
        }
        let lines = Vec::from_iter(required).join("\n");
        self.note(
            &format!("{}{branch}", connection_notes::REQUIRED),
            Some(&*lines).filter(|lines| !lines.is_empty()),
        )
        .await
    }

    async fn plan_and_work(&mut self, tasks: Vec<SyncTask>) -> ForgeResult<()> {
        self.store().plan_tasks(self.project, tasks).await?;
        self.work(TASKS_BETWEEN_PAGES).await.map(drop)
    }
}
