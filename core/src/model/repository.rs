//! The pages of a project's repository on its forge.

use super::ids::Sha;

/// Where a forge keeps a repository's pages, below the repository's own address.
#[derive(Clone, Copy, Debug)]
pub struct RepositoryPaths {
    pub commit: &'static str,
    pub compare: &'static str,
    pub pull: &'static str,
    pub new_issue: &'static str,
}

#[derive(Clone, Debug)]
pub struct RepositoryLinks {
    pub forge_name: &'static str,
    pub web_url: String,
    pub paths: RepositoryPaths,
}

impl RepositoryLinks {
    pub fn commit_url(&self, sha: &Sha) -> String {
        format!("{}/{}/{sha}", self.web_url, self.paths.commit)
    }

    pub fn compare_url(&self, from: &Sha, to: &Sha) -> String {
        format!("{}/{}/{from}...{to}", self.web_url, self.paths.compare)
    }

    pub fn pull_url(&self, number: u32) -> String {
        format!("{}/{}/{number}", self.web_url, self.paths.pull)
    }

    pub fn new_issue_url(&self) -> String {
        format!("{}/{}", self.web_url, self.paths.new_issue)
    }
}
