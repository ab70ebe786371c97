//! The document around every page: navigation, heading and footer.

use leptos::prelude::*;

use crate::assets;
use crate::controls::{Choice, Control, controls};
use crate::glyph::{DEFINITIONS, Mark};
use crate::inline::{Link, Span, paragraph};
use crate::panel::Section;

const LOGO: &str = concat!(
    r#"<svg width="22" height="22" viewBox="0 0 22 22" aria-hidden="true" display="block">"#,
    r#"<rect width="22" height="22" rx="6" fill="var(--text)"/><path d="M4 12h2.5l2-5.5 3 9.5 2-4H18" fill="none" "#,
    r#"stroke="var(--surface)" stroke-width="1.6" stroke-linecap="round" stroke-linejoin="round"/></svg>"#,
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Overview,
    Trends,
    Commits,
    Nightlies,
    Releases,
    Pulls,
    Delivery,
    Targets,
    Runners,
    SwitchedOff,
    Tests,
    Flaky,
    Regressions,
    Failures,
    Quarantine,
    Durations,
    Connection,
}

/// Each tab's pages, with their labels and paths. The first stands for the tab.
const TABS: [&[(Tab, &str, &str)]; 8] = [
    &[(Tab::Overview, "Overview", ""), (Tab::Trends, "Trends", "/trends")],
    &[
        (Tab::Commits, "Commits", "/commits"),
        (Tab::Nightlies, "Nightlies", "/nightlies"),
        (Tab::Releases, "Releases", "/releases"),
    ],
    &[(Tab::Pulls, "Pulls", "/pulls"), (Tab::Delivery, "Delivery", "/delivery")],
    &[
        (Tab::Targets, "Targets", "/targets"),
        (Tab::Runners, "Runners", "/runners"),
        (Tab::SwitchedOff, "Switched off", "/expectations"),
    ],
    &[(Tab::Tests, "Tests", "/tests")],
    &[
        (Tab::Flaky, "Flaky", "/flaky"),
        (Tab::Regressions, "Regressions", "/regressions"),
        (Tab::Failures, "Failure groups", "/failures"),
        (Tab::Quarantine, "Quarantine", "/quarantine"),
    ],
    &[(Tab::Durations, "Durations", "/durations")],
    &[(Tab::Connection, "Connection", "/connection")],
];

#[derive(Clone, Debug)]
pub struct Navigation {
    pub project: String,
    /// The path of the project's overview.
    pub base: String,
    pub tab: Tab,
    /// Such as `40 s ago`.
    pub last_result: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Heading {
    pub title: String,
    /// The title is for screen readers only, where a banner says it all.
    pub unseen: bool,
    pub above: Vec<Span>,
    pub below: Vec<Span>,
    pub controls: Vec<Control>,
}

#[derive(Clone, Debug)]
pub enum Account {
    SignedOut(Link),
    SignedIn(String),
}

#[derive(Debug, Default)]
pub struct Page {
    pub account: Option<Account>,
    pub navigation: Option<Navigation>,
    pub heading: Heading,
    pub sections: Vec<Section>,
    /// The same answer from the API.
    pub json: Option<String>,
    pub simulated: bool,
    /// More is coming in, so the page says so and reloads itself.
    pub backfilling: bool,
}

impl Page {
    pub fn to_html(self) -> String {
        let project = self.navigation.as_ref().map(|navigation| navigation.project.as_str());
        let title = [Some(self.heading.title.as_str()), project, Some("Steady")];
        let title = title.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        let footer = footer(self.navigation.is_some(), self.json);
        let document = view! {
            <html lang="en">
                {head(title)}
                <body>
                    <header>
                        <a class="skip" href="#content">"Skip to the content"</a>
                        <div class="unseen" aria-hidden="true" inner_html=DEFINITIONS></div>
                        {top(self.navigation, self.account)}
                        {self.simulated.then(simulated_notice)}
                        {self.backfilling.then(backfilling_notice)}
                    </header>
                    <main id="content">
                        {self.heading.render()}
                        {self.sections.into_iter().map(Section::render).collect_view()}
                    </main>
                    {footer}
                </body>
            </html>
        };
        format!("<!DOCTYPE html>{}", document.into_any().to_html())
    }
}

fn head(title: String) -> AnyView {
    view! {
        <head>
            <meta charset="utf-8"/>
            <meta name="viewport" content="width=device-width, initial-scale=1"/>
            <title>{title}</title>
            <link rel="icon" href=assets::url("icon.svg")/>
            <link rel="stylesheet" href=assets::url("steady.css")/>
            <script type="module" src=assets::url("steady.js")></script>
        </head>
    }
    .into_any()
}

fn simulated_notice() -> AnyView {
    view! {
        <p class="simulated small">
            <b>"Simulated data. "</b>"This history is made up, and says nothing about any real project or device."
        </p>
    }
    .into_any()
}

fn backfilling_notice() -> AnyView {
    view! {
        <p class="filling small">
            <b>"Still reading from the forge. "</b>"History fills in newest first, so verdicts may change."
        </p>
    }
    .into_any()
}

fn top(navigation: Option<Navigation>, account: Option<Account>) -> AnyView {
    let pages = navigation.as_ref().and_then(Navigation::pages);
    view! {
        <div class="top">
            <a class="brand" href="/"><span inner_html=LOGO></span>"Steady"</a>
            {navigation.map(Navigation::render)}
            {account.map(Account::render)}
        </div>
        {pages}
    }
    .into_any()
}

impl Account {
    fn render(self) -> AnyView {
        match self {
            Self::SignedOut(link) => link.render_as(Some("account link")),
            Self::SignedIn(name) => view! {
                <form class="account" method="post" action="/-/sign-out">
                    <span class="muted">{name}</span>
                    <button class="link">"Sign out"</button>
                </form>
            }
            .into_any(),
        }
    }
}

impl Navigation {
    fn is_among(&self, pages: &[(Tab, &str, &str)]) -> bool {
        pages.iter().any(|&(tab, ..)| tab == self.tab)
    }

    fn choice(&self, (_, label, path): (Tab, &str, &str), selected: bool) -> AnyView {
        Choice { label: label.into(), href: format!("{}{path}", self.base), selected }.render()
    }

    /// The pages of the current tab, if it has several.
    fn pages(&self) -> Option<AnyView> {
        let pages = TABS.into_iter().find(|pages| pages.len() > 1 && self.is_among(pages))?;
        let links = pages.iter().map(|&page| self.choice(page, page.0 == self.tab)).collect_view();
        Some(view! { <nav class="pages" aria-label="Section">{links}</nav> }.into_any())
    }

    fn render(self) -> AnyView {
        const SEARCH: &str = "Test, commit or pull";
        let tabs = TABS.map(|pages| self.choice(pages[0], self.is_among(pages)));
        let last_result = self.last_result.map(|ago| format!("Last result {ago}"));
        view! {
            <a class="project" href=self.base.clone()>{self.project}</a>
            <nav class="tabs" aria-label="Project">{tabs}</nav>
            <span class="last-result muted small">{last_result}</span>
            <form role="search" action=format!("{}/search", self.base)>
                <input id="search" type="search" name="q" placeholder=SEARCH aria-label="Search"/>
            </form>
        }
        .into_any()
    }
}

impl Heading {
    fn render(self) -> AnyView {
        if self.unseen {
            return view! { <h1 class="unseen">{self.title}</h1> }.into_any();
        }
        view! {
            <div class="heading">
                <div>{paragraph(self.above, "small")}<h1>{self.title}</h1>{paragraph(self.below, "")}</div>
                {controls(self.controls)}
            </div>
        }
        .into_any()
    }
}

fn footer(has_glyphs: bool, json: Option<String>) -> AnyView {
    let entry = |mark: Mark| view! { <li class="status">{mark.decoration()}{mark.label()}</li> };
    let legend = has_glyphs
        .then(|| view! { <ul class="legend" aria-label="Legend">{Mark::LEGEND.map(entry)}</ul> });
    let json = json.map(|href| Link::new("JSON", href).render_as(Some("link")));
    view! {
        <footer class="bottom">
            {legend.into_any()}
            <div class="legend"><span>"Times in UTC"</span>{json}</div>
        </footer>
    }
    .into_any()
}
