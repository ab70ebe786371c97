//! Masks what looks like a token or a password. `docs/backups.md` lists the shapes.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::pattern;

pub const MASK: &str = "[masked]";

/// The one group of each is the secret. Each starts with fixed text, which keeps the search quick.
const SHAPES: &[&str] = &[
    r"gh[pousr]_([[:alnum:]]{30}\w*)",
    r"github_pat_(\w{30,})",
    r"gl(?:pat|rt|dt|cbt|ptt)-([\w-]{20}(?:[\w.-]*\w)?)",
    r"bk(?:ua|ct|aa)_([\w-]{30,})",
    r"steady_([0-9a-f]{40,})",
    r"\bhf_([[:alnum:]]{34})\b",
    r"nvapi-([\w-]{30,})",
    r"\bsk-((?:ant|proj|svcacct)-[\w-]{30,}|[[:alnum:]]{40,})",
    r"\bA[KS]IA([A-Z2-7]{16})\b",
    r"\bAIza([\w-]{35})",
    r"xox[abprs]-([0-9][[:alnum:]-]{20,})",
    r"hooks\.slack\.com/services/([\w/]{20,})",
    r"pypi-(AgE[\w-]{30,})",
    r"npm_([[:alnum:]]{36})\b",
    r"(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)",
    r"PRIVATE KEY-----(?:\s|\\n)*([[:alnum:]+/]{20}(?:[[:alnum:]+/=\s\\]*[[:alnum:]+/=])?)",
    r#"(?:[Aa]uthorization|AUTHORIZATION)["']?[:=] *["']?(?i:bearer|basic|token) +([\w+/=.~-]{8,})"#,
    r"://[\w.%+~-]*:([\w.%+~!$&*=-]+)@",
    r#"(?:TOKEN|SECRET|_KEY)(?:=|["']?: )["']?([\w+/][\w+/=.~-]{15,})"#,
    r#"PASSWORD(?:=|["']: )["']?([\w+/][[:graph:]--"']{5,})"#,
];

static SECRET: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?-u){}", SHAPES.join("|"))));

pub fn mask(text: &str) -> Cow<'_, str> {
    SECRET.replace_all(text, |found: &Captures<'_>| {
        let whole = found.get_match();
        let secret = found.iter().flatten().last().unwrap_or(whole);
        [&text[whole.start()..secret.start()], MASK, &text[secret.end()..whole.end()]].concat()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `<N>` stands for N letters and digits, so that no scanner takes this file for a leak.
    #[track_caller]
    fn check(template: &str, expected: &str) {
        let fill = |found: &Captures<'_>| "A2B3".repeat(30)[..found[1].parse().unwrap()].to_owned();
        let text = pattern("<([0-9]+)>").replace_all(template, fill);
        assert_eq!(mask(&text), expected);
        assert_eq!(mask(expected), expected);
    }

    #[test]
    fn a_secret_goes_and_what_says_whose_it_was_stays() {
        for (prefix, secret) in [
            ("ghp_", "<36>"),
            ("github_pat_", "<22>_<59>"),
            ("glpat-", "<20>"),
            ("bkua_", "<40>"),
            ("hf_", "<34>"),
            ("nvapi-", "<64>"),
            ("sk-", "proj-<80>"),
            ("AKIA", "<16>"),
            ("AIza", "<35>"),
            ("xoxb-", "12-34-<24>"),
            ("https://hooks.slack.com/services/", "T<8>/B<8>/<24>"),
            ("pypi-", "AgE<60>"),
            ("npm_", "<36>"),
            ("", "eyJ<20>.eyJ<40>.<43>"),
            ("Authorization: Bearer ", "<12>"),
            ("'authorization': 'token ", "<40>"),
            ("AWS_SECRET_ACCESS_KEY=", "<20>/<19>"),
            ("'GITEA_TOKEN': '", "<40>"),
            ("PGPASSWORD=", "x!<6>"),
        ] {
            check(&format!("é {prefix}{secret} é"), &format!("é {prefix}[masked] é"));
        }
        check(&format!("steady_{}", "0f".repeat(20)), "steady_[masked]");
        check("postgres://ci:<9>@db/x, ghs_<36>.", "postgres://ci:[masked]@db/x, ghs_[masked].");
        check(
            "RSA PRIVATE KEY-----\n<64>\n<9>==\n-----END",
            "RSA PRIVATE KEY-----\n[masked]\n-----END",
        );
    }

    #[test]
    fn what_only_resembles_a_secret_stays() {
        for text in [
            "test_hf_BertForMaskedLM_inductor_training failed in hf_T5_generate",
            "task-0123456789abcdef0123456789abcdef01234567",
            "assert EOS_TOKEN == 1234567890123456789, PAD_TOKEN=<|endoftext|>",
            "http://localhost:8000/user@host and git@example.org:acme/kernels",
            "KeyError: 'HF_TOKEN'; GITHUB_TOKEN=***",
            "commit 0123456789abcdef0123456789abcdef01234567",
        ] {
            assert_eq!(mask(text), text);
        }
    }
}
