//! Variables as real projects name and fill them, with model-labelled dummy values.
//!
//! A row is a label, a name and a value. In a value, `«…»` marks the secret if that is not all of it, `⏎` is a line
//! break, and `<hex:32>` and its like stand for random characters.

use std::collections::BTreeSet;

use super::{has, printed, shown, with_tools};

#[derive(Clone, Copy, PartialEq, Debug)]
enum Label {
    /// It is withheld, and masked wherever it stands.
    Strong,
    /// It is withheld and masked after its name, and is ordinary text anywhere else.
    Weak,
    /// It is passed on, and never rewritten.
    Plain,
}

struct Row {
    label: Label,
    name: String,
    value: String,
    secret: String,
}

/// `pattern` with its random characters drawn, the same on every run.
fn drawn(pattern: &str, state: &mut u64) -> String {
    const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let pattern = pattern.replace("<uuid>", "<hex:8>-<hex:4>-4<hex:3>-a<hex:3>-<hex:12>").replace('⏎', "\n");
    let mut pieces = pattern.split('<');
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (kind, after) = piece.split_once(':').unwrap_or_default();
        let alphabet = match kind {
            "hex" => "0123456789abcdef".to_owned(),
            "dig" => LETTERS[52..].to_owned(),
            "low" => LETTERS[26..52].to_owned(),
            "b32" => format!("{}234567", &LETTERS[..26]),
            "b36" => LETTERS[26..].to_owned(),
            "b62" => LETTERS.to_owned(),
            "b64" => format!("{LETTERS}+/"),
            "url" => format!("{LETTERS}-_"),
            "sym" => format!("{LETTERS}!#$%&()*+-=@^_"),
            _ => {
                text.extend(["<", piece]);
                continue;
            }
        };
        let (length, rest) = after.split_once('>').unwrap();
        for _ in 0..length.parse().unwrap() {
            *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            text.push(char::from(alphabet.as_bytes()[(*state >> 33) as usize % alphabet.len()]));
        }
        text.push_str(rest);
    }
    text
}

fn rows(table: &str) -> Vec<Row> {
    let mut state = 7;
    let row = |line: &str| {
        let (label, assignment) = line.split_once(' ').unwrap();
        let (name, pattern) = assignment.split_once('=').unwrap();
        let marked = drawn(pattern, &mut state);
        let label = match label {
            "strong" => Label::Strong,
            "weak" => Label::Weak,
            "plain" => Label::Plain,
            other => panic!("{other} is no label"),
        };
        let secret = marked.split(['«', '»']).nth(1).unwrap_or(&marked).to_owned();
        Row { label, name: name.to_owned(), value: marked.replace(['«', '»'], ""), secret }
    };
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(row).collect()
}

/// What goes wrong when all the rows of `table` are in the environment at once.
fn mistakes(table: &str) -> Vec<String> {
    const APART: &str = "\n~~~\n";
    let rows = rows(table);
    assert!(rows.len() >= 200);
    assert_eq!(
        rows.iter().map(|row| &row.name).collect::<BTreeSet<_>>().len(),
        rows.len(),
        "a name comes twice"
    );
    let sandbox = rows.iter().fold(with_tools(""), |sandbox, row| sandbox.with_var(&row.name, &row.value));
    let environment = printed(&sandbox, "env");
    let texts = |row: &Row| [format!("{}={} .", row.name, row.value), format!("we saw {} today", row.secret)];
    let all = shown(&sandbox, &rows.iter().flat_map(texts).collect::<Vec<_>>().join(APART));
    let all: Vec<_> = all.split(APART).collect();
    assert_eq!(all.len(), 2 * rows.len());

    let mistake = |(row, &[named, alone]): (&Row, &[&str; 2])| {
        let [named_before, alone_before] = texts(row);
        let what = match row.label {
            Label::Plain if !has(&environment, &row.name) => "is withheld",
            Label::Plain if named != named_before => "is rewritten",
            Label::Plain | Label::Weak if alone != alone_before => "is rewritten in other text",
            Label::Strong | Label::Weak if has(&environment, &row.name) => "is passed on",
            Label::Weak if named == named_before => "is shown after its name",
            Label::Strong if named.contains(&row.secret) || alone.contains(&row.secret) => "is shown",
            _ => return None,
        };
        Some(format!("{:?} {}={} {what}", row.label, row.name, row.value))
    };
    rows.iter().zip(all.as_chunks().0).filter_map(mistake).collect()
}

#[test]
fn no_strong_secret_of_the_first_table_gets_out_and_no_ordinary_value_is_rewritten() {
    assert_eq!(mistakes(include_str!("first.txt")).join("\n"), "");
}

#[test]
fn no_strong_secret_of_the_second_table_gets_out_and_no_ordinary_value_is_rewritten() {
    assert_eq!(mistakes(include_str!("second.txt")).join("\n"), "");
}
