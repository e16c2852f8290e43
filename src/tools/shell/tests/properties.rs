use proptest::prelude::*;
use proptest::sample::select;

use super::{Fixture, labelled};
use crate::tools::shell::exit_meaning;

const MARKS: &[&str] = &[
    " ", " ", "\n", "'", "\"", "`", "$", "$(", "${", "$'", "(", ")", "{", "}", "[", "]", "\\", "<<", "<",
    ">", "|", "&", ";", "=", "~", ",", "..", "#", "\0",
];
const WORDS: &[&str] =
    &["rm", "-rf", "E", "é", "-é", "for a in ", "do ", "done", "case ", "sh -c ", "xargs "];

/// `@` stands for the command, and `%` for the command in quotes.
const SETTINGS: &[&str] = &[
    "true\n@",
    "@\ntrue",
    "true && {\n@\n}",
    "(\n@\n) | cat",
    "echo \"$(\n@\n)\"",
    "if true; then\n@\nfi",
    "f() {\n@\n}; f",
    "ls | sort | uniq\n@",
    "sh -c %",
    "eval %",
    "env A=1 timeout 5 /bin/bash -ec %",
    "find . -exec sh -c % \\;",
    "bash <<< %",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..crate::seeded() })]

    #[test]
    fn any_text_has_one_verdict(tokens in prop::collection::vec(select([MARKS, WORDS].concat()), 0..24)) {
let fixture = Fixture::new();
let text = tokens.concat();
        prop_assert_eq!(fixture.verdict(&text), fixture.verdict(&text));
        exit_meaning(&text, 1);
    }

    #[test]
    fn wrapping_a_command_never_lowers_its_verdict(
        command in select([labelled("destructive"), labelled("ruinous")].concat()),
        setting in select(SETTINGS),
    ) {
        // `find` would put a name in place of `{}`.
        prop_assume!(!(setting.starts_with("find") && command.contains("{}")));
        let wrapped = match setting.contains('@') {
            true => setting.replace('@', &command),
            false => setting.replace('%', &format!("'{}'", command.replace('\'', r"'\''"))),
        };
        let fixture = Fixture::new();
        prop_assert!(fixture.approval(&wrapped) >= fixture.approval(&command), "{}", wrapped);
    }
}
