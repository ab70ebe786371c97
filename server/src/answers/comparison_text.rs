//! A comparison in a sentence, and in Markdown for release notes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;

use steady_core::model::ids::JobId;
use steady_core::model::target::Target;
use steady_core::text::format::{count, list, number};
use steady_core::text::markdown::code;
use steady_core::verdict::changes::Change;

use super::{Difference, Scope, Side};
use crate::web::WebResult;

const MAX_LINES: usize = 30;

/// The differences on one target.
#[derive(Default)]
pub struct TargetChanges {
    pub changes: BTreeMap<Change, usize>,
    /// The jobs that gave results on one side only.
    pub one_sided: BTreeSet<JobId>,
}

impl Difference {
    /// Whether it is worth a line: a job that ran on one side only has nothing but its failures to tell.
    pub fn is_telling(&self) -> bool {
        !self.is_one_sided || !matches!(self.change, Change::Added | Change::Gone)
    }

    pub fn fails_now(&self) -> bool {
        self.change <= Change::StillFailing
    }
}

pub fn change_name(change: Change) -> &'static str {
    match change {
        Change::Broke => "Broke",
        Change::StillFailing => "Still failing",
        Change::Gone => "Gone",
        Change::Slower => "Slower",
        Change::Fixed => "Fixed",
        Change::Added => "Added",
    }
}

/// `2 broke, 1 fixed and 30 added`
pub fn summary(differences: &[Difference]) -> String {
    let with = |change: Change| {
        differences.iter().filter(|found| found.is_telling() && found.change == change).count()
    };
    let parts = Change::ALL.iter().filter(|&&change| with(change) > 0);
    let parts: Vec<String> = parts
        .map(|&change| format!("{} {}", number(with(change)), change_name(change).to_lowercase()))
        .collect();
    let one_sided = BTreeSet::from_iter(
        differences.iter().filter(|found| !found.is_telling()).map(|found| found.job),
    )
    .len();
    let one_sided =
        (one_sided > 0).then(|| format!("{} did not run in full on both", count(one_sided, "job")));
    match parts.split_last() {
        None => {
            list(&Vec::from_iter(["No result differs".to_owned()].into_iter().chain(one_sided)))
        }
        Some(_) => parts.into_iter().chain(one_sided).collect::<Vec<_>>().join(", "),
    }
}

impl Scope {
    /// Each target that either side ran on.
    pub fn tallies(
        &self,
        sides: [&Side; 2],
        differences: &[Difference],
    ) -> Vec<(&Target, TargetChanges)> {
        let mut targets: BTreeMap<&Target, TargetChanges> = sides
            .iter()
            .flat_map(|side| &side.runs)
            .map(|run| (self.target_of(run), TargetChanges::default()))
            .collect();
        for found in differences {
            let totals = targets.entry(&self.jobs[found.job].target).or_default();
            match found.is_telling() {
                true => *totals.changes.entry(found.change).or_default() += 1,
                false => drop(totals.one_sided.insert(found.job)),
            }
        }
        let mut targets = Vec::from_iter(targets);
        targets.sort_by_cached_key(|(target, totals)| {
            (!totals.changes.contains_key(&Change::Broke), target.order())
        });
        targets
    }

    pub async fn comparison_markdown(
        &self,
        from: &Side,
        to: &Side,
        differences: &[Difference],
    ) -> WebResult<String> {
        let place =
            |target: &Target| code(format!("{} {}", target.title(), target.details()).trim(), 80);
        let names = Vec::from_iter(Change::ALL.iter().map(|&change| change_name(change)));
        let mut text = format!(
            "## From {} to {}\n\n{}.\n\n",
            code(&from.name, 80),
            code(&to.name, 80),
            summary(differences)
        );
        let _ = writeln!(
            text,
            "| Target | {} | Jobs not compared |\n|---|{}",
            names.join(" | "),
            "--:|".repeat(names.len() + 1)
        );
        for (target, totals) in self.tallies([from, to], differences) {
            let counts = Change::ALL
                .iter()
                .map(|change| totals.changes.get(change).copied().unwrap_or(0))
                .chain([totals.one_sided.len()]);
            let _ = writeln!(
                text,
                "| {} | {} |",
                place(target),
                Vec::from_iter(counts.map(number)).join(" | ")
            );
        }
        let telling: Vec<&Difference> =
            differences.iter().filter(|found| found.is_telling()).collect();
        for alike in telling.chunk_by(|a, b| a.change == b.change) {
            let shown = &alike[..alike.len().min(MAX_LINES)];
            let tests = self
                .tests(Vec::from_iter(shown.iter().filter_map(|found| Some(found.test?.test))))
                .await?;
            let _ = writeln!(text, "\n### {}\n", change_name(alike[0].change));
            for found in shown {
                let job = &self.jobs[found.job];
                let name = found.test.map_or(job.name.clone(), |changed| {
                    format!("{}::{}", tests[changed.test].suite, tests[changed.test].name)
                });
                let cause = found
                    .cause
                    .map(|cause| format!(" ({})", cause.as_str().replace('_', " ")))
                    .unwrap_or_default();
                let _ = writeln!(text, "- {} on {}{cause}", code(&name, 160), place(&job.target));
            }
            if alike.len() > shown.len() {
                let _ = writeln!(text, "- and {} more", number(alike.len() - shown.len()));
            }
        }
        Ok(text)
    }
}
