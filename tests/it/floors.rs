//! The layout of `src/`, as `docs/architecture.md` gives it. The compiler keeps the engine's internals in, and
//! these tests hold the rules that it cannot see.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The folders of `src/`, the lowest floor first.
const FLOORS: [&[&str]; 6] =
    [&["sys"], &["engine"], &["sources", "model"], &["agent", "serve", "check"], &["tools"], &["cli"]];

struct Source {
    path: PathBuf,
    /// The folder of `src/` that it is in.
    folder: &'static str,
    /// Its text, without comments and without the tests at its end.
    code: String,
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_test = |path: &PathBuf| path.file_stem().unwrap() == "tests";
    let files = paths.filter(|path| !is_test(path)).flat_map(|path| match path.is_dir() {
        true => rust_files(&path),
        false => vec![path],
    });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

fn sources() -> Vec<Source> {
    let read = |folder: &'static str, path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        Source { path, folder, code: lines.join("\n") }
    };
    let folders = FLOORS.into_iter().flatten();
    folders
        .flat_map(|folder| rust_files(&root().join(folder)).into_iter().map(|path| read(folder, path)))
        .collect()
}

fn floor_of(folder: &str) -> Option<usize> {
    FLOORS.iter().position(|floor| floor.contains(&folder))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The first name of each path that starts at the crate's root, and each name in a group there.
fn names_from_root(code: &str) -> Vec<&str> {
    let starts = code.split("crate::").skip(1);
    let names = starts.flat_map(|rest| match rest.starts_with('{') {
        true => rest.split_once(';').unwrap().0.split(',').filter_map(|path| words(path).next()).collect(),
        false => Vec::from_iter(words(rest).next()),
    });
    names.collect()
}

/// The folder that `name` is, or that `lib.rs` exports it from.
fn home_of<'a>(name: &'a str, lib: &'a str) -> Option<&'a str> {
    if floor_of(name).is_some() {
        return Some(name);
    }
    let mut exports = lib.split("pub use ").skip(1).map(|export| export.split_once(';').unwrap().0);
    let export = exports.find(|export| words(export).skip(1).any(|word| word == name))?;
    words(export).find(|word| floor_of(word).is_some())
}

/// The files among those that are `judged` which hold one of the `texts`.
fn offenders(judged: impl Fn(&Source) -> bool, texts: &[&str]) -> Vec<String> {
    let found = |source: Source| {
        let text = texts.iter().find(|text| source.code.contains(**text))?;
        Some(format!("{}: {text}", source.path.display()))
    };
    sources().into_iter().filter(judged).filter_map(found).collect()
}

#[test]
fn src_has_the_nine_folders_and_no_other() {
    let entries = std::fs::read_dir(root()).unwrap().map(|entry| entry.unwrap());
    let folders = entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name());
    let expected: BTreeSet<_> = FLOORS.into_iter().flatten().map(Into::into).collect();
    assert_eq!(folders.collect::<BTreeSet<_>>(), expected);
}

#[test]
fn a_folder_imports_only_from_the_floors_below_it() {
    let lib = std::fs::read_to_string(root().join("lib.rs")).unwrap();
    assert_eq!(home_of("Builtins", &lib), Some("tools"));
    assert_eq!(home_of("Session", &lib), Some("engine"));
    let mut upward = BTreeSet::new();
    for Source { path, folder, code } in sources() {
        for home in names_from_root(&code).into_iter().filter_map(|name| home_of(name, &lib)) {
            if home != folder && floor_of(home) >= floor_of(folder) {
                upward.insert(format!("{} imports {home}", path.display()));
            }
        }
    }
    assert_eq!(upward, BTreeSet::new());
}

#[test]
fn the_engine_shows_no_module_but_ext_and_that_of_the_macros() {
    let text = std::fs::read_to_string(root().join("engine/mod.rs")).unwrap();
    let shown: Vec<_> =
        text.lines().filter(|line| line.starts_with("pub") && line.contains(" mod ")).collect();
    assert_eq!(shown, ["pub(crate) mod ext;", "pub mod __private {"]);
}

#[test]
fn the_engines_main_types_show_no_field_to_the_floors_above() {
    let engine: String =
        sources().into_iter().filter(|source| source.folder == "engine").map(|source| source.code).collect();
    for name in
        ["Catalog", "Config", "Context", "Entry", "Offer", "RackBuilder", "Session", "SessionState", "Tool"]
    {
        let (_, rest) = engine.split_once(&format!(" struct {name} {{")).unwrap();
        let (fields, _) = rest.split_once("\n}").unwrap();
        assert!(!fields.contains("pub(crate)") && !fields.contains("pub "), "{name}: {fields}");
    }
}

#[test]
fn the_engine_names_no_feature_no_kind_of_source_and_no_built_in_tool() {
    let names = ["feature = ", "mcp_servers", "\"terminal\"", "\"read_file\"", "\"web_extract\""];
    assert_eq!(offenders(|source| source.folder == "engine", &names), [""; 0]);
}

#[test]
fn unsafe_and_code_for_one_system_are_in_sys_alone() {
    let marks =
        ["unsafe {", "unsafe fn", "unsafe_code", "target_os", "os::unix", "os::fd", "rustix::", "libc::"];
    assert_eq!(offenders(|source| source.folder != "sys", &marks), [""; 0]);
}

#[test]
fn only_values_found_by_their_type_and_panics_are_held_as_any() {
    let holders = ["tool/state.rs", "source/pool.rs", "executor/guard.rs"];
    let is_judged = |source: &Source| !holders.iter().any(|file| source.path.ends_with(file));
    assert_eq!(offenders(is_judged, &["dyn Any ", "dyn Any>", "dyn Any)", "any::Any"]), [""; 0]);
}
