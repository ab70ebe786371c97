//! Filters that live in the URL, and the controls that set them.

use std::collections::BTreeSet;

use steady_app::{Choice, Control, Link};
use steady_core::analysis::WINDOW_DAYS;
use steady_core::model::time::Window;

use super::frame::target_name;
use crate::answers::Scope;
use crate::web::{WebError, WebResult};

/// No branch can have this name.
const ALL_BRANCHES: &str = "*";
const BRANCHES_IN_MENU: usize = 20;
const WINDOWS: [(&str, &str); 3] = [("30", "30 days"), ("7", "7 days"), ("90", "90 days")];

impl Scope {
    /// The branch whose health is asked for.
    pub(super) fn branch(&self) -> &str {
        self.here
            .get("branch")
            .filter(|branch| *branch != ALL_BRANCHES)
            .unwrap_or(&self.default_branch)
    }

    /// A page that matched nothing would read as if all were well.
    pub(super) fn refuse_unknown_filters(&self) -> WebResult<()> {
        let (branch, target) = (self.branch(), self.here.text("target"));
        if branch != self.default_branch && !self.has_branch(branch) {
            return Err(WebError::not_found("nothing has run on a branch of that name"));
        }
        if !target.is_empty() && self.jobs_on(target).is_empty() {
            return Err(WebError::not_found("there is no target with that id"));
        }
        Ok(())
    }

    /// The history that is asked for. `None` is every commit, pulls included, which is also what
    /// a project shows until its default branch has runs.
    pub(super) fn branch_or_all(&self) -> Option<&str> {
        match self.here.get("branch") {
            Some(branch) => Some(branch).filter(|branch| *branch != ALL_BRANCHES),
            None => Some(&*self.default_branch).filter(|branch| self.has_branch(branch)),
        }
    }

    /// ` on main`, or nothing where the history has no name.
    pub(super) fn on_branch(&self) -> String {
        self.branch_or_all()
            .filter(|branch| !branch.is_empty())
            .map(|branch| format!(" on {branch}"))
            .unwrap_or_default()
    }

    pub(super) fn branch_menu(&self) -> Control {
        self.branches_menu(self.branch(), None)
    }

    pub(super) fn branch_or_all_menu(&self) -> Control {
        self.branches_menu(self.branch_or_all().unwrap_or(ALL_BRANCHES), Some(ALL_BRANCHES))
    }

    /// The default branch, the tracked ones, and the most recently active of the rest.
    fn branches_menu(&self, current: &str, extra: Option<&str>) -> Control {
        let is_tracked = |name: &&str| self.config().branches.iter().any(|glob| glob.matches(name));
        let (tracked, others): (Vec<_>, Vec<_>) =
            self.branches.iter().map(|branch| &*branch.name).partition(is_tracked);
        let candidates = [&*self.default_branch].into_iter().chain(extra).chain(tracked);
        let mut names = Vec::new();
        for name in candidates.chain(others.into_iter().take(BRANCHES_IN_MENU)).chain([current]) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let choice = |name: &str| Choice {
            label: match name {
                ALL_BRANCHES => "All, with pulls".into(),
                "" => "None given".into(),
                _ => name.into(),
            },
            href: self.here.with("branch", Some(name)),
            selected: name == current,
        };
        Control::Menu { label: "Branch", choices: names.into_iter().map(choice).collect() }
    }

    /// Nothing where only the default branch is tracked.
    pub(super) fn tracked_branch_menu(&self) -> Option<Control> {
        let names: Vec<_> = self
            .analysis
            .tracked_branches()
            .iter()
            .map(|tracked_branch| (&tracked_branch.name, &tracked_branch.name))
            .collect();
        (names.len() > 1)
            .then(|| Control::Menu { label: "Branch", choices: self.choices("branch", &names) })
    }

    /// A menu of the values that a parameter can have, after one that does not filter.
    pub(super) fn filter_menu<'a>(
        &'a self,
        label: &'static str,
        name: &str,
        values: impl IntoIterator<Item = &'a str>,
    ) -> Control {
        let values: BTreeSet<&str> = values
            .into_iter()
            .chain([self.here.text(name)])
            .filter(|value| !value.is_empty())
            .collect();
        let options: Vec<_> = [("", "Any")]
            .into_iter()
            .chain(values.into_iter().map(|value| (value, value)))
            .collect();
        Control::Menu { label, choices: self.choices(name, &options) }
    }

    /// Whether a value passes the filter of a `filter_menu`.
    pub(super) fn admits(&self, name: &str, value: Option<&str>) -> bool {
        self.here.text(name).is_empty() || value == Some(self.here.text(name))
    }

    pub(super) fn target_menu(&self) -> Control {
        let targets =
            self.targets().into_iter().map(|(target, _)| (target.id(), target_name(target)));
        let options: Vec<(String, String)> =
            [(String::new(), "All".into())].into_iter().chain(targets).collect();
        Control::Menu { label: "Target", choices: self.choices("target", &options) }
    }

    /// Options are values and labels; the first is what the page shows without the parameter.
    pub(super) fn choices(
        &self,
        name: &str,
        options: &[(impl AsRef<str>, impl AsRef<str>)],
    ) -> Vec<Choice> {
        let current = options
            .iter()
            .position(|(value, _)| value.as_ref() == self.here.text(name))
            .unwrap_or(0);
        let choices = options.iter().enumerate().map(|(index, (value, label))| Choice {
            label: label.as_ref().into(),
            href: self.here.with(name, (index > 0).then_some(value.as_ref())),
            selected: index == current,
        });
        choices.collect()
    }

    pub(super) fn text_filter(&self, label: &'static str, name: &'static str) -> Control {
        Control::Filter {
            label,
            name,
            value: self.here.text(name).into(),
            kept: self.here.others(name),
        }
    }

    pub(super) fn chosen_window(&self) -> Window {
        let offered = WINDOWS.iter().find(|(days, _)| *days == self.here.text("days"));
        self.window(offered.and_then(|(days, _)| days.parse().ok()).unwrap_or(30))
    }

    pub(super) fn window_control(&self) -> Control {
        let mut choices = self.choices("days", &WINDOWS);
        choices.swap(0, 1);
        Control::Segments(choices)
    }

    /// For pages that show findings, which reach back no further.
    pub(super) fn judged_window(&self) -> (Window, Control) {
        let mut choices = self.choices("days", &WINDOWS[..2]);
        choices.swap(0, 1);
        (self.window(self.chosen_window().days.min(WINDOW_DAYS)), Control::Segments(choices))
    }

    /// The page of `all` that the query's `after` asks for, and links to the pages beside it.
    pub(super) fn paged<'a, T>(
        &self,
        all: &'a [T],
        size: usize,
    ) -> WebResult<(&'a [T], Vec<Control>)> {
        let start = self.here.parsed::<usize>("after")?.unwrap_or(0).min(all.len());
        let end = (start + size).min(all.len());
        let link = |text, after: usize| {
            Control::Link(Link::new(
                text,
                self.here.with("after", (after > 0).then(|| after.to_string()).as_deref()),
            ))
        };
        let previous = (start > 0).then(|| link("Previous", start.saturating_sub(size)));
        let next = (end < all.len()).then(|| link("Next", end));
        Ok((&all[start..end], previous.into_iter().chain(next).collect()))
    }
}
