//! The forms that quarantine and release a test. Each changes only what it names and shows.

use axum::response::Redirect;
use steady_app::{Field, FieldKind, Panel};
use steady_core::analysis::Record;
use steady_core::analysis::calendar::date;
use steady_core::digest::Digest;
use steady_core::expectations::EVERYWHERE;
use steady_core::expectations::quarantine::{DEFAULT_DAYS, Quarantine};
use steady_core::model::enums::TestState;
use steady_core::model::test::Test;
use steady_core::model::time::{DAY_MS, Time};

use super::place_name;
use crate::answers::{Scope, Terms};
use crate::web::pages::frame::target_name;
use crate::web::{Posted, WebError, WebResult};

fn required(label: &'static str, name: &'static str, value: &str) -> Field {
    Field::new(label, name, value, FieldKind::RequiredText)
}

/// The fields for a quarantine's terms, which `expires` ends.
fn terms(reason: &str, owner: &str, expires: Time) -> [Field; 3] {
    [
        required("Reason", "reason", reason),
        required("Owner", "owner", owner),
        Field::new("Ends on", "expires", date(expires.day()), FieldKind::Date),
    ]
}

fn usual_end(scope: &Scope) -> Time {
    scope.now.plus_ms(DEFAULT_DAYS * DAY_MS)
}

fn hidden(name: &'static str, value: impl ToString) -> Field {
    Field::new("", name, value.to_string(), FieldKind::Hidden)
}

/// The anchor of one quarantine's panel on its test's page.
pub fn anchor(held: &Quarantine) -> String {
    format!("quarantine-{}", Digest::of(&[held.place.as_str()]).short_hex())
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
    fields.extend(terms("", "", usual_end(scope)));
    Panel::new("Quarantine a test", scope.form("/quarantine", fields, "Quarantine"))
}

/// A panel for each of the test's quarantines, `held`, and one that adds to them.
pub fn for_test(scope: &Scope, test: &Test, record: &Record, held: &[Quarantine]) -> Vec<Panel> {
    let own = held.iter().map(|held| to_change(scope, test, held));
    own.chain(to_add(scope, test, record, held)).collect()
}

fn to_change(scope: &Scope, test: &Test, held: &Quarantine) -> Panel {
    let which = || vec![hidden("test", test.key()), hidden("where", held.place.as_str())];
    let is_active = held.is_active(scope.now);
    let mut change = which();
    change.push(hidden("seen", held.fingerprint()));
    let expires = if is_active { held.expires } else { usual_end(scope) };
    change.extend(terms(&held.reason, &held.owner, expires));
    let mut release = which();
    release.push(Field::new("Reason for its release", "reason", "", FieldKind::Text));
    let forms = vec![
        scope.form_to("/quarantine", change, if is_active { "Save" } else { "Renew" }),
        scope.form_to("/quarantine/release", release, "Release"),
    ];
    let title = format!("Quarantine on {}", place_name(scope, &held.place));
    Panel::new(title, scope.forms(forms)).anchor(anchor(held))
}

/// Offers the targets that no quarantine covers, and ticks those where the test is flaky.
fn to_add(scope: &Scope, test: &Test, record: &Record, held: &[Quarantine]) -> Option<Panel> {
    let targets = scope.targets().into_iter().filter_map(|(target, jobs)| {
        let lanes = record.jobs.iter().filter(|job| jobs.contains(&job.lane.job));
        let is_flaky = lanes.map(|job| job.state).min()? == TestState::Flaky;
        let is_covered =
            held.iter().any(|held| held.is_active(scope.now) && held.place.holds_on(target));
        (!is_covered).then(|| (target.id(), target_name(target), is_flaky))
    });
    let choices: Vec<_> = targets
        .chain([(EVERYWHERE.into(), "every target".into(), false)])
        .filter(|(place, ..)| held.iter().all(|held| held.place.as_str() != place))
        .collect();
    if choices.is_empty() {
        return None;
    }
    let owner = record.jobs.iter().find_map(|job| scope.owner(Some(test), job.lane.job));
    let mut fields = vec![hidden("test", test.key()), places(choices)];
    fields.extend(terms("", owner.unwrap_or_default(), usual_end(scope)));
    let title = if held.is_empty() { "Quarantine" } else { "Quarantine on other targets" };
    Some(Panel::new(title, scope.form("/quarantine", fields, "Quarantine")).anchor("quarantine"))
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
    posted.scope.quarantine_as_seen(&terms, text("by"), text("seen").parse().ok()).await?;
    Ok(Redirect::to(&posted.scope.path("/quarantine")))
}

pub async fn release(posted: Posted) -> WebResult<Redirect> {
    let text = |name| posted.fields.field(name).unwrap_or_default();
    posted.scope.release(text("test"), &ticked(&posted)?, text("reason"), text("by")).await?;
    Ok(Redirect::to(&posted.scope.path("/quarantine")))
}
