//! Announces what needs attention to webhooks, once per event.
//!
//! What has been announced, and what is still to be sent, is kept in the database.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use steady_core::analysis::BranchIdx;
use steady_core::model::enums::{AlertEvent, Cause};
use steady_core::model::target::{Target, on_targets};
use steady_core::model::time::{DAY_MS, HOUR_MS, MINUTE_MS, Time};
use steady_core::text::format::count;
use steady_core::text::glob::Glob;
use steady_store::{Alert, AlertChanges, Project};

use crate::answers::{Concern, Scope, TargetHealth};
use crate::forge::{notes, variable};
use crate::http_client;
use crate::web::{App, RequestContext, WebResult, now};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Some events come with time alone, such as a job that no runner takes.
const LOOK_AT_LEAST_EVERY_MS: i64 = 5 * MINUTE_MS;
/// What the runs showed longer ago than this is history.
const NEWS_MS: i64 = 6 * HOUR_MS;
/// A finding that is withdrawn and made again within this time is the same event.
const SAME_EVENT_MS: i64 = 3 * DAY_MS;
/// More events of a kind than this at once share a message.
const MAX_MESSAGES: usize = 3;
const MAX_LINES: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_RETRY_MS: i64 = 2000;
const MAX_TRIES: u32 = 32;

/// Where some alerts go. A list that is left out allows everything.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// A webhook's address is a secret, so this names the variable that holds it.
    pub url_env: String,
    #[serde(default)]
    events: Vec<AlertEvent>,
    /// Over a target's device, backend, system or processor.
    #[serde(default)]
    targets: Vec<Glob>,
    #[serde(default)]
    owners: Vec<String>,
}

impl Route {
    fn wants(&self, event: AlertEvent) -> bool {
        self.events.is_empty() || self.events.contains(&event)
    }

    fn covers_target(&self, target: &Target) -> bool {
        let names = [&target.device, &target.backend, &target.os, &target.cpu];
        self.targets.is_empty()
            || self
                .targets
                .iter()
                .any(|glob| names.into_iter().flatten().any(|name| glob.matches(name)))
    }

    fn covers(&self, concern: &Concern<'_>) -> bool {
        self.covers_target(concern.target)
            && (self.owners.is_empty()
                || self.owners.iter().any(|owner| concern.owners.contains(&**owner)))
    }
}

pub async fn follow(app: App) {
    let mut looked = BTreeMap::new();
    loop {
        for (name, _) in app.config.projects.iter().filter(|(_, config)| !config.alerts.is_empty())
        {
            let work = async {
                let Some(project) = app.store.project(name).await? else { return Ok(()) };
                let state = (
                    project.revision,
                    app.is_backfilling(project.id),
                    now().0 / LOOK_AT_LEAST_EVERY_MS,
                );
                if looked.get(name) != Some(&state) {
                    announce(
                        &Scope::new(&app, project.clone(), RequestContext::nowhere(&app)).await?,
                    )
                    .await?;
                    looked.insert(name, state);
                }
                send_due(&app, &project).await
            };
            if let Err(error) = work.await {
                tracing::error!(project = %name, %error, "cannot work on alerts; will retry");
            }
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

async fn announce(scope: &Scope) -> WebResult<()> {
    let (mut concerns, mut histories) = (Vec::new(), Vec::new());
    for tracked_branch in scope.analysis.tracked_branches() {
        histories.push((&*tracked_branch.name, scope.health_history(&tracked_branch.name).await?));
    }
    let healths: Vec<(&str, Vec<TargetHealth<'_>>)> = histories
        .iter()
        .map(|(branch, history)| (*branch, scope.health(history, branch)))
        .collect();
    for (branch, targets) in &healths {
        concerns.extend(scope.breakages(branch, targets).await?);
    }
    concerns.extend(scope.machine_concerns(&healths[0].1));
    concerns.extend(scope.newly_flaky(BranchIdx::DEFAULT).await?);

    let is_news =
        |at: Time| at > scope.now.plus_ms(-NEWS_MS) && !scope.app.is_backfilling(scope.project.id);
    let mut webhooks = BTreeMap::<&str, Vec<&Route>>::new();
    scope
        .config()
        .alerts
        .iter()
        .for_each(|route| webhooks.entry(&route.url_env).or_default().push(route));
    for (webhook, routes) in webhooks {
        let wants = |event: AlertEvent, concern: &Concern<'_>| {
            routes.iter().any(|route| route.wants(event) && route.covers(concern))
        };
        let mut current = BTreeMap::<&str, Vec<&Concern<'_>>>::new();
        for concern in
            concerns.iter().filter(|concern| routes.iter().any(|route| route.covers(concern)))
        {
            current.entry(&concern.key).or_default().push(concern);
        }
        let known = scope.store().announced(scope.project.id, webhook).await?;
        let mut changes = AlertChanges::default();
        let mut fresh = BTreeMap::<AlertEvent, Vec<(String, String)>>::new();
        for (&key, alike) in &current {
            let first = alike[0];
            match known.get(key) {
                Some(seen) if seen.plus_ms(HOUR_MS) < scope.now => changes.seen.push(key.into()),
                Some(_) => {}
                None => {
                    changes.opened.push(key.into());
                    if alike
                        .iter()
                        .any(|concern| is_news(concern.at) && wants(first.event, concern))
                    {
                        fresh
                            .entry(first.event)
                            .or_default()
                            .push((line(alike), first.page.clone()));
                    }
                }
            }
        }
        for (key, seen) in known.into_iter().filter(|(key, _)| !current.contains_key(&**key)) {
            match healths.iter().find(|(branch, _)| key == format!("broken {branch}")) {
                // A red that nobody can explain yet is no repair.
                Some((_, targets))
                    if targets.iter().any(|target| is_red_for(scope, &routes, target)) =>
                {
                    continue;
                }
                Some((branch, _)) => {
                    let is_wanted =
                        routes.iter().any(|route| route.wants(AlertEvent::BranchRepaired));
                    if is_wanted && scope.project.latest_run_at.is_some_and(is_news) {
                        let name = if branch.is_empty() { "The branch" } else { branch };
                        fresh
                            .entry(AlertEvent::BranchRepaired)
                            .or_default()
                            .push((format!("{name} is repaired."), String::new()));
                    }
                }
                None if seen.plus_ms(SAME_EVENT_MS) > scope.now => continue,
                None => {}
            }
            changes.closed.push(key);
        }
        changes.bodies =
            fresh.into_iter().flat_map(|(event, lines)| bodies(scope, event, &lines)).collect();
        scope.store().record_alerts(scope.project.id, webhook, &changes, scope.now).await?;
    }
    Ok(())
}

fn is_red_for(scope: &Scope, routes: &[&Route], health: &TargetHealth<'_>) -> bool {
    let required =
        health.runs().filter(|run| scope.config().requirements().requires_run(run, &scope.jobs));
    routes.iter().any(|route| route.covers_target(health.target))
        && scope
            .analysis
            .failures_by_cause(required)
            .iter()
            .any(|failure| failure.cause() == Cause::Unknown)
}

/// One event, which may span targets.
fn line(alike: &[&Concern<'_>]) -> String {
    let others: BTreeSet<_> = alike
        .iter()
        .map(|concern| concern.target)
        .filter(|&target| target != alike[0].target)
        .collect();
    let too = Some(on_targets(others))
        .filter(|places| !places.is_empty())
        .map(|places| format!(" Also{places}."));
    format!("{}. {}{}", alike[0].title, alike[0].detail, too.unwrap_or_default())
}

/// Slack reads `<`, `>` and `&` as markup, and its imitators a bare `@channel` as a call.
fn plain(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('@', "@\u{200b}")
        .replace("://", ":\u{200b}//")
        .replace(['\n', '\r'], " ")
}

fn bodies(scope: &Scope, event: AlertEvent, lines: &[(String, String)]) -> Vec<String> {
    let body = |text: String, page: &str| {
        let url = (!scope.here.origin.is_empty())
            .then(|| format!("{}/{}{page}", scope.here.origin, scope.project.name));
        let text = format!(
            "{}: {text}{}",
            scope.project.name,
            url.as_ref().map(|url| format!("\n{url}")).unwrap_or_default()
        );
        json!({"text": text, "mrkdwn": false, "unfurl_links": false, "event": event, "project": scope.project.name.as_str(), "url": url}).to_string()
    };
    if lines.len() <= MAX_MESSAGES {
        return lines.iter().map(|(text, page)| body(plain(text), page)).collect();
    }
    let shown: Vec<String> = lines.iter().take(MAX_LINES).map(|(text, _)| plain(text)).collect();
    vec![body(
        format!("{} at once, among them:\n{}", count(lines.len(), "event"), shown.join("\n")),
        "",
    )]
}

async fn send_due(app: &App, project: &Project) -> WebResult<()> {
    let lease_ms = 2 * TIMEOUT.as_millis() as i64;
    loop {
        let _sending = app.lease.while_sending().await;
        let Some(alert) = app.store.claim_alert(project.id, now(), lease_ms).await? else { break };
        let outcome = send(&alert).await;
        let note = notes::problem(&format!("the alerts for {}", alert.webhook));
        app.store
            .note(project.id, &note, outcome.as_ref().err().map(|(problem, _)| &**problem), now())
            .await?;
        let retry_at = outcome.err().filter(|_| alert.tries < MAX_TRIES).map(|(_, asked)| {
            let backoff = (FIRST_RETRY_MS << alert.tries.min(12)).min(HOUR_MS);
            now().plus_ms(
                asked.map_or(backoff, |asked| (asked.as_millis() as i64).clamp(backoff, HOUR_MS)),
            )
        });
        app.store.settle_alert(alert.id, retry_at).await?;
    }
    Ok(())
}

/// On failure, what went wrong without the address, and how long the webhook asked to wait.
async fn send(alert: &Alert) -> Result<(), (String, Option<Duration>)> {
    let url = variable(&alert.webhook).ok_or_else(|| {
        (format!("{} is not set; set it to the webhook's address", alert.webhook), None)
    })?;
    let client = http_client::new().map_err(|error| (error.to_string(), None))?;
    let request = client
        .post(url)
        .timeout(TIMEOUT)
        .header("content-type", "application/json")
        .body(alert.body.clone());
    let response = request.send().await.map_err(|error| {
        (format!("the webhook cannot be reached: {}", error.without_url()), None)
    })?;
    match response.status() {
        status if status.is_success() => Ok(()),
        status => Err((
            format!("the webhook answered {status}; check {}", alert.webhook),
            http_client::retry_after(&response),
        )),
    }
}
