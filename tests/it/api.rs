//! The public API is what `tests/public-api.txt` lists. An update rewrites that file, so the test also
//! holds it against `tests/released-api.txt`, the listing of the release, which nothing writes.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::assert_checked_in;

#[test]
#[ignore = "needs Rust 1.95, whose rustdoc writes the JSON that `public-api` reads"]
fn the_public_api_is_the_one_that_is_listed() {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    // JSON is unstable. Only rustdoc may know of the variable, or Cargo would build everything again.
    let rustdoc = scratch.join("unstable-rustdoc");
    std::fs::write(&rustdoc, "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc \"$@\"\n").unwrap();
    std::fs::set_permissions(&rustdoc, PermissionsExt::from_mode(0o755)).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    // A build script that reads one of the variables which Cargo sets for a test would run again.
    let is_for_tests = |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for name in std::env::vars().map(|(name, _)| name).filter(is_for_tests) {
        cargo.env_remove(name);
    }
    cargo.env("RUSTDOC", rustdoc).current_dir(env!("CARGO_MANIFEST_DIR"));
    let ran =
        cargo.args(["rustdoc", "--locked", "--lib", "--", "-Zunstable-options", "--output-format=json"]);
    let ran = ran.output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));

    let json = scratch.with_file_name("doc/toolrack.json");
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build().unwrap();
    // Lines that say nothing new: the auto traits but `Send` and `Sync`, the methods of standard traits, and the macros' glue.
    const NOISE: &[&str] = &[
        "Freeze for ",
        "Unpin for ",
        "UnwindSafe for ",
        "StructuralPartialEq for ",
        "::clone(",
        "::eq(",
        "::fmt(",
        "::hash<",
        "::cmp(",
        "::partial_cmp(",
        "::serialize<",
        "::deserialize<",
        "::glue::",
        "Context::Owner",
        "Context::LEND",
    ];
    let lines = api
        .items()
        // The fields of `Output` are private, so it promises no layout.
        .map(|item| {
            format!("{item}\n")
                .replace("#[repr(C)] pub struct toolrack::Output\n", "pub struct toolrack::Output\n")
        })
        .filter(|line| !NOISE.iter().any(|noise| line.contains(noise)));
    assert_checked_in("tests/public-api.txt", &lines.collect::<String>());
}

#[test]
fn nothing_that_was_released_has_gone_from_the_listing() {
    let listed: std::collections::HashSet<_> = include_str!("../public-api.txt").lines().collect();
    let gone: Vec<_> =
        include_str!("../released-api.txt").lines().filter(|line| !listed.contains(line)).collect();
    assert!(gone.is_empty(), "programs that follow the release may use these:\n{}", gone.join("\n"));
}
