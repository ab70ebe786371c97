//! A badge: a label and one word, as SVG.

use steady_core::model::enums::{Health, Readiness};
use steady_core::text::shorten;

const LABEL_CHARS: usize = 40;
const PADDING: usize = 6;

// White text keeps 4.5:1 on each.
const GREEN: &str = "#2a7d4f";
const RED: &str = "#c62f3b";
const AMBER: &str = "#946200";
const BLUE: &str = "#3651d4";
const GREY: &str = "#6b7280";

pub struct Word {
    text: &'static str,
    colour: &'static str,
}

impl Word {
    pub const UNKNOWN: Self = Self { text: "unknown", colour: GREY };
}

impl From<Readiness> for Word {
    fn from(readiness: Readiness) -> Self {
        let colour = match readiness {
            Readiness::Blocked => RED,
            Readiness::Waiting => BLUE,
            Readiness::Untested => GREY,
            Readiness::Ready => GREEN,
        };
        Self { text: readiness.as_str(), colour }
    }
}

impl From<Health> for Word {
    fn from(health: Health) -> Self {
        let (text, colour) = match health {
            Health::Failing => ("failing", RED),
            Health::RunnerFault => ("runner fault", AMBER),
            Health::Untested => ("untested", GREY),
            Health::Flaky => ("flaky", AMBER),
            Health::Passing => ("passing", GREEN),
        };
        Self { text, colour }
    }
}

/// An estimate for 11 px Verdana; `textLength` fits the reader's own font to it.
fn width(text: &str) -> usize {
    let of_char = |c: char| match c {
        'i' | 'j' | 'l' | 'I' | '.' | ',' | ':' | '\'' => 3,
        'f' | 'r' | 't' | ' ' | '-' | '/' | '(' | ')' => 5,
        'm' | 'w' | 'M' | 'W' | '\u{1100}'.. => 11,
        'A'..='Z' => 8,
        _ => 7,
    };
    text.chars().map(of_char).sum()
}

pub fn svg(label: &str, Word { text, colour }: Word) -> String {
    // XML cannot hold these, even escaped.
    let is_allowed = |c: &char| !c.is_control() && !matches!(c, '\u{fffe}' | '\u{ffff}');
    let label: String = shorten(label, LABEL_CHARS).chars().filter(is_allowed).collect();
    let label_width = width(&label);
    let text_width = width(text);
    let left = label_width + 2 * PADDING;
    let right = text_width + 2 * PADDING;
    let total = left + right;
    let text_start = left + PADDING;
    let label = quick_xml::escape::escape(label);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{total}" height="20" role="img">
<title>{label}: {text}</title>
<clipPath id="corners"><rect width="{total}" height="20" rx="3"/></clipPath>
<g clip-path="url(#corners)">
<rect width="{left}" height="20" fill="#39404d"/>
<rect x="{left}" width="{right}" height="20" fill="{colour}"/>
</g>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
<text x="{PADDING}" y="14" textLength="{label_width}">{label}</text>
<text x="{text_start}" y="14" textLength="{text_width}">{text}</text>
</g>
</svg>
"##
    )
}
