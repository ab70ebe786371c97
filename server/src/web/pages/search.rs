//! The search box: a pull's number or a commit's sha goes straight there, and all else to tests,
//! or to failure groups if no test has it in its name.

use axum::response::Redirect;
use steady_core::model::time::Time;
use steady_store::TestQuery;

use crate::answers::Scope;
use crate::web::WebResult;

pub async fn redirect(scope: Scope) -> WebResult<Redirect> {
    let (text, project) = (scope.here.text("q"), scope.project.id);
    let mut path = scope.path_with("/tests", &[("q", text)]);
    if let Ok(number) = text.trim_start_matches('#').parse()
        && scope.store().pull(project, number).await?.is_some()
    {
        path = scope.path(&format!("/pulls/{number}"));
    } else if let Ok(sha) = text.parse()
        && let Some(commit) = scope.store().commit(project, &sha).await?
    {
        path = scope.commit_path(&commit);
    } else if scope
        .store()
        .find_tests(project, TestQuery { text, limit: 1, ..TestQuery::default() })
        .await?
        .is_empty()
        && !scope.groups(&scope.jobs_on(""), Time::default(), text).await?.is_empty()
    {
        path = scope.path_with("/failures", &[("q", text)]);
    }
    Ok(Redirect::to(&path))
}
