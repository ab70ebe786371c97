//! The server, the project and the machine, for commands that find them as `upload` does.

use anyhow::Context;
use steady_core::model::ids::ProjectName;
use steady_core::model::target::Target;
use url::Url;

use super::environment::{Ci, Environment};
use super::send::Sender;
use super::{git, gpu};

#[derive(clap::Args)]
pub struct Remote {
    /// The server's address
    #[arg(
        long,
        value_name = "URL",
        env = "STEADY_SERVER",
        default_value = "http://127.0.0.1:7878"
    )]
    pub server: Url,
    /// owner/name (default: the repository's)
    #[arg(long, env = "STEADY_PROJECT")]
    pub project: Option<String>,
    /// How often to try again while the server is away or busy
    #[arg(long, value_name = "N", default_value_t = 4)]
    pub retries: u32,
}

impl Remote {
    pub fn project(&self, ci: Option<&Ci>) -> anyhow::Result<ProjectName> {
        let given = self.project.clone().filter(|project| !project.is_empty());
        let name = given
            .or_else(|| ci?.repository.clone())
            .or_else(git::origin)
            .context("cannot tell the project; give --project owner/name")?;
        name.parse().map_err(|advice| anyhow::anyhow!("the project is `{name}`: {advice}"))
    }

    pub fn sender(&self, environment: &Environment) -> anyhow::Result<Sender> {
        let Environment { variables, ci } = environment;
        let project = self.project(ci.as_ref())?;
        let token = variables.get("STEADY_TOKEN").or(variables.get("STEADY_ADMIN_TOKEN"));
        Sender::new(&self.server, &project, token, self.retries)
    }
}

/// Fills what is not given from the CI system, this program's own platform and the GPU.
pub async fn this_machine(given: Target, environment: &Environment) -> Target {
    let in_ci = environment.ci.as_ref().map(|ci| ci.machine.target()).unwrap_or_default();
    let device = match given.device {
        Some(_) => None,
        None => {
            gpu::detect(&environment.variables).await.map_or_else(in_doubt, |gpu| Some(gpu?.device))
        }
    };
    given.or(in_ci).or(Target {
        os: Some(std::env::consts::OS.into()),
        cpu: Some(std::env::consts::ARCH.into()),
        device,
        ..Target::default()
    })
}

/// No device at all would pass for a machine that tests on its processor.
fn in_doubt(doubt: String) -> Option<String> {
    eprintln!("note: {doubt}; name the device with --device.");
    Some("unknown".into())
}
