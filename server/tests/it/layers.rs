//! No top-level modules of a crate import each other, directly or through others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// The top-level modules that each one imports.
type Imports = BTreeMap<String, BTreeSet<String>>;

/// What a file names just below its crate's root. `depth` is how many `super`s lead there.
fn named_at_root(source: &str, depth: usize) -> Vec<String> {
    let root = format!(r"(?:\bcrate::|[^:\w](?:super::){{{depth}}})(\w+|\{{[^;]*\}})");
    let first_segments = Regex::new(r"(\w+)(?:::\w+)*(?:::\{[^}]*\})?").unwrap();
    let paths = Vec::from_iter(
        Regex::new(&root).unwrap().captures_iter(source).map(|found| found[1].to_owned()),
    );
    paths
        .iter()
        .flat_map(|path| first_segments.captures_iter(path))
        .map(|found| found[1].to_owned())
        .collect()
}

fn imports(sources: &Path) -> Imports {
    // A name that the root exports counts as the module that it comes from.
    let root = std::fs::read_to_string(sources.join("lib.rs")).unwrap();
    let exports = Regex::new(r"pub use (\w+)::([^;]+);").unwrap();
    let home = |name: String| {
        let holds = |list: &str| {
            list.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
        };
        let is_module = root.contains(&format!("mod {name};"));
        exports
            .captures_iter(&root)
            .find(|found| !is_module && holds(&found[2]))
            .map_or(name.clone(), |found| found[1].into())
    };
    let mut imports = Imports::new();
    for file in WalkDir::new(sources)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
    {
        let path = file.path().strip_prefix(sources).unwrap().with_extension("");
        let modules = Vec::from_iter(
            path.iter().filter_map(|part| part.to_str()).filter(|part| *part != "mod"),
        );
        if modules.iter().any(|name| matches!(*name, "lib" | "main" | "tests" | "testing")) {
            continue;
        }
        let source = std::fs::read_to_string(file.path()).unwrap();
        let product = source.split("mod tests {").next().unwrap();
        let others = named_at_root(product, modules.len())
            .into_iter()
            .map(home)
            .filter(|name| name != modules[0]);
        imports.entry(modules[0].into()).or_default().extend(others);
    }
    imports
}

/// The modules that are on a cycle or import one, which are left once all others are peeled off.
fn tangled(mut imports: Imports) -> Imports {
    loop {
        let left = BTreeSet::from_iter(imports.keys().cloned());
        imports.values_mut().for_each(|used| used.retain(|name| left.contains(name)));
        imports.retain(|_, used| !used.is_empty());
        if imports.len() == left.len() {
            return imports;
        }
    }
}

#[test]
fn no_crate_has_a_cycle() {
    for name in ["core", "store", "service", "app", "server"] {
        let found =
            imports(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src"));
        assert!(found.values().any(|used| !used.is_empty()), "no import was found in {name}");
        assert_eq!(tangled(found), Imports::new(), "in {name}");
    }
}

#[test]
fn a_cycle_is_found_however_it_is_written() {
    let sources = tempfile::tempdir().unwrap();
    std::fs::create_dir(sources.path().join("b")).unwrap();
    let write = |name: &str, text: &str| std::fs::write(sources.path().join(name), text).unwrap();
    write("lib.rs", "mod a; mod b; mod c; mod d; pub use a::Thing;");
    write("a.rs", "use crate::{d, b::deep::{One, Two}};");
    write("b/deep.rs", "fn f() { super::super::c::g(); }");
    write("c.rs", "use crate::d;");
    write("d.rs", "");
    assert!(tangled(imports(sources.path())).is_empty());
    write("c.rs", "use crate::Thing;");
    assert_eq!(Vec::from_iter(tangled(imports(sources.path())).into_keys()), ["a", "b", "c"]);
}
