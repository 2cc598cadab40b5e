//! The rules of docs/architecture.md, checked against the source: layers, import cycles and command flags.

mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use source::{Module, ModulePath, ModuleTree};

/// The top-level modules from the bottom up. Each may import only those before it.
const LAYERS: [&str; 14] = [
    "base",
    "numeric",
    "report",
    "moments",
    "data",
    "model",
    "estimator",
    "estimation",
    "rotation",
    "fit_index",
    "analysis",
    "simulation",
    "procedures",
    "interface",
];

/// The lower modules that a layer must not import, although the order of `LAYERS` allows it.
const FORBIDDEN_IMPORTS: [(&str, &[&str]); 3] = [
    ("estimator", &["model::spec"]),
    ("rotation", &["model", "estimator", "estimation"]),
    ("fit_index", &["numeric::lbfgs", "data", "model", "estimator", "estimation", "rotation"]),
];

/// The library modules that may spell an option as a command flag.
const FLAG_MODULES: [&str; 2] = ["interface", "procedures::fit_report::command"];

fn load_tree(root_file: &str) -> ModuleTree {
    ModuleTree::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join(root_file))
}

/// Whether `path` is the module `ancestor`, written with `::`, or lies within it.
fn is_within(path: &[String], ancestor: &str) -> bool {
    path.iter().take(ancestor.split("::").count()).eq(ancestor.split("::"))
}

fn is_allowed_import(importer: &[String], imported: &[String]) -> bool {
    let find_layer = |path: &[String]| LAYERS.iter().position(|layer| is_within(path, layer));
    let is_forbidden = |(layer, forbidden): &(&str, &[&str])| {
        is_within(importer, layer) && forbidden.iter().any(|module| is_within(imported, module))
    };
    match (find_layer(importer), find_layer(imported)) {
        (Some(importer), Some(imported)) => imported <= importer && !FORBIDDEN_IMPORTS.iter().any(is_forbidden),
        _ => false,
    }
}

/// Returns each import that the layers do not allow, as `importer -> imported`. The crate root may import anything.
fn find_layer_violations(tree: &ModuleTree) -> BTreeSet<String> {
    tree.list_dependencies()
        .filter(|(importer, imported)| !importer.is_empty() && !is_allowed_import(importer, imported))
        .map(|(importer, imported)| format!("{} -> {}", importer.join("::"), imported.join("::")))
        .collect()
}

/// Returns each import between sibling files or directories that is part of a cycle, as `importer -> imported`.
fn find_cyclic_imports(tree: &ModuleTree) -> BTreeSet<String> {
    let mut edges: BTreeMap<ModulePath, BTreeSet<ModulePath>> = BTreeMap::new();
    for (importer, imported) in tree.list_dependencies() {
        // The paths diverge at a pair of siblings, unless one module contains the other.
        if let Some(depth) = importer.iter().zip(&imported).position(|(a, b)| a != b) {
            edges.entry(importer[..=depth].to_vec()).or_default().insert(imported[..=depth].to_vec());
        }
    }
    let is_reachable = |start: &ModulePath, target: &ModulePath| {
        let mut visited = BTreeSet::new();
        let mut pending = vec![start];
        while let Some(module) = pending.pop() {
            if visited.insert(module) {
                pending.extend(edges.get(module).into_iter().flatten());
            }
        }
        visited.contains(target)
    };
    let mut cyclic_imports = BTreeSet::new();
    for (importer, siblings) in &edges {
        for imported in siblings.iter().filter(|imported| is_reachable(imported, importer)) {
            cyclic_imports.insert(format!("{} -> {}", importer.join("::"), imported.join("::")));
        }
    }
    cyclic_imports
}

/// Whether a word of `text` starts with `--` and a letter. A CSS variable, as in `--ink:0` or `var(--ink)`, is no flag.
fn contains_flag(text: &str) -> bool {
    text.match_indices("--").any(|(start, _)| {
        let before = &text[..start];
        let name = &text[start + 2..];
        let after = name.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '-');
        let is_word_start = before.ends_with("\\n") || !before.ends_with(|c: char| c.is_alphanumeric() || c == '-');
        let is_css = before.ends_with("var(") || (after.starts_with(':') && !after.starts_with(": "));
        is_word_start && !is_css && name.starts_with(|c: char| c.is_ascii_lowercase())
    })
}

#[test]
fn modules_import_only_lower_layers() {
    let violations = find_layer_violations(&load_tree("src/lib.rs"));
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn sibling_modules_have_no_import_cycle() {
    let cyclic_imports = ["src/lib.rs", "src/bin/esem/main.rs"].map(|root| find_cyclic_imports(&load_tree(root)));
    assert!(cyclic_imports.iter().all(BTreeSet::is_empty), "in the library and the command: {cyclic_imports:#?}");
}

#[test]
fn only_lbfgs_imports_argmin() {
    let tree = load_tree("src/lib.rs");
    let importers = tree.modules.iter().filter(|(_, module)| module.code.contains("argmin::")).map(|(path, _)| path);
    let (inside, outside): (Vec<_>, Vec<_>) = importers.partition(|path| is_within(path, "numeric::lbfgs"));
    assert!(!inside.is_empty(), "expected numeric::lbfgs to import argmin");
    assert!(outside.is_empty(), "{outside:?}");
}

#[test]
fn library_strings_contain_no_command_flag() {
    let mut violations = Vec::new();
    for (path, module) in load_tree("src/lib.rs").modules {
        if !FLAG_MODULES.iter().any(|allowed| is_within(&path, allowed)) {
            let strings = module.strings.iter().filter(|text| contains_flag(text));
            violations.extend(strings.map(|text| format!("{}: {text}", module.file.display())));
        }
    }
    assert!(violations.is_empty(), "write ``option `name` `` in place of a flag in: {violations:#?}");
}

/// Builds a tree from the path and source of each module.
fn parse_tree(sources: &[(&str, &str)]) -> ModuleTree {
    let modules = sources.iter().map(|(name, source)| {
        let path: ModulePath = name.split_terminator("::").map(str::to_owned).collect();
        let module = Module::parse(&path, Path::new(name), source);
        (path, module)
    });
    ModuleTree { modules: modules.collect() }
}

#[test]
fn upward_import_and_cycle_are_detected_through_re_exports() {
    let tree = parse_tree(&[
        ("", "pub use model::Spec;"),
        ("data", "use crate::{data::{self}, Spec as Syntax};"),
        ("model", "pub use spec::Spec;"),
        ("model::spec", "fn read() -> super::super::data::Data { todo!() } // crate::report"),
        ("report", "use crate::data::Data;"),
    ]);
    assert_eq!(Vec::from_iter(find_cyclic_imports(&tree)), ["data -> model", "model -> data"]);
    assert_eq!(Vec::from_iter(find_layer_violations(&tree)), ["data -> model::spec", "report -> data"]);
}

#[test]
fn flags_are_detected_only_in_strings_outside_clap_attributes() {
    let source = r##"// "--comment"
        #[arg(long, help = "--help")]
        const TEXTS: [&str; 4] = [quote('"'), "add \"x\" --na", r#"" --raw"#, "a--b --- --ink:var(--ink)"];"##;
    let mut strings = Module::parse(&[], Path::new(""), source).strings;
    strings.retain(|text| contains_flag(text));
    assert_eq!(strings, [r#"add \"x\" --na"#, "\" --raw"]);
}
