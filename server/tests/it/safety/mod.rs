//! With default settings nothing leaks, nothing is lost, and strangers cannot stop uploads.

mod background;
mod certificates;
mod forms;
mod full_disk;
mod secrets;
