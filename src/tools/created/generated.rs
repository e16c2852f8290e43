//! Knows the files and folders that build tools make, and can make again.

use std::io::Read;
use std::path::Path;

/// Folders that only a tool would give this name.
const TOOL_FOLDERS: &str = "node_modules bower_components __pycache__ .pytest_cache .mypy_cache .ruff_cache \
    .hypothesis .tox .nox .eggs .venv venv htmlcov .next .nuxt .svelte-kit .angular .turbo .parcel-cache .vite \
    .docusaurus .nyc_output .sass-cache .gradle .dart_tool .stack-work dist-newstyle .zig-cache zig-cache zig-out \
    CMakeFiles DerivedData";

/// Folders that builds write to, whose names people use too.
const OUTPUT_FOLDERS: &str = "build _build .build dist target coverage _site";

/// Files that show a folder to be the top of a project.
const MANIFESTS: &str = ".git package.json Cargo.toml pyproject.toml setup.py go.mod pom.xml build.gradle \
    build.gradle.kts build.sbt CMakeLists.txt Makefile meson.build mix.exs dune-project Package.swift pubspec.yaml";

const GENERATED_NAMES: &str = ".DS_Store .coverage .eslintcache Thumbs.db";
const GENERATED_ENDINGS: &str = "o pyc pyo class pid gcda gcno profraw tsbuildinfo aux toc";

/// How ELF and Mach-O programs start.
const PROGRAM_MARKS: [[u8; 4]; 2] = [*b"\x7fELF", [0xcf, 0xfa, 0xed, 0xfe]];

/// How sure it is that a folder holds only what a build has made. A folder that git tracks never does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BuildFolder {
    Certain,
    /// The name could as well be that of a module, as in `src/build`.
    IfIgnored,
}

impl BuildFolder {
    pub(crate) fn at(folder: &Path) -> Option<Self> {
        let name = folder.file_name()?.to_str()?;
        let is_beside =
            |names: &str| names.split_ascii_whitespace().any(|name| folder.with_file_name(name).exists());
        let is_certain = is_among(TOOL_FOLDERS, name)
            || name.ends_with(".egg-info")
            || name.starts_with("cmake-build-")
            || name.contains("env") && folder.join("pyvenv.cfg").is_file();
        if is_certain {
            Some(Self::Certain)
        } else if is_among(OUTPUT_FOLDERS, name) {
            Some(if is_beside(MANIFESTS) { Self::Certain } else { Self::IfIgnored })
        } else {
            (name == "out" && is_beside("package.json")).then_some(Self::IfIgnored)
        }
    }
}

/// Whether the regular file at `path` is a compiler's or another tool's, by its name or its first bytes.
pub(crate) fn is_generated(path: &Path) -> bool {
    let is_program = || {
        let mut start = [0; 4];
        let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
        read.is_ok() && PROGRAM_MARKS.contains(&start)
    };
    is_generated_name(path) || is_program()
}

pub(super) fn is_generated_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| is_among(GENERATED_NAMES, &name.to_string_lossy()))
        || path.extension().is_some_and(|ending| is_among(GENERATED_ENDINGS, &ending.to_string_lossy()))
}

/// Whether `path` is named as a log, which the next run of its program replaces.
pub(crate) fn is_log(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "log") || path.ends_with("nohup.out")
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}
