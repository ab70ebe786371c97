//! The forms that quarantine and release a test.

use axum::response::Redirect;
use steady_app::{Field, FieldKind, Panel};
use steady_core::expectations::EVERYWHERE;
use steady_core::judge::Record;
use steady_core::quarantine::{DEFAULT_DAYS, Quarantine};
use steady_core::time::DAY_MS;
use steady_core::words::TestState;
use steady_store::Test;

use super::place_name;
use crate::answers::{Scope, Terms};
use crate::http::{Posted, WebError, WebResult};
use crate::pages::frame::target_name;

fn required(label: &'static str, name: &'static str, value: &str) -> Field {
    Field::new(label, name, value, FieldKind::RequiredText)
}

fn terms(scope: &Scope, reason: &str, owner: &str) -> [Field; 3] {
    let usual_end = scope.now.plus_ms(DEFAULT_DAYS * DAY_MS).utc().date_naive();
    [
        required("Reason", "reason", reason),
        required("Owner", "owner", owner),
        Field::new("Ends on", "expires", usual_end.to_string(), FieldKind::Date),
    ]
}

/// Values, labels, and whether each is ticked.
fn places(choices: Vec<(String, String, bool)>) -> Field {
    Field::new("On", "where", "", FieldKind::Checkboxes(choices))
}

pub fn for_any_test(scope: &Scope) -> Panel {
    let targets = scope.testing_targets().into_iter();
    let targets = targets.map(|target| (target.id(), target_name(target), false));
    let choices = targets.chain([(EVERYWHERE.into(), "every target".into(), false)]).collect();
    let mut fields = vec![required("Test, by name or suite::name", "test", ""), places(choices)];
    fields.extend(terms(scope, "", ""));
    Panel::new("Quarantine a test", scope.form("/quarantine", fields, "Quarantine"))
}

/// `held` are the test's own. Their places are ticked, and the targets where it is flaky.
pub fn for_test(scope: &Scope, test: &Test, record: &Record, held: &[Quarantine]) -> Vec<Panel> {
    let which = || Field::new("", "test", test.key().to_string(), FieldKind::Hidden);
    let own =
        |held: &Quarantine| (held.place.as_str().to_owned(), place_name(scope, &held.place), true);
    let targets = scope.targets().into_iter().filter_map(|(target, jobs)| {
        let lanes = record.jobs.iter().filter(|job| jobs.contains(&job.lane.job));
        let is_flaky = lanes.map(|job| job.state).min()? == TestState::Flaky;
        let is_covered =
            held.iter().any(|held| held.is_active(scope.now) && held.place.holds_on(target));
        (!is_covered).then(|| (target.id(), target_name(target), is_flaky))
    });
    let others = targets
        .chain([(EVERYWHERE.into(), "every target".into(), false)])
        .filter(|(place, ..)| held.iter().all(|held| held.place.as_str() != place));
    let configured = record.jobs.iter().find_map(|job| scope.owner(Some(test), job.lane.job));
    let (reason, owner) = held
        .first()
        .map_or(("", configured.unwrap_or_default()), |held| (&held.reason, &held.owner));
    let mut fields = vec![which(), places(held.iter().map(own).chain(others).collect())];
    fields.extend(terms(scope, reason, owner));
    let (title, submit) = if held.is_empty() {
        ("Quarantine", "Quarantine")
    } else {
        ("Renew or extend the quarantine", "Save")
    };
    let mut panels =
        vec![Panel::new(title, scope.form("/quarantine", fields, submit)).anchor("quarantine")];
    if !held.is_empty() {
        let fields = vec![
            which(),
            places(held.iter().map(own).collect()),
            Field::new("Reason", "reason", "", FieldKind::Text),
        ];
        panels.push(
            Panel::new("Release", scope.form("/quarantine/release", fields, "Release"))
                .anchor("release"),
        );
    }
    panels
}

fn ticked(posted: &Posted) -> WebResult<Vec<String>> {
    Some(posted.fields.values("where"))
        .filter(|places| !places.is_empty())
        .ok_or_else(|| WebError::bad_request("no target is ticked; go back and choose one"))
}

pub async fn impose(posted: Posted) -> WebResult<Redirect> {
    let text = |name| posted.fields.field(name).unwrap_or_default();
    let terms = Terms {
        test: text("test").into(),
        places: ticked(&posted)?,
        reason: text("reason").into(),
        owner: text("owner").into(),
        expires: posted.fields.field("expires").map(Into::into),
    };
    posted.scope.quarantine(&terms, text("by")).await?;
    Ok(Redirect::to(&posted.scope.path("/quarantine")))
}

pub async fn release(posted: Posted) -> WebResult<Redirect> {
    let text = |name| posted.fields.field(name).unwrap_or_default();
    posted.scope.release(text("test"), &ticked(&posted)?, text("reason"), text("by")).await?;
    Ok(Redirect::to(&posted.scope.path("/quarantine")))
}
