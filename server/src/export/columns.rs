//! The columns of an export. They are a contract: add freely, never rename or drop.

use parquet::data_type::ByteArray;
use steady_core::model::ids::Sha;
use steady_core::model::job::Job;
use steady_core::model::results::TestResult;
use steady_core::model::run::Run;

/// What all the results of a run share.
pub struct RunFacts {
    pub commit: Sha,
    pub job: Job,
    pub run: Run,
}

pub struct ResultRow {
    pub suite: ByteArray,
    pub name: ByteArray,
    pub result: TestResult,
    pub message: Option<ByteArray>,
}

pub enum Column {
    RunText(fn(&RunFacts) -> Option<&str>),
    RunNumber(fn(&RunFacts) -> Option<i64>),
    RunFlag(fn(&RunFacts) -> bool),
    RunTime(fn(&RunFacts) -> i64),
    Text(fn(&ResultRow) -> Option<ByteArray>),
    Real(fn(&ResultRow) -> Option<f64>),
}

pub const COLUMNS: [(&str, Column); 25] = [
    ("commit", Column::RunText(|of| Some(of.commit.as_str()))),
    ("branch", Column::RunText(|of| of.run.branch.as_deref())),
    ("pr", Column::RunNumber(|of| of.run.pr.map(i64::from))),
    ("fork", Column::RunFlag(|of| of.run.fork)),
    ("workflow", Column::RunText(|of| of.run.workflow.as_deref())),
    ("event", Column::RunText(|of| of.run.event.as_deref())),
    ("job", Column::RunText(|of| Some(&of.job.name))),
    ("os", Column::RunText(|of| of.job.target.os.as_deref())),
    ("cpu", Column::RunText(|of| of.job.target.cpu.as_deref())),
    ("device", Column::RunText(|of| of.job.target.device.as_deref())),
    ("backend", Column::RunText(|of| of.job.target.backend.as_deref())),
    ("emulated", Column::RunFlag(|of| of.job.target.emulated)),
    ("runner", Column::RunText(|of| of.run.runner.as_deref())),
    ("driver", Column::RunText(|of| of.run.driver.as_deref())),
    ("build", Column::RunText(|of| of.run.build.as_deref())),
    ("run", Column::RunNumber(|of| Some(of.run.id.0))),
    ("attempt", Column::RunNumber(|of| Some(of.run.attempt.into()))),
    ("latest", Column::RunFlag(|of| of.run.standing.latest)),
    ("shard", Column::RunNumber(|of| of.run.shard.map(i64::from))),
    ("time", Column::RunTime(|of| of.run.at.0)),
    ("suite", Column::Text(|row| Some(row.suite.clone()))),
    ("name", Column::Text(|row| Some(row.name.clone()))),
    ("verdict", Column::Text(|row| Some(row.result.verdict().as_str().into()))),
    ("seconds", Column::Real(|row| row.result.seconds())),
    ("message", Column::Text(|row| row.message.clone())),
];

pub fn schema() -> String {
    let field = |(name, column): &(&str, Column)| match column {
        Column::RunText(_) | Column::Text(_) => format!("optional binary {name} (STRING);"),
        Column::RunNumber(_) => format!("optional int64 {name};"),
        Column::RunFlag(_) => format!("optional boolean {name};"),
        Column::RunTime(_) => format!("optional int64 {name} (TIMESTAMP(MILLIS,true));"),
        Column::Real(_) => format!("optional double {name};"),
    };
    format!("message results {{ {} }}", String::from_iter(COLUMNS.iter().map(field)))
}
