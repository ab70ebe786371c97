//! Who sent a request, and what they hold.

use std::sync::Arc;

use steady_core::ids::ProjectName;
use steady_core::words::TokenScope;
use steady_store::Token;

use super::Reading;
use super::workflow::Workflow;
use crate::config::Config;

#[derive(Clone, Debug, Default)]
pub enum Identity {
    #[default]
    Anonymous,
    /// The person at the machine of a throwaway server.
    Local,
    Admin,
    Token(Arc<Token>),
    /// Signed in through the forge.
    User(Arc<User>),
    Workflow(Arc<Workflow>),
}

#[derive(Debug)]
pub struct User {
    pub login: String,
    pub grants: Vec<(ProjectName, TokenScope)>,
}

#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub(super) identity: Identity,
    /// Known by a cookie, which a browser sends whichever site asked it to.
    pub has_session: bool,
    /// Of the projects that do not say. Unset where not even public ones are open to this request.
    pub(super) reading: Option<Reading>,
}

fn covers(held: TokenScope, needed: TokenScope) -> bool {
    held == needed
        || held == TokenScope::Admin
        || (held, needed) == (TokenScope::Triage, TokenScope::Read)
}

impl Caller {
    /// Whether the project exists plays no part.
    pub fn may(&self, needed: TokenScope, project: &ProjectName, config: &Config) -> bool {
        let is_granted = match &self.identity {
            Identity::Anonymous => false,
            Identity::Local => covers(TokenScope::Triage, needed),
            Identity::Admin => true,
            Identity::Token(token) => {
                token.project == *project && token.scopes.iter().any(|&held| covers(held, needed))
            }
            Identity::User(user) => {
                user.grants.iter().any(|(own, held)| own == project && covers(*held, needed))
            }
            Identity::Workflow(workflow) => {
                needed == TokenScope::Upload && workflow.projects.contains(project)
            }
        };
        let reading = || self.reading.map(|usual| config.project(project).read.unwrap_or(usual));
        is_granted || (needed == TokenScope::Read && reading() == Some(Reading::Public))
    }

    pub fn is_anonymous(&self) -> bool {
        matches!(self.identity, Identity::Anonymous)
    }

    pub fn name(&self) -> &str {
        match &self.identity {
            Identity::Anonymous => "anonymous",
            Identity::Local => "local user",
            Identity::Admin => "admin",
            Identity::Token(token) => &token.name,
            Identity::User(user) => &user.login,
            Identity::Workflow(_) => "GitHub Actions",
        }
    }

    /// Who did something, for the record. Only the admin token, which is nobody's own, may say.
    pub fn author<'a>(&'a self, claimed: &'a str) -> &'a str {
        match self.identity {
            Identity::Admin if !claimed.trim().is_empty() => claimed,
            _ => self.name(),
        }
    }

    pub fn workflow(&self) -> Option<&Workflow> {
        match &self.identity {
            Identity::Workflow(workflow) => Some(workflow),
            _ => None,
        }
    }
}
