//! What a save of a note shows if somebody else has saved it meanwhile.

use leptos::prelude::*;
use steady_core::model::note::TriageNote;

use crate::components::banner::Banner;
use crate::components::controls::Button;
use crate::components::glyph::Mark;
use crate::components::inline::{Link, spans};
use crate::components::panel::{Halves, Panel};
use crate::context::PageContext;
use crate::layout::Layout;
use crate::parts::triage::{NoteForm, NoteVersions};
use crate::routes::{FormRoute, Route};

#[component]
pub fn StaleNotePage<'a>(
    cx: &'a PageContext,
    tab: Route<'static>,
    /// The page that the note is on.
    page: Route<'a>,
    form: FormRoute<'a>,
    theirs: TriageNote,
    yours: TriageNote,
) -> AnyView {
    let notes = &[theirs];
    let detail = spans![
        "Somebody changed the note after you opened the page. Combine the two, or keep theirs."
    ];
    view! {
        <Layout cx tab title="The note has changed">
            <Banner mark=Mark::Cancelled headline="Your note is not saved" detail>
                <Button link=Link::new("Keep theirs", cx.href(page))/>
            </Banner>
            <Halves>
                <Panel title="Their note"><NoteVersions notes/></Panel>
                <Panel title="Your note"><NoteForm cx form note=yours submit="Replace theirs"/></Panel>
            </Halves>
        </Layout>
    }.into_any()
}
