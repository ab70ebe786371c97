//! Rust values to and from the few SQL types that the schema uses.

use std::borrow::Cow;

use sqlx::Row as _;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use steady_core::analysis::Basis;
use steady_core::digest::Digest;
use steady_core::expectations::quarantine::Action;
use steady_core::expectations::{Format, Kind, Matching};
use steady_core::model::diagnosis::{Diagnosis, MachineFault};
use steady_core::model::enums::{DeviceOrigin, PullState, RunState, SourceKind};
use steady_core::model::ids::{
    CommitId, JobId, ProjectId, ProjectName, RunId, Sha, SourceId, TestId,
};
use steady_core::model::results::Counts;
use steady_core::model::signature::Signature;
use steady_core::model::time::Time;

use crate::{Error, Result};

/// Postgres needs to know the type even of a null.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    Integer(Option<i64>),
    Real(Option<f64>),
    Bool(bool),
    Text(Option<Cow<'a, str>>),
    Bytes(Cow<'a, [u8]>),
    /// For `= ANY($n)`.
    Integers(Vec<i64>),
    /// For `= ANY($n)`.
    Digests(Vec<Digest>),
}

pub trait ToValue {
    fn to_value(&self) -> Value<'_>;
}

/// The bound parameters of a statement.
macro_rules! args {
    ($($value:expr),* $(,)?) => {
        &[$($crate::db::value::ToValue::to_value(&$value)),*]
    };
}
pub(crate) use args;

pub enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

pub trait FromColumn: Sized {
    fn from_column(row: &Row, column: &str) -> Result<Self>;
}

impl Row {
    pub fn get<T: FromColumn>(&self, column: &str) -> Result<T> {
        T::from_column(self, column)
    }

    pub fn counts(&self) -> Result<Counts> {
        Ok(Counts {
            passed: self.get("passed")?,
            failed: self.get("failed")?,
            flaky: self.get("flaky")?,
            skipped: self.get("skipped")?,
            xfailed: self.get("xfailed")?,
        })
    }
}

macro_rules! native_columns {
    ($($type:ty),+) => {$(
        impl FromColumn for $type {
            fn from_column(row: &Row, column: &str) -> Result<Self> {
                Ok(match row {
                    Row::Sqlite(row) => row.try_get(column)?,
                    Row::Postgres(row) => row.try_get(column)?,
                })
            }
        }
    )+};
}

native_columns!(i64, Option<i64>, Option<f64>, bool, String, Option<String>, Vec<u8>);

/// Types kept as BIGINT, each with its way there and back.
macro_rules! integers {
    ($($type:ty: $to:expr $(, $from:expr)?;)+) => {$(
        impl ToValue for $type {
            fn to_value(&self) -> Value<'_> {
                Value::Integer(Some(($to)(*self)))
            }
        }

        impl ToValue for Option<$type> {
            fn to_value(&self) -> Value<'_> {
                Value::Integer(self.map($to))
            }
        }

        impl ToValue for [$type] {
            fn to_value(&self) -> Value<'_> {
                Value::Integers(self.iter().copied().map($to).collect())
            }
        }

        $(impl FromColumn for $type {
            fn from_column(row: &Row, column: &str) -> Result<Self> {
                row.get::<i64>(column).map($from)
            }
        }

        impl FromColumn for Option<$type> {
            fn from_column(row: &Row, column: &str) -> Result<Self> {
                Ok(row.get::<Option<i64>>(column)?.map($from))
            }
        })?
    )+};
}

integers! {
    i64: std::convert::identity;
    u32: i64::from, |n| n as u32;
    u64: |n: u64| n as i64, |n| n as u64;
    Time: |time: Time| time.0, Time;
    ProjectId: |id: ProjectId| id.0, ProjectId;
    CommitId: |id: CommitId| id.0, CommitId;
    JobId: |id: JobId| id.0, JobId;
    RunId: |id: RunId| id.0, RunId;
    SourceId: |id: SourceId| id.0, SourceId;
    Signature: |signature: Signature| signature.0, Signature;
    TestId: |id: TestId| i64::from(id.0), |n| TestId(n as u32);
}

macro_rules! texts {
    ($($type:ty),+) => {$(
        impl ToValue for $type {
            fn to_value(&self) -> Value<'_> {
                Value::Text(Some(self.as_str().into()))
            }
        }

        impl ToValue for Option<$type> {
            fn to_value(&self) -> Value<'_> {
                Value::Text(self.as_ref().map(|value| value.as_str().into()))
            }
        }
    )+};
}

texts!(String, Sha, ProjectName, RunState, DeviceOrigin, SourceKind, PullState, MachineFault);
texts!(Format, Kind, Matching, Action, Basis);

macro_rules! parsed_columns {
    ($($type:ty),+) => {$(
        impl FromColumn for $type {
            fn from_column(row: &Row, column: &str) -> Result<Self> {
                row.get::<String>(column)?.parse().map_err(Error::corrupt)
            }
        }

        impl FromColumn for Option<$type> {
            fn from_column(row: &Row, column: &str) -> Result<Self> {
                let text: Option<String> = row.get(column)?;
                text.map(|text| text.parse().map_err(Error::corrupt)).transpose()
            }
        }
    )+};
}

parsed_columns!(Sha, ProjectName, RunState, DeviceOrigin, SourceKind, PullState, MachineFault);
parsed_columns!(Format, Kind, Matching, Action, Basis);

impl ToValue for Option<Diagnosis> {
    fn to_value(&self) -> Value<'_> {
        Value::Text(
            self.as_ref().and_then(|found| serde_json::to_string(found).ok()).map(Cow::from),
        )
    }
}

impl FromColumn for Option<Diagnosis> {
    fn from_column(row: &Row, column: &str) -> Result<Self> {
        let json: Option<String> = row.get(column)?;
        json.map(|json| serde_json::from_str(&json).map_err(Error::corrupt)).transpose()
    }
}

impl ToValue for str {
    fn to_value(&self) -> Value<'_> {
        Value::Text(Some(self.into()))
    }
}

impl ToValue for Option<&str> {
    fn to_value(&self) -> Value<'_> {
        Value::Text(self.map(Cow::from))
    }
}

impl ToValue for bool {
    fn to_value(&self) -> Value<'_> {
        Value::Bool(*self)
    }
}

impl ToValue for Option<f64> {
    fn to_value(&self) -> Value<'_> {
        Value::Real(*self)
    }
}

impl ToValue for Digest {
    fn to_value(&self) -> Value<'_> {
        Value::Bytes(self.0[..].into())
    }
}

impl FromColumn for Digest {
    fn from_column(row: &Row, column: &str) -> Result<Self> {
        let bytes: Vec<u8> = row.get(column)?;
        bytes[..].try_into().map(Self).map_err(Error::corrupt)
    }
}

/// As text, since bytes cannot be null.
impl ToValue for Option<Digest> {
    fn to_value(&self) -> Value<'_> {
        Value::Text(self.map(|digest| digest.to_string().into()))
    }
}

impl FromColumn for Option<Digest> {
    fn from_column(row: &Row, column: &str) -> Result<Self> {
        let text: Option<String> = row.get(column)?;
        text.map(|text| text.parse().map_err(Error::corrupt)).transpose()
    }
}

impl ToValue for [Digest] {
    fn to_value(&self) -> Value<'_> {
        Value::Digests(self.to_vec())
    }
}

impl ToValue for [u8] {
    fn to_value(&self) -> Value<'_> {
        Value::Bytes(self.into())
    }
}

impl<T> ToValue for Vec<T>
where
    [T]: ToValue,
{
    fn to_value(&self) -> Value<'_> {
        self[..].to_value()
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self) -> Value<'_> {
        (**self).to_value()
    }
}
