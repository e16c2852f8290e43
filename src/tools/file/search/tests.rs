use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};

use proptest::prelude::*;
use tempfile::TempDir;

use super::*;

const HIT: Request = Request {
    pattern: "hit",
    target: Target::Content,
    file_glob: None,
    include_ignored: false,
    output_mode: OutputMode::Content,
    context: 0,
    offset: 0,
    limit: 50,
    max_output: 50_000,
    cancelled: &|| false,
};

fn tree(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        fs::write(root.path().join(name), bytes).unwrap();
    }
    root
}

fn location(root: &TempDir) -> Location<'static> {
    Location::unjudged(".", root.path().to_owned())
}

fn run(root: &TempDir, request: Request) -> String {
    search(&location(root), &request, &Context::test()).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]

    #[test]
    fn paging_shows_each_match_once_and_in_order(
        files in prop::collection::vec(prop::collection::vec("(hit)?(é{0,3}|x{0,90})", 0..12), 1..5),
        context in 0..4_usize,
        limit in 1..9_u64,
        max_output in 220..900_usize,
    ) {
        let named = Vec::from_iter(files.iter().enumerate().map(|(at, lines)| (format!("f{at}"), lines.join("\n"))));
        let mut expected = Vec::new();
        for (name, text) in &named {
            let hits = (1..).zip(text.lines()).filter(|(_, line)| line.contains("hit"));
            expected.extend(hits.map(|(number, _)| format!("{name}:{number}")));
        }
let root = tree(&named);
let mut seen = Vec::new();
let mut offset = Some(0);
        while let Some(from) = offset {
            let page = run(&root, Request { offset: from, limit, context, max_output, ..HIT });
            prop_assert!(page.len() <= max_output, "{} bytes: {page}", page.len());
            let mut file = "";
            for line in page.lines() {
                match line.split_once(":hit") {
                    Some((number, _)) => seen.push(format!("{file}:{number}")),
                    None if line.starts_with('f') => file = line,
                    None => {}
                }
            }
            offset = page.split_once("offset=").map(|(_, rest)| rest.trim_end_matches(']').parse().unwrap());
        }
        prop_assert_eq!(seen, expected);
    }
}

#[test]
fn a_later_page_has_the_context_of_its_own_matches_only() {
    let root = tree(&[("a", "hit\n2\n3\nhit\n5\n6\n7\n8\nhit\n")]);
    assert_eq!(
        run(&root, Request { context: 1, offset: 1, limit: 1, ..HIT }),
        "a\n3-3\n4:hit\n5-5\n[partial: 2-2 of 3 matching lines in 1 file; continue with offset=2]"
    );
}

#[test]
fn context_that_cannot_fit_is_cut_and_said_to_be() {
    let root = tree(&[("a", format!("{0}hit\n{0}", "some other line\n".repeat(40)))]);
    let page = run(&root, Request { context: 40, max_output: 300, ..HIT });
    assert_eq!(page, "a\n41:hit\n[1 matching line in 1 file; context cut to fit]");
}

#[test]
fn anchors_treat_crlf_as_one_line_end() {
    let root = tree(&[("a", "hit\r\n\r\nhit \r\n")]);
    for (pattern, line) in [("hit$", "1:hit"), ("^$", "2:"), (r"\s+$", "3:hit ")] {
        assert_eq!(run(&root, Request { pattern, ..HIT }), format!("a\n{line}\n[1 matching line in 1 file]"));
    }
}

#[test]
fn a_file_of_many_buffers_keeps_its_line_numbers() {
    let root = tree(&[("a", "blåbær\n".repeat(30_000) + "hit")]);
    assert_eq!(run(&root, HIT), "a\n30001:hit\n[1 matching line in 1 file]");
}

#[test]
fn a_line_too_long_to_hold_is_reported() {
    let root = tree(&[("a", "hit\n".repeat(4096))]);
    fs::File::options().write(true).open(root.path().join("a")).unwrap().set_len(65 << 20).unwrap();
    assert_eq!(
        run(&root, Request { output_mode: OutputMode::Count, ..HIT }),
        "a:4096\n[could not read: a (a line is longer than 67108864 bytes)]\n\
         [at least 4096 matching lines in 1 file]"
    );
}

#[test]
fn cancellation_stops_the_walk() {
    let root = tree(&Vec::from_iter((0..300).map(|number| (number.to_string(), "hit"))));
    let polls = AtomicU32::new(0);
    let cancelled = &|| polls.fetch_add(1, Ordering::Relaxed) > 5;
    let result = search(&location(&root), &Request { cancelled, ..HIT }, &Context::test());
    assert!(matches!(result, Err(FileError::Cancelled)));
    assert!(polls.into_inner() < 100);
}
