//! Reads the module tree of a crate, with the imports and string literals of each module.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The names that lead from the crate root to a module or item.
pub type ModulePath = Vec<String>;

pub struct Module {
    pub file: PathBuf,
    /// The source without comments and unit tests, and with `""` in place of each string literal.
    pub code: String,
    /// The string literals outside attributes of clap.
    pub strings: Vec<String>,
    /// The paths that the module names, from the crate root. Paths into other crates match no module.
    imports: Vec<ModulePath>,
}

pub struct ModuleTree {
    pub modules: BTreeMap<ModulePath, Module>,
}

impl ModuleTree {
    /// Loads `root_file` and the modules that it declares, recursively. Modules that only tests compile are skipped.
    pub fn load(root_file: &Path) -> Self {
        let mut modules = BTreeMap::new();
        let mut pending = vec![(ModulePath::new(), root_file.to_owned())];
        while let Some((path, file)) = pending.pop() {
            let module = Module::parse(&path, &file, &fs::read_to_string(&file).unwrap());
            let directory = root_file.with_file_name(path.join("/"));
            for name in list_submodules(&module.code) {
                let leaf = directory.join(format!("{name}.rs"));
                let file = if leaf.exists() { leaf } else { directory.join(name).join("mod.rs") };
                pending.push(([&path[..], &[name.to_owned()]].concat(), file));
            }
            modules.insert(path, module);
        }
        Self { modules }
    }

    /// Returns each module's path with the path of each module that it imports from.
    pub fn list_dependencies(&self) -> impl Iterator<Item = (&ModulePath, ModulePath)> {
        self.modules.iter().flat_map(move |(path, module)| {
            module.imports.iter().map(move |import| (path, self.find_defining_module(import)))
        })
    }

    /// Returns the module that defines `item`, following re-exports from submodules.
    fn find_defining_module(&self, item: &[String]) -> ModulePath {
        let depth = (0..=item.len()).rfind(|&depth| self.modules.contains_key(&item[..depth])).unwrap();
        let (module, rest) = item.split_at(depth);
        let is_re_export = |import: &&ModulePath| {
            import.last() == rest.first()
                && import.starts_with(module)
                && import.get(..=depth).is_some_and(|child| self.modules.contains_key(child))
        };
        match self.modules[module].imports.iter().find(is_re_export) {
            Some(import) => self.find_defining_module(&[import, &rest[1..]].concat()),
            None => module.to_vec(),
        }
    }
}

impl Module {
    pub fn parse(path: &[String], file: &Path, source: &str) -> Self {
        let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let (code, strings) = separate_strings(source);
        let imports = list_paths(&code).iter().map(|relative| to_absolute_path(path, relative)).collect();
        Self { file: file.to_owned(), code, strings, imports }
    }
}

fn is_identifier_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Returns the fields `code` and `strings` of a [`Module`].
fn separate_strings(source: &str) -> (String, Vec<String>) {
    let mut code = String::new();
    let mut strings = Vec::new();
    let mut rest = source;
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        if rest.starts_with("//") {
            length = rest.find('\n').unwrap_or(rest.len());
        } else if rest.starts_with("'\"'") || rest.starts_with("'\\\"'") {
            length = rest.find('"').unwrap() + 2;
        } else if character == '"' {
            length = measure_string_literal(&code, rest);
            if !ends_in_clap_attribute(&code) {
                strings.push(rest[1..length - 1].to_owned());
            }
            code += "\"\"";
        } else {
            code.push(character);
        }
        rest = &rest[length..];
    }
    (code, strings)
}

/// Returns the byte length, with both quotes, of the literal that starts `text` and follows `preceding_code`.
fn measure_string_literal(preceding_code: &str, text: &str) -> usize {
    let prefix = preceding_code.trim_end_matches('#');
    if prefix.ends_with('r') {
        let terminator = format!("\"{}", &preceding_code[prefix.len()..]);
        return text[1..].find(&terminator).unwrap() + 2;
    }
    let mut length = 1;
    loop {
        match text.as_bytes()[length] {
            b'"' => return length + 1,
            b'\\' => length += 2,
            _ => length += 1,
        }
    }
}

fn ends_in_clap_attribute(code: &str) -> bool {
    let Some((_, attribute)) = code.rsplit_once("#[") else { return false };
    let mut depth = 1;
    for character in attribute.chars() {
        match character {
            '[' => depth += 1,
            ']' if depth == 1 => return false,
            ']' => depth -= 1,
            _ => {}
        }
    }
    ["arg(", "command(", "group(", "value("].iter().any(|name| attribute.contains(name))
}

/// Returns the name in each `mod name;` of `code` whose attributes do not restrict it to tests.
fn list_submodules(code: &str) -> Vec<&str> {
    let declarations = code.split(';').filter_map(|statement| statement.rsplit_once("mod "));
    declarations
        .filter(|(_, name)| name.chars().all(is_identifier_character))
        .filter(|(attributes, _)| !["(test", "(doctest"].iter().any(|condition| attributes.contains(condition)))
        .map(|(_, name)| name)
        .collect()
}

/// Returns the paths in the `use` declarations of `code`, and any other path that starts with `crate` or `super`.
fn list_paths(code: &str) -> Vec<String> {
    let mut paths = Vec::new();
    let mut rest = code;
    while let Some(start) = rest.find(is_identifier_character) {
        rest = &rest[start..];
        let mut length =
            rest.find(|character| !is_identifier_character(character) && character != ':').unwrap_or(rest.len());
        if rest.starts_with("use ") {
            length = rest.find(';').unwrap();
            paths.extend(expand_use_tree(&rest["use ".len()..length]));
        } else if rest.starts_with("crate::") || rest.starts_with("super::") {
            paths.push(rest[..length].to_owned());
        }
        rest = &rest[length..];
    }
    paths
}

/// Expands `a::{b, c::{d as e}}` to `a::b` and `a::c::d`.
fn expand_use_tree(tree: &str) -> Vec<String> {
    let mut prefixes = vec![String::new()];
    let mut paths = Vec::new();
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let name = piece.trim_end_matches(['{', '}', ',']).split_whitespace().next().unwrap_or_default();
        let path = format!("{}{name}", prefixes.last().unwrap());
        if piece.ends_with('{') {
            prefixes.push(path);
        } else if !name.is_empty() {
            paths.push(path);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

fn to_absolute_path(module: &[String], relative_path: &str) -> ModulePath {
    let mut path = module.to_vec();
    for name in relative_path.split("::") {
        match name {
            "crate" => path.clear(),
            "super" => path.truncate(path.len() - 1),
            "self" => {}
            _ => path.push(name.to_owned()),
        }
    }
    path
}
