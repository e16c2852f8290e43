//! Recognises the commands in which git replaces files of the work tree.

use super::arg::{Arg, listed};
use super::git;

/// `commit` is listed since pre-commit sets unstaged changes aside. The last two remove worktrees' records.
const SUBCOMMANDS: &str = "am apply bisect checkout cherry-pick clean commit merge mv pull rebase reset restore \
    revert rm stash submodule switch gc worktree";

/// Whether `command` seems to make git replace files. This reads only the words, and so errs towards yes.
pub(crate) fn has_git_replace_files(command: &str) -> bool {
    command.split([';', '&', '|', '\n', '(', ')']).any(|simple| {
        let words = simple.split_whitespace().skip_while(|word| !["git", "gh"].contains(word));
        let words: Vec<_> = words.map(Arg::new).collect();
        let replaces = |subcommand: &Arg| listed(SUBCOMMANDS, &subcommand.text);
        match &words[..] {
            [program, _, action, ..] if program.text == "gh" => action.text == "checkout",
            [_, rest @ ..] => git::subcommand(rest).first().is_some_and(replaces),
            [] => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_subcommand_that_replaces_files_counts() {
        for command in
            ["git pull && npm test", "cd a; git -C .. switch main", "(git stash)", "gh pr checkout 3"]
        {
            assert!(has_git_replace_files(command), "{command}");
        }
        for command in ["git status; sh setup.sh commit", "git log --grep merge", "./checkout", "git"] {
            assert!(!has_git_replace_files(command), "{command}");
        }
    }
}
