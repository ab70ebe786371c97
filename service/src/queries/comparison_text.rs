//! A comparison in Markdown, for release notes.

use std::fmt::Write;

use steady_core::model::target::Target;
use steady_core::project::comparison::{
    Difference, Side, change_name, changes_by_target, summarise_differences,
};
use steady_core::text::format::number;
use steady_core::text::markdown::code;
use steady_core::verdict::changes::Change;

use super::names::test_names;
use crate::context::ProjectContext;
use crate::error::Result;

const MAX_LINES: usize = 30;

pub async fn comparison_markdown(
    project: &ProjectContext,
    from: &Side,
    to: &Side,
    differences: &[Difference],
) -> Result<String> {
    let place =
        |target: &Target| code(format!("{} {}", target.title(), target.details()).trim(), 80);
    let names = Vec::from_iter(Change::ALL.iter().map(|&change| change_name(change)));
    let mut text = format!(
        "## From {} to {}\n\n{}.\n\n",
        code(&from.name, 80),
        code(&to.name, 80),
        summarise_differences(differences)
    );
    let _ = writeln!(
        text,
        "| Target | {} | Jobs not compared |\n|---|{}",
        names.join(" | "),
        "--:|".repeat(names.len() + 1)
    );
    for (target, totals) in changes_by_target(project, [from, to], differences) {
        let counts =
            Change::ALL.iter().map(|change| totals.count(*change)).chain([totals.one_sided.len()]);
        let _ = writeln!(
            text,
            "| {} | {} |",
            place(target),
            Vec::from_iter(counts.map(number)).join(" | ")
        );
    }
    let telling: Vec<&Difference> = differences.iter().filter(|found| found.is_telling()).collect();
    for alike in telling.chunk_by(|a, b| a.change == b.change) {
        let shown = &alike[..alike.len().min(MAX_LINES)];
        let tests = test_names(
            project,
            Vec::from_iter(shown.iter().filter_map(|found| Some(found.test?.test))),
        )
        .await?;
        let _ = writeln!(text, "\n### {}\n", change_name(alike[0].change));
        for found in shown {
            let job = &project.jobs[found.job];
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
