//! The page of a project's connection to its forge.

use steady_app::pages::connection::{
    ConnectionPage, ConnectionPageProps, NoConnectionPage, NoConnectionPageProps,
};
use steady_core::model::enums::Forge;
use steady_service::queries::connection::connection_state;

use super::PageResult;
use super::context::{PageRequest, render};
use crate::forge::Repository;

pub async fn page(PageRequest { project, cx }: PageRequest) -> PageResult {
    let Some(repository) = Repository::of(&project.name, project.config()) else {
        return render(NoConnectionPage(NoConnectionPageProps { cx: &cx }));
    };
    let connection = &connection_state(&project).await?;
    let webhook_events = match repository.forge {
        Forge::Github => {
            "check runs, merge groups, pull requests, pushes, statuses, workflow jobs and workflow runs"
        }
        Forge::Gitea => "pushes, pull requests, statuses, workflow runs and workflow jobs",
    };
    let webhook_url = format!("{}/api/v1/hooks/{}", cx.site.origin, repository.forge);
    render(ConnectionPage(ConnectionPageProps {
        cx: &cx,
        repository: &repository.links(),
        connection,
        webhook_events,
        webhook_url,
    }))
}
