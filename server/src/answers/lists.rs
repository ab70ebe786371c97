//! Imported lists, joined to the tests and the targets that they are about.

use std::collections::HashMap;
use std::sync::Arc;

use steady_core::analysis::PassingAgain;
use steady_core::expectations;
use steady_core::expectations::imported::ListEntry;
use steady_core::expectations::{Expectation, Format, Kind, Matcher, Sheet};
use steady_core::model::ids::ProjectName;
use steady_core::model::target::Target;
use steady_core::model::test::Test;
use steady_core::model::time::{DAY_MS, Time};
use steady_core::text::clean_name;
use steady_store::{Imported, ListFile, ListImport};
use tokio::task::block_in_place;

use super::Scope;
use crate::web::{App, WebError, WebResult, now};

const STALE_DAYS: i64 = 365;

/// The join, with the import and the number of tests that it was made from.
#[derive(Default)]
pub struct ListCache(tokio::sync::Mutex<Option<(Imported, u32, Arc<Lists>)>>);

#[derive(Default)]
pub struct Lists {
    pub imported_at: Option<Time>,
    /// In order of name.
    pub tests: Vec<ListedTest>,
}

pub struct ListedTest {
    /// Under the list's own name, and with no id, unless it was reported.
    pub test: Test,
    pub is_reported: bool,
    pub entries: Vec<Arc<ListEntry>>,
}

/// A listed test on the project's targets.
pub struct SwitchedOff<'a> {
    pub listed: &'a ListedTest,
    /// One for each target asked about, where some entry holds or may.
    pub targets: Vec<Option<ListStatus<'a>>>,
}

#[derive(Clone, Copy)]
pub enum ListStatus<'a> {
    Off(&'a ListEntry),
    /// On so many commits in a row.
    PassesAgain(&'a ListEntry, usize),
    /// The target cannot tell whether the entry holds.
    Unsure(&'a ListEntry),
}

/// For the overview. The first two count tests.
#[derive(Clone, Copy, Debug, Default)]
pub struct Upkeep {
    pub stale: usize,
    pub passing_again: usize,
    /// Expired, or within a week of it.
    pub quarantines_due: usize,
}

impl ListedTest {
    /// Since when it has been off, if that is for over a year. A known flake still runs.
    pub fn stale_since(&self, now: Time) -> Option<Time> {
        let off = self.entries.iter().filter(|entry| entry.expectation.kind != Kind::Flaky);
        off.map(|entry| entry.since())
            .min()
            .filter(|since| since.plus_ms(STALE_DAYS * DAY_MS) < now)
    }
}

impl SwitchedOff<'_> {
    pub fn passes_again(&self) -> bool {
        self.targets.iter().any(|standing| matches!(standing, Some(ListStatus::PassesAgain(..))))
    }
}

fn join(entries: Vec<ListEntry>, known: Vec<Test>) -> WebResult<Vec<ListedTest>> {
    let matcher = Matcher::new(entries.iter().map(|entry| entry.expectation.clone()).collect())
        .map_err(WebError::unavailable)?;
    let entries: Vec<Arc<ListEntry>> = entries.into_iter().map(Arc::new).collect();
    let (mut tests, mut is_matched) = (Vec::new(), vec![false; entries.len()]);
    for test in known {
        let positions = matcher.positions(&test.suite, &test.name);
        positions.iter().for_each(|&position| is_matched[position] = true);
        let entries =
            Vec::from_iter(positions.into_iter().map(|position| entries[position].clone()));
        tests.extend((!entries.is_empty()).then_some(ListedTest {
            test,
            is_reported: true,
            entries,
        }));
    }
    let mut unreported = HashMap::<String, Vec<_>>::new();
    for (entry, _) in entries.into_iter().zip(is_matched).filter(|(_, is_matched)| !is_matched) {
        unreported.entry(entry.expectation.test.clone()).or_default().push(entry);
    }
    tests.extend(unreported.into_iter().map(|(name, entries)| ListedTest {
        test: Test { name, ..Test::default() },
        is_reported: false,
        entries,
    }));
    tests.sort_by(|a, b| (&a.test.name, &a.test.suite).cmp(&(&b.test.name, &b.test.suite)));
    Ok(tests)
}

/// Whether each condition holds on each target, worked out once: lists repeat a few conditions.
pub struct Conditions<'a> {
    targets: &'a [&'a Target],
    known: HashMap<(Format, &'a str), Vec<Option<bool>>>,
}

impl<'a> Conditions<'a> {
    pub fn on(targets: &'a [&'a Target]) -> Self {
        Self { targets, known: HashMap::new() }
    }

    pub fn of(&mut self, entry: &'a Expectation) -> &[Option<bool>] {
        let on_each = || self.targets.iter().map(|target| entry.applies(target)).collect();
        self.known.entry((entry.format, &entry.condition)).or_insert_with(on_each)
    }
}

impl App {
    /// Returns how many entries the sheets hold. `folder` is the location that they are all of.
    pub async fn import_lists(
        &self,
        project: &ProjectName,
        format: Format,
        folder: Option<&str>,
        sheets: &[Sheet],
    ) -> WebResult<usize> {
        let listings = block_in_place(|| expectations::read_sheets(format, sheets))
            .map_err(WebError::bad_request)?;
        let files = sheets.iter().zip(listings).map(|(sheet, listing)| ListFile {
            name: clean_name(&sheet.name).into(),
            location: clean_name(&sheet.location).into(),
            expectations: listing.expectations,
        });
        let folder = folder.map(|folder| clean_name(folder).into());
        let import = ListImport { format, folder, files: files.collect(), at: now() };
        let rules = &self.config.project(project).rules;
        let project = self.store.project_or_create(project, rules).await?;
        self.store.import_lists(project.id, &import).await?;
        Ok(import.files.iter().map(|file| file.expectations.len()).sum())
    }
}

impl Scope {
    pub async fn all_tests(&self) -> WebResult<Vec<Test>> {
        let ids = self.store().all_test_ids(&self.project).await?;
        Ok(self.store().tests_by_id(self.project.id, &ids).await?.into_values().collect())
    }

    pub async fn lists(&self) -> WebResult<Arc<Lists>> {
        let Some(import) = self.store().latest_import(self.project.id).await? else {
            return Ok(Arc::default());
        };
        let cache = self.app.caches.of(self.project.id);
        let mut cached = cache.lists.0.lock().await;
        if let Some((from, tests, lists)) = &*cached
            && (*from, *tests) == (import, self.project.test_count)
        {
            return Ok(lists.clone());
        }
        let (entries, known) =
            (self.store().list_entries(self.project.id).await?, self.all_tests().await?);
        let tests = block_in_place(|| join(entries, known))?;
        let lists = Arc::new(Lists { imported_at: Some(import.at), tests });
        *cached = Some((import, self.project.test_count, lists.clone()));
        Ok(lists)
    }

    /// The targets that have lately run tests: a list says nothing about a linter's.
    pub fn testing_targets(&self) -> Vec<&Target> {
        let testing =
            self.analysis.runs().iter().filter(|indexed| indexed.run().counts.tests() > 0);
        let testing: foldhash::HashSet<_> = testing.map(|indexed| indexed.lane.job).collect();
        let targets = self.targets().into_iter();
        targets
            .filter(|(_, jobs)| jobs.iter().any(|job| testing.contains(job)))
            .map(|on| on.0)
            .collect()
    }

    /// Passes are those on the default branch, whose lists these are taken to be.
    pub fn switched_off<'a>(&self, lists: &'a Lists, targets: &[&Target]) -> Vec<SwitchedOff<'a>> {
        let branch = self.analysis.branch(&self.default_branch);
        let passing_again: Vec<_> = targets
            .iter()
            .map(|target| PassingAgain::new(&self.analysis, branch, target))
            .collect();
        let mut conditions = Conditions::on(targets);
        let on_targets = |listed: &'a ListedTest| {
            let mut entries = Vec::from_iter(listed.entries.iter().map(|entry| &**entry));
            entries.sort_by_key(|entry| (entry.expectation.kind, entry.since()));
            let mut statuses = vec![None; targets.len()];
            for entry in entries {
                let can_pass_again = listed.is_reported && entry.expectation.kind != Kind::Flaky;
                for (index, holds) in conditions.of(&entry.expectation).iter().enumerate() {
                    statuses[index] = match (statuses[index], holds) {
                        (None | Some(ListStatus::Unsure(_)), Some(true)) => {
                            let streak =
                                can_pass_again.then(|| passing_again[index].streak(listed.test.id));
                            let again = |commits| ListStatus::PassesAgain(entry, commits);
                            Some(streak.flatten().map_or(ListStatus::Off(entry), again))
                        }
                        (None, None) => Some(ListStatus::Unsure(entry)),
                        (standing, _) => standing,
                    };
                }
            }
            SwitchedOff { listed, targets: statuses }
        };
        lists.tests.iter().map(on_targets).collect()
    }

    pub async fn upkeep(&self) -> WebResult<Upkeep> {
        let (lists, quarantines) = (self.lists().await?, self.quarantines().await?);
        let switched_off = self.switched_off(&lists, &self.testing_targets());
        Ok(Upkeep {
            stale: lists.tests.iter().filter_map(|listed| listed.stale_since(self.now)).count(),
            passing_again: switched_off.iter().filter(|off| off.passes_again()).count(),
            quarantines_due: quarantines.iter().filter(|held| held.is_due(self.now)).count(),
        })
    }

    /// How many tests the lists disable on a target.
    pub async fn disabled_on(&self, target: &Target) -> WebResult<usize> {
        let (lists, targets) = (self.lists().await?, [target]);
        let mut conditions = Conditions::on(&targets);
        let disabled = lists.tests.iter().filter(|listed| {
            let mut entries = listed.entries.iter().map(|entry| &entry.expectation);
            entries
                .any(|entry| entry.kind == Kind::Disabled && conditions.of(entry)[0] == Some(true))
        });
        Ok(disabled.count())
    }
}
