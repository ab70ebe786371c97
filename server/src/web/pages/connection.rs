//! The page of a project's connection to its forge.

use steady_app::pages::connection::{
    ConnectionPage, ConnectionPageProps, NoConnectionPage, NoConnectionPageProps,
};
use steady_service::queries::connection::connection_state;

use super::PageResult;
use super::context::{PageRequest, render};
use crate::forge::Repository;
use crate::web::auth::HOOKS;

pub async fn page(PageRequest { project, cx }: PageRequest) -> PageResult {
    let Some(repository) = Repository::of(&project.name, project.config()) else {
        return render(NoConnectionPage(NoConnectionPageProps { cx: &cx }));
    };
    let connection = &connection_state(&project).await?;
    let webhook_events = repository.profile().webhook_events;
    let webhook_url = format!("{}{HOOKS}{}", cx.site.origin, repository.kind);
    render(ConnectionPage(ConnectionPageProps {
        cx: &cx,
        repository: &repository.links(),
        connection,
        webhook_events,
        webhook_url,
    }))
}
