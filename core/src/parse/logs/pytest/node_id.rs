//! pytest's node ids, such as `tests/test_a.py::Shapes::test_b[x - y]`. Parameters can hold any
//! text, so where an id ends is a choice among candidates.

/// Bounds the work on a line made of brackets.
const MAX_CANDIDATES: usize = 32;

/// Every way to read `text` as an id and the rest, likeliest first.
pub fn splits(text: &str) -> Vec<(&str, &str)> {
    let mut balanced = Vec::new();
    let mut unbalanced = Vec::new();
    let mut depth = 0;
    let mut has_parameters = false;
    let mut in_group = false;
    let mut previous = b' ';
    for (index, byte) in text.bytes().chain([b' ']).enumerate() {
        match byte {
            b'[' => (depth, has_parameters) = (depth + 1, true),
            b']' => depth -= 1,
            // xdist's `--dist loadgroup` appends `@group`.
            b'@' if previous == b']' => in_group = true,
            b' ' if index > 0 && (!has_parameters || previous == b']' || in_group) => {
                let list = if depth <= 0 { &mut balanced } else { &mut unbalanced };
                if list.len() < MAX_CANDIDATES {
                    list.push((&text[..index], text[index..].trim_start()));
                }
                in_group = false;
            }
            _ => {}
        }
        previous = byte;
    }
    balanced.extend(unbalanced);
    balanced
}

pub fn before_parameters(id: &str) -> &str {
    id.split_once('[').map_or(id, |(address, _)| address)
}

/// The suite and name in pytest's JUnit.
pub fn names(id: &str) -> (String, String) {
    let address = before_parameters(id);
    let parameters = &id[address.len()..];
    let (file, inner) = address.split_once("::").unwrap_or((address, ""));
    let module = file.strip_suffix(".py").unwrap_or(file).replace(['/', '\\'], ".");
    match inner.rsplit_once("::") {
        // A file that failed to load has no classname, so it takes its testsuite's name.
        None if inner.is_empty() => ("pytest".into(), module + parameters),
        None => (module, format!("{inner}{parameters}")),
        Some((classes, name)) => {
            (format!("{module}.{}", classes.replace("::", ".")), format!("{name}{parameters}"))
        }
    }
}

/// The title above the test's traceback.
pub fn title(id: &str) -> String {
    let address = before_parameters(id);
    let inner = address.split_once("::").map_or(address, |(_, inner)| inner);
    inner.replace("::", ".") + &id[address.len()..]
}
