use crate::tools::shell::exit_meaning;

#[test]
fn a_final_question_explains_code_one() {
    for command in
        ["grep a b", "cd x; cat a | LC_ALL=C /bin/grep \"$b\" 2>/dev/null", "timeout 5 git -C x grep a"]
    {
        assert_eq!(exit_meaning(command, 1), Some("no match was found"), "{command}");
    }
    assert_eq!(exit_meaning("git diff --quiet", 1), Some("there are differences"));
    assert_eq!(exit_meaning("[ -f a ]", 1), Some("the condition is false"));
    assert_eq!(exit_meaning("[[ -f a ]]", 1), Some("the condition is false"));
    assert_eq!(exit_meaning("grep a b", 2), None);
}

#[test]
fn a_code_that_may_have_another_source_is_not_explained() {
    for command in [
        "make && grep a b",
        "grep a b | wc",
        "! grep a b",
        "set -e; make; grep a b",
        "grep a < b",
        "git diff",
        "",
    ] {
        assert_eq!(exit_meaning(command, 1), None, "{command}");
    }
}
