//! The log, on standard error.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, clap::Args)]
pub struct Logging {
    /// How the log on standard error is written
    #[arg(long, value_name = "FORMAT", env = "STEADY_LOG_FORMAT", default_value = "text")]
    log_format: Format,
    /// Log every request
    #[arg(long)]
    log_requests: bool,
}

impl Logging {
    pub fn is_json(self) -> bool {
        self.log_format == Format::Json
    }

    pub fn start(self) {
        let requests = if self.log_requests { Level::INFO } else { Level::WARN };
        let levels = Targets::new()
            .with_default(Level::WARN)
            .with_target("steady", Level::INFO)
            .with_target(crate::web::middleware::metrics::REQUEST_LOG, requests);
        // Complaining about a log on a full disk would panic.
        let log = tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_target(false)
            .log_internal_errors(false);
        if self.is_json() {
            log.json().flatten_event(true).finish().with(levels).init();
            std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "a bug in Steady")));
        } else {
            log.finish().with(levels).init();
        }
    }
}
