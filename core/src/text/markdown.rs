//! Users' text inside Markdown, where it must mention no one, link nowhere and break no table.

use super::shorten;

/// One line as code, which no forge reads mentions, links or HTML in. It is safe in a table's cell.
pub fn code(text: &str, max_chars: usize) -> String {
    // Look-alikes stand in for the two characters that could end the span or the cell.
    let harmless = |c: char| match c {
        '`' => 'ˋ',
        '|' => '¦',
        c if c.is_control()
            || matches!(c, '\u{2028}' | '\u{2029}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') =>
        {
            ' '
        }
        c => c,
    };
    let line: String = shorten(text, max_chars).chars().map(harmless).collect();
    match line.trim() {
        "" => "`(empty)`".into(),
        // Some renderers split a table's row with backslashes still taken as escapes.
        line if line.ends_with('\\') => format!("` {line} `"),
        line => format!("`{line}`"),
    }
}

/// Steady's own prose with users' text in it, for the middle of a line. Plain words and numbers
/// stay as they are, and every other word becomes code.
pub fn sentence(text: &str, max_chars: usize) -> String {
    let word = |word: &str| {
        let opened = word.trim_start_matches(['(', '“']);
        let core = opened.trim_end_matches(['.', ',', ';', ':', ')', '”', '…']);
        if is_plain(core) {
            return word.to_owned();
        }
        let before = &word[..word.len() - opened.len()];
        let after = &opened[core.len()..];
        format!("{before}{}{after}", code(core, max_chars))
    };
    Vec::from_iter(shorten(text, max_chars).split_whitespace().map(word)).join(" ")
}

fn is_plain(word: &str) -> bool {
    // Forges link what looks like a sha, and `GH-1`.
    let is_sha = |part: &str| part.len() >= 7 && part.chars().all(|c| c.is_ascii_hexdigit());
    let is_word = word.chars().all(char::is_alphanumeric)
        || word.chars().all(|c| c.is_ascii_digit() || c == ',')
        || word.split('-').all(|part| !part.is_empty() && part.chars().all(char::is_alphabetic));
    is_word && !word.split([',', '-']).any(is_sha)
}

/// Several lines as a block that nothing in them can close.
pub fn block(text: &str, max_chars: usize) -> String {
    let text = shorten(text, max_chars);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_gets_out() {
        assert_eq!(code("a` @all | [x](y)\n<b>", 80), "`aˋ @all ¦ [x](y) <b>`");
        assert_eq!(code(" \r", 80), "`(empty)`");
        assert_eq!(block("```\n@all", 80), "````text\n```\n@all\n````");
    }

    #[test]
    fn a_sentence_keeps_only_its_plain_words() {
        let plain = "1,200 tests failed on gfx942 (lint), which the re-run did not run again.";
        assert_eq!(sentence(plain, 80), plain);
        assert_eq!(
            sentence("(@all, #1\nGH-2 abcdef1 www.x.org [x](y) <b> :tada: a`b).", 80),
            "(`@all`, `#1` `GH-2` `abcdef1` `www.x.org` `[x](y`) `<b>` `:tada`: `aˋb`)."
        );
    }
}
