//! Numbers and lists as they read in a sentence.

/// `12,480`
pub fn number(value: impl TryInto<u64>) -> String {
    let digits = value.try_into().unwrap_or_default().to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index) % 3 == 0 {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `1 test`, `5 tests`
pub fn count(value: impl TryInto<u64>, noun: &str) -> String {
    let value = value.try_into().unwrap_or_default();
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// `1 test fails`, `5 tests fail`
pub fn count_and_verb(value: impl TryInto<u64>, noun: &str, one: &str, many: &str) -> String {
    let value = value.try_into().unwrap_or_default();
    format!("{} {}", count(value, noun), if value == 1 { one } else { many })
}

/// `a, b and c`, or `a, b, c and 4 more`
pub fn list(items: &[impl AsRef<str>]) -> String {
    let mut shown: Vec<String> = items.iter().map(|item| item.as_ref().to_owned()).collect();
    if shown.len() > 4 {
        shown.truncate(3);
        shown.push(format!("{} more", number(items.len() - 3)));
    }
    match shown.split_last() {
        None => String::new(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    }
}

/// `35 ms`, `4.2 s`, `12 min`, `3.5 h`, `11 d`
pub fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        s if s < 0.9995 => return format!("{:.0} ms", s.max(0.0) * 1000.0),
        s if s < 99.5 => (s, "s"),
        s if s < 5970.0 => (s / 60.0, "min"),
        s if s < 172_800.0 => (s / 3600.0, "h"),
        s => (s / 86_400.0, "d"),
    };
    let digits = format!("{value:.*}", usize::from(value < 9.95));
    format!("{} {unit}", digits.trim_end_matches(".0"))
}

/// `94.1%`. Only all is `100%`, and only none is `0%`.
/// `312 kB`, `4.2 GB`
pub fn bytes(value: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB")];
    match units.into_iter().find(|&(size, _)| value as f64 >= size) {
        Some((size, unit)) => format!("{:.1} {unit}", value as f64 / size),
        None => format!("{} kB", value.div_ceil(1000)),
    }
}

pub fn percent(share: f64) -> String {
    match share {
        s if s <= 0.0 => "0%".into(),
        s if s >= 1.0 => "100%".into(),
        s => format!("{:.1}%", (s * 100.0).clamp(0.1, 99.9)),
    }
}

pub fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// Joins the parts that are not empty with dots.
pub fn dotted(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.as_ref().is_empty()).collect();
    parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" · ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_well() {
        assert_eq!(count(1_234_567, "test"), "1,234,567 tests");
        assert_eq!(list(&["a", "b", "c", "d", "e"]), "a, b, c and 2 more");
        assert_eq!([0.035, 4.0, 4.25, 720.0].map(duration), ["35 ms", "4 s", "4.2 s", "12 min"]);
        assert_eq!([0.99999, 0.00001, 1.0].map(percent), ["99.9%", "0.1%", "100%"]);
    }
}
