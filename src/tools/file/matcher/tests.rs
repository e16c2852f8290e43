use proptest::prelude::*;

use super::*;

/// The text after replacing the only match, and what was forgiven; or else the number of matches.
fn replaced(text: &str, old: &str, new: &str) -> Result<(String, String), usize> {
    let matcher = Matcher::new(text);
    let mut forgiven = Forgiven::default();
    match &matcher.find(old, |_| true)[..] {
        [only] => Ok((apply(text, &[matcher.replace(only, old, new, &mut forgiven)]), forgiven.to_string())),
        other => Err(other.len()),
    }
}

#[track_caller]
fn assert_replaced([text, old, new]: [&str; 3], expected: &str, forgiven: &str) {
    assert_eq!(replaced(text, old, new), Ok((expected.to_owned(), forgiven.to_owned())));
}

#[test]
fn an_exact_match_wins_over_loose_ones() {
    assert_replaced(["a  b\na b\n", "a b", "c"], "a  b\nc\n", "");
}

#[test]
fn overlapping_and_loose_matches_all_count() {
    assert_eq!(replaced("aaa", "aa", "b"), Err(2));
    assert_eq!(replaced("x\nx\nx\n", "x\nx\n", "b"), Err(2));
    assert_eq!(replaced("a  b\na\tb\n", "a b", "c"), Err(2));
}

#[test]
fn what_the_edit_leaves_alone_keeps_its_spacing_and_typography() {
    let case = ["a   = 1  \nb   = 2\n", "a = 1\nb = 2", "a = 1\nb = 3"];
    assert_replaced(case, "a   = 1  \nb   = 3\n", "whitespace");
    for dash in ["-", "--"] {
        let [old, new] = ["Hi", "Bye"].map(|word| format!("\"{word}\" {dash} it's..."));
        assert_replaced(["“Hi” — it’s…\n", &old, &new], "“Bye” — it’s…\n", "typography");
    }
}

#[test]
fn new_lines_are_indented_as_the_text_is() {
    let old = "if a:\n  b\n";
    let new = "if a:\n  if c:\n    b\nd\n";
    assert_replaced(["\tif a:\n\t\tb\n", old, new], "\tif a:\n\t\tif c:\n\t\t\tb\n\td\n", "indentation");
    assert_replaced(["if a:\n    b\n", old, new], "if a:\n    if c:\n        b\nd\n", "indentation");
    assert_replaced(["\t\ta\r\n", "    a", "    a\nb"], "\t\ta\r\n\tb\r\n", "indentation");
}

#[test]
fn a_passage_may_start_at_its_first_word() {
    let case = ["    a \n    b\n", "a\n    b", "c\n    d"];
    assert_replaced(case, "    c \n    d\n", "whitespace and indentation");
}

#[test]
fn blanks_from_the_ends_of_lines_never_land_inside_one() {
    for (case, expected) in [
        (["if (a and  \n    b): go()\n", "if (a and\n    b):", "if c:"], "if c: go()\n"),
        (["a  \nb; go()\n", "a\nb;", "a"], "a go()\n"),
        (["a\n  \nb; go()\n", "a\n\nb;", "a\n"], "a\n go()\n"),
        (["a  \nb   go()\n", "a\nb ", "a; "], "a;   go()\n"),
        (["x = a, \nb  \n", "a,\nb", "a,"], "x = a,  \n"),
        (["a  \nb\n", "a\nb", "a"], "a  \n"),
    ] {
        assert_replaced(case, expected, "whitespace");
    }
    assert_eq!(replaced("x = a, \n    b\n", "a,\nb", "b").unwrap().0, "x = b\n");
}

#[test]
fn forgiveness_never_takes_different_text() {
    for (text, old) in [
        ("a b", "ab"),
        ("ab", "a b"),
        ("a\nb", "a b"),
        ("a\n\nb", "a\nb"),
        ("rate = 30", "rate  = 3"),
        ("prorate = 3", "rate  = 3"),
        ("xa", " a"),
        ("ax", "a "),
        ("i — 1", "i --- 1"),
        ("wait…", "wait."),
        ("Rate", "rate"),
        ("if a:\n  b\n  c\n", "if a:\n    b\nc\n"),
        ("a b", "\t"),
    ] {
        assert_eq!(replaced(text, old, "x"), Err(0), "{old:?} in {text:?}");
    }
}

#[test]
fn the_nearest_lines_stand_out_among_near_identical_ones() {
    let text: String = (0..500).map(|number| format!("worker_{number}_port = {}\n", 8000 + number)).collect();
    let near = nearest(&text, "worker_317_port = 8317\nworker_318_port = 9").unwrap();
    assert_eq!((near.first_line, near.difference.unwrap().0), (317, 318));
    assert_eq!(nearest(&text, "Lazy dogs"), None);
}

const ANY_TEXT: &str = "([ab.\"“—…é-]| |\t|\u{A0}|\r|\n|\r\n){0,12}";

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..crate::seeded() })]

    #[test]
    fn exact_matches_are_those_that_trying_every_place_finds(text in "[ab]{0,24}", old in "[ab]{1,5}") {
        let found = Vec::from_iter(Matcher::new(&text).find(&old, |_| true).iter().map(|found| found.range.start));
        prop_assert_eq!(found, Vec::from_iter((0..text.len()).filter(|&at| text[at..].starts_with(&old))));
    }

    #[test]
    fn replacing_a_passage_by_itself_changes_no_byte(
        [before, passage, after, new] in [ANY_TEXT; 4],
        blank in " |\t|  ",
    ) {
        let text = [before, passage.clone(), after].concat();
        let old = passage.replace(is_blank, &blank).replace('“', "\"").replace('…', "...");
        let matcher = Matcher::new(&text);
        for found in matcher.find(&old, |_| true) {
            matcher.replace(&found, &old, &new, &mut Forgiven::default());
            let edit = matcher.replace(&found, &old, &old, &mut Forgiven::default());
            prop_assert_eq!(&apply(&text, &[edit]), &text);
        }
    }
}
