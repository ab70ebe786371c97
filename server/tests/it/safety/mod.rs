//! With default settings nothing leaks, nothing is lost, and strangers cannot stop uploads.

mod certificates;
mod forms;
