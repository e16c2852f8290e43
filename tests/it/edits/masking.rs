//! Secrets are masked before a file's lines are numbered, paged or clipped.

use super::*;

#[test]
fn a_key_of_several_lines_is_masked_on_each_and_the_numbers_stay_true() {
    let project = Project::new().with("a", format!("start\nkey={KEY};\nend\n"));
    assert_eq!(project.read("a"), "1|start\n2|key=[secret:KEY]\n3|[secret:KEY];\n4|end\n[4 lines]");
    let page = |arguments| project.call("read_file", arguments).unwrap();
    assert!(page(json!({"path": "a", "limit": 2})).starts_with("1|start\n2|key=[secret:KEY]\n["));
    assert!(page(json!({"path": "a", "offset": 3, "column": 4})).starts_with("3|[secret:KEY];\n4|end\n"));
    assert_eq!(
        project.call("search_files", json!({"pattern": "^end", "context": 1})).unwrap(),
        "a\n3-[secret:KEY];\n4:end\n[1 matching line in 1 file]"
    );
}

#[test]
fn a_line_that_a_search_clips_in_the_middle_of_a_key_shows_none_of_it() {
    for gap in (225..250).step_by(3) {
        let padding = ".".repeat(gap);
        let line =
            [b"\xFF", format!("{0}{TOKEN}{padding}needle{padding}{TOKEN}{0}", "é".repeat(40_000)).as_bytes()]
                .concat();
        let found =
            Project::new().with("a", line).call("search_files", json!({"pattern": "needle"})).unwrap();
        let shown = found.strip_prefix("a\n1:").unwrap().split_once(" [clipped").unwrap().0;
        let rest = shown.replace("[secret:TOKEN]", "").replace(['é', '.'], "");
        assert_eq!(rest, "needle", "{found}");
        assert_eq!(shown.contains("[secret:TOKEN]"), gap < 247, "{found}");
    }
}

#[test]
fn no_page_shows_a_piece_of_a_secret_wherever_it_starts_and_ends() {
    let project = Project::new();
    let parts = prop::collection::vec((0..30_000_usize, 0..3_usize), 1..7);
    proptest!(seeded(24), |(parts in parts, limit in 1..4_u64)| {
        let text = String::from_iter(parts.iter().map(|&(gap, kind)| "é".repeat(gap) + [TOKEN, KEY, "\n"][kind]));
        project.sandbox.write("a", &text);
        let mut arguments = json!({"path": "a", "limit": limit});
        let mut shown = 0;
        loop {
            let page = project.call("read_file", arguments.clone()).unwrap();
            let (body, footer) = page.rsplit_once('\n').unwrap();
            for line in body.lines() {
                let plain = line.split_once('|').unwrap().1.replace("[secret:TOKEN]", "").replace("[secret:KEY]", "");
                prop_assert_eq!(plain.trim_matches('é'), "");
                shown += plain.chars().count();
            }
            let value = |key| footer.split_once(key)?.1.split([' ', ']']).next()?.parse::<u64>().ok();
            let Some(offset) = value("offset=") else { break };
            arguments["offset"] = json!(offset);
            arguments["column"] = json!(value("column=").unwrap_or(1));
        }
        prop_assert_eq!(shown, text.matches('é').count());
    });
}

#[test]
fn a_line_of_nothing_but_keys_is_paged_within_the_limit() {
    let project = Project::new().with("a", TOKEN.repeat(9000));
    let page = project.read("a");
    let (line, footer) = page.split_once('\n').unwrap();
    assert_eq!(line.replace("[secret:TOKEN]", ""), "1|");
    assert!(footer.contains("of 135000; no final newline; continue with offset=1 column="), "{footer}");
}
