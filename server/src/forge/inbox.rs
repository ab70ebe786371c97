//! Processes stored deliveries. One that cannot be processed is kept, and holds up no other.

use serde_json::Value;
use steady_service::clock::now;
use steady_service::state::Service;
use steady_store::{Delivery, UpdateContext};

use super::payloads::fields::read;
use super::tasks::Fetch;
use super::{Credentials, Repository, payloads, tags, tasks};
use crate::forge::reader::Reader;

/// A hook that is set to form encoding sends its JSON as the field `payload`.
pub fn parse(body: &[u8]) -> serde_json::Result<Value> {
    match form_urlencoded::parse(body).next().filter(|_| body.starts_with(b"payload=")) {
        Some((_, json)) => serde_json::from_str(&json),
        None => serde_json::from_slice(body),
    }
}

pub async fn process_all(service: &Service) -> steady_store::Result<()> {
    while let Some(delivery) = service.store.next_delivery().await? {
        let error = match process(service, &delivery).await {
            Ok(outcome) => outcome.err(),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => Some(error.to_string()),
        };
        service.store.finish_delivery(delivery.id, error.as_deref()).await?;
    }
    Ok(())
}

async fn process(
    service: &Service,
    delivery: &Delivery,
) -> steady_store::Result<Result<(), String>> {
    let project =
        service.store.projects().await?.into_iter().find(|project| project.id == delivery.project);
    let config =
        project.as_ref().map(|project| (&project.name, service.config.project(&project.name)));
    let Some((config, repository)) =
        config.and_then(|(name, config)| Some((config, Repository::of(name, config)?)))
    else {
        return Ok(Err("the project no longer has a forge in steady.toml".into()));
    };
    let mut reader = Reader::new(&repository);
    let body = match parse(&delivery.body) {
        Ok(body) => body,
        Err(error) => return Ok(Err(format!("its body is not JSON: {error}"))),
    };
    let about: payloads::Delivery = read(&body);
    if let Some(said) = about.repository.visibility(repository.web_url()) {
        let at = about.repository.updated_at.get().unwrap_or(delivery.received_at);
        service.store.note_visibility(delivery.project, &said, at).await?;
    }
    if delivery.event == "push"
        && let Some(tag) = tags::pushed(&read(&body))
    {
        return service.store.change_tags(delivery.project, &[tag]).await.map(Ok);
    }
    let commit = match reader.delivery(&delivery.event, &body) {
        Ok(Some(commit)) => commit,
        other => return Ok(other.map(drop)),
    };
    let context = UpdateContext {
        project: delivery.project,
        forge: repository.kind,
        rules: &config.rules,
        default_branch: config.default_branch.as_deref(),
        now: now(),
    };
    service.store.apply(context, &reader.update).await?;

    let can_ask =
        || !matches!(Credentials::configured(config), Ok(Credentials::Anonymous) | Err(_));
    if about.action.as_str() == "completed" && can_ask() {
        let mut planned = tasks::for_results(
            config,
            &commit,
            &service.store.forge_checks(delivery.project, &commit).await?,
        );
        // Makes good any delivery about its jobs that was lost.
        if let Some(build) = about.workflow_run.id.get() {
            planned.push(
                Fetch::Jobs { commit, build: build.to_string(), is_finished: true }
                    .task(format!("delivery {}", delivery.id), now()),
            );
        }
        service.store.plan_tasks(delivery.project, planned).await?;
        service.tasks_planned.send_replace(());
    }
    Ok(Ok(()))
}
