//! The rules of Steady. Nothing here opens a file, a socket or a database, or reads the clock:
//! bytes and time are arguments.

pub mod attempts;
pub mod changes;
pub mod commit;
pub mod devices;
pub mod digest;
pub mod expectations;
pub mod faults;
pub mod filters;
pub mod forge;
pub mod gate;
pub mod head;
pub mod health;
pub mod ids;
pub mod job;
pub mod job_name;
pub mod join;
pub mod judge;
pub mod junit;
pub mod logs;
pub mod markdown;
pub mod params;
pub mod prose;
pub mod quarantine;
pub mod readiness;
pub mod results;
pub mod retention;
pub mod rules;
pub mod run;
pub mod secrets;
pub mod signature;
pub mod slowdowns;
pub mod source;
pub mod stats;
mod steps;
pub mod target;
pub mod testedness;
pub mod text;
pub mod time;
pub mod trends;
pub mod words;

#[cfg(test)]
mod testing;
