//! The JSON types that several routes share.

use serde::Serialize;
use steady_core::model::{results, target};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{ObjectBuilder, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

mod words {
    pub use steady_core::model::enums::*;
    pub use steady_core::model::target_coverage::TargetCoverage as Testedness;
    pub use steady_core::verdict::changes::Change;
}

/// Gives each word of the glossary a schema, which `core` does not know of.
macro_rules! schemas {
    ($($word:ident),+) => {$(
        #[derive(Serialize)]
        pub struct $word(pub words::$word);

        impl PartialSchema for $word {
            fn schema() -> RefOr<Schema> {
                let values = words::$word::ALL.iter().map(|value| value.as_str());
                ObjectBuilder::new().schema_type(Type::String).enum_values(Some(values)).into()
            }
        }

        impl ToSchema for $word {}
    )+};
}

schemas!(
    Verdict,
    RunState,
    Cause,
    Readiness,
    Health,
    DeviceOrigin,
    PullState,
    TestState,
    RunnerState,
    Change,
    Testedness
);

#[derive(Serialize, ToSchema)]
pub struct Target {
    id: String,
    os: Option<String>,
    cpu: Option<String>,
    device: Option<String>,
    backend: Option<String>,
}

impl From<&target::Target> for Target {
    fn from(target: &target::Target) -> Self {
        let target::Target { os, cpu, device, backend, .. } = target.clone();
        Self { id: target.id(), os, cpu, device, backend }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Test {
    id: String,
    suite: String,
    name: String,
}

impl From<&steady_core::model::test::Test> for Test {
    fn from(test: &steady_core::model::test::Test) -> Self {
        Self { id: test.key().to_string(), suite: test.suite.clone(), name: test.name.clone() }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Counts {
    tests: u32,
    passed: u32,
    failed: u32,
    flaky: u32,
    skipped: u32,
    xfailed: u32,
}

impl From<results::Counts> for Counts {
    fn from(counts: results::Counts) -> Self {
        let results::Counts { passed, failed, flaky, skipped, xfailed } = counts;
        Self { tests: counts.tests(), passed, failed, flaky, skipped, xfailed }
    }
}
