//! `connection`: is the forge being heard, and if not, what to do.

use steady_app::{
    Banner, Body, Content, Figure, Heading, Item, Link, Mark, Panel, Section, Step, Tab, Table,
    spans,
};
use steady_core::text::format::{count, number};
use steady_core::text::{clean_text, shorten};
use steady_store::Store;

use super::PageResult;
use super::frame::capitalised;
use crate::answers::Scope;
use crate::forge::{Repository, notes, variable, write_back};
use crate::web::WebResult;

const MAX_ERRORS: u32 = 10;
const MAX_WRITES: usize = 10;

pub async fn page(scope: Scope) -> PageResult {
    let Some(repository) = scope.repository() else {
        let heading = Heading {
            title: "Connection".into(),
            below: spans!["This project has no forge."],
            ..Heading::default()
        };
        return scope.page(
            Tab::Connection,
            heading,
            vec![Section::Full(how_to_connect(&scope))],
            None,
        );
    };
    let (store, project, forge) = (scope.store(), scope.project.id, repository.forge_name());
    let (noted, tasks) = (store.notes(project).await?, store.task_counts(project).await?);
    let (delivery, poll, quota) = (
        noted.get(Store::LAST_DELIVERY),
        noted.get(notes::LAST_POLL),
        noted.get(notes::RATE_LIMIT),
    );

    let mut errors = Vec::new();
    if let Some(name) =
        scope.config().webhook_secret_env.as_ref().filter(|name| variable(name).is_none())
    {
        let advice = format!(
            "The variable {name} is not set, so every delivery is refused. Set it and start the server again."
        );
        errors.push(Item::new(
            Mark::Failed,
            Link::plain("The webhook has no secret"),
            spans![advice],
        ));
    }
    for (what, note) in
        noted.iter().filter_map(|(name, note)| Some((name.strip_prefix(notes::PROBLEM)?, note)))
    {
        let item = Item::new(
            Mark::Failed,
            Link::plain(capitalised(what)),
            spans![if note.value.starts_with("http") {
                note.value.clone()
            } else {
                capitalised(&note.value)
            }],
        );
        errors.push(Item { aside: scope.ago(note.at), ..item });
    }
    errors.extend(failed_work(&scope).await?);

    let banner = match (errors.len(), delivery.or(poll)) {
        (0, Some(_)) => Banner::new(Mark::Tick, format!("Connected to {forge}"), Vec::new()),
        (0, None) if scope.app.is_backfilling(project) => {
            Banner::new(Mark::Running, format!("Reading from {forge}"), Vec::new())
        }
        (0, None) => Banner::new(
            Mark::NotRun,
            format!("Nothing has come from {forge} yet"),
            spans!["Add the webhook below, or a token."],
        ),
        (n, _) => Banner::new(
            Mark::Failed,
            format!("The connection to {forge} has {}", count(n, "problem")),
            Vec::new(),
        ),
    };
    let figures = vec![
        Figure::new(
            "Last delivery",
            delivery.map(|note| scope.ago(note.at)),
            delivery.map_or("No webhook has arrived".into(), |note| {
                format!("The event {}", note.value)
            }),
        ),
        Figure::new(
            "Last poll",
            poll.map(|note| scope.ago(note.at)),
            if poll.is_some() {
                "It heals lost deliveries"
            } else {
                "Polling needs a token or an App"
            },
        ),
        Figure::new(
            "Rate limit left",
            quota.map(|note| note.value.clone()),
            quota.map_or("The forge has named none".into(), |note| scope.ago(note.at)),
        ),
        Figure::new(
            "Still to fetch",
            Some(number(tasks.to_do)),
            if tasks.failed > 0 {
                format!("{} failed and will be tried again", number(tasks.failed))
            } else {
                "Jobs, statuses, artifacts and logs".into()
            },
        ),
    ];
    let required = noted.iter().filter_map(|(name, note)| {
        let checks = note.value.lines().collect::<Vec<_>>().join(" · ");
        Some(vec![
            Content::Brief(name.strip_prefix(notes::REQUIRED)?.into()),
            Content::Sentence(checks),
        ])
    });
    let required = Panel::new("Required on the forge", Body::Table(Table::new(&["Branch", "Checks"], required)))
        .when_empty("No required check is known.")
        .footer("A pull is not ready without these. Its other checks count too, unless steady.toml says otherwise.", Vec::new());
    let mut sections = vec![
        Section::Banner(banner),
        Section::Figures(figures),
        Section::Full(Panel::new("Problems", Body::Items(errors)).when_empty("None.")),
        Section::Halves(vec![webhook(&scope, &repository), required]),
    ];
    if scope.config().writes_to_forge() {
        sections.push(Section::Full(latest_writes(&scope).await?));
    }
    let below = spans![Link::outside(repository.web_url(), Some(&repository.web_url()))];
    scope.page(
        Tab::Connection,
        Heading { title: "Connection".into(), below, ..Heading::default() },
        sections,
        None,
    )
}

async fn failed_work(scope: &Scope) -> WebResult<Vec<Item>> {
    let mut items = Vec::new();
    for task in scope.store().failed_tasks(scope.project.id, MAX_ERRORS).await? {
        let title = format!("Cannot fetch the {} of {}", task.kind, task.subject);
        items.push(Item::new(
            Mark::Failed,
            Link::plain(title),
            spans![task.error.unwrap_or_default()],
        ));
    }
    for delivery in scope.store().failed_deliveries(scope.project.id, MAX_ERRORS).await? {
        let title = format!("Cannot process the {} delivery {}", delivery.event, delivery.guid);
        let advice = "It is kept, and tried again at the next start. Check that the hook is of the forge's own type.";
        let item = Item::new(
            Mark::Failed,
            Link::plain(title),
            spans![format!("{}. {advice}", capitalised(&delivery.error.unwrap_or_default()))],
        );
        let start = clean_text(&shorten(&String::from_utf8_lossy(&delivery.body), 200), 1000);
        items.push(Item { aside: scope.ago(delivery.received_at), excerpt: start, ..item });
    }
    Ok(items)
}

async fn latest_writes(scope: &Scope) -> WebResult<Panel> {
    let (store, project) = (scope.store(), scope.project.id);
    let written = store.forge_writes(project).await?.into_iter();
    let verdicts =
        written.filter(|write| !write.digest.is_empty() && write.kind != write_back::RERUN);
    let verdicts = verdicts.map(|write| {
        (write.at, write.kind, format!("{}: {}", capitalised(&write.subject), write.headline))
    });
    let reruns = store.reruns(project).await?.into_iter().map(|rerun| {
        (rerun.at, write_back::RERUN.into(), format!("{} at {}", rerun.job, rerun.commit.short()))
    });
    let mut all = Vec::from_iter(verdicts.chain(reruns));
    all.sort();
    let rows = all.into_iter().rev().take(MAX_WRITES).map(|(at, kind, what)| {
        vec![
            Content::Brief(capitalised(&kind)),
            Content::Sentence(what),
            Content::Brief(scope.ago(at)),
        ]
    });
    Ok(Panel::new("Latest writes", Body::Table(Table::new(&["Kind", "What", "When"], rows)))
        .when_empty("Steady has written nothing yet."))
}

fn webhook(scope: &Scope, repository: &Repository) -> Panel {
    let events = match repository.forge {
        steady_core::model::enums::Forge::Github => {
            "check runs, merge groups, pull requests, pushes, statuses, workflow jobs and workflow runs"
        }
        steady_core::model::enums::Forge::Gitea => {
            "pushes, pull requests, statuses, workflow runs and workflow jobs"
        }
    };
    let text = spans![format!(
        "Send {events} as JSON, with the secret that webhook_secret_env names, to:"
    )];
    Panel::new(
        "Webhook",
        Body::Steps(vec![Step {
            text,
            command: format!("{}/api/v1/hooks/{}", scope.here.origin, repository.forge),
        }]),
    )
}

fn how_to_connect(scope: &Scope) -> Panel {
    let command = format!(
        "[projects.\"{}\"]\nforge = \"github\"\ntoken_env = \"FORGE_TOKEN\"",
        scope.project.name
    );
    let text = spans![
        "With this in steady.toml and a token in that variable, checks, pulls and results arrive by themselves:"
    ];
    Panel::new("Connect GitHub or Gitea", Body::Steps(vec![Step { text, command }]))
}
