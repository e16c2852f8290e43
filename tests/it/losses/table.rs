//! Judges the commands of `labelled.txt` in real repositories, and runs none of them.

use toolrack::Approval;

use super::Project;

/// One of each kind of work that exists nowhere else.
const WORK: &str = r#"
git checkout -qb older
put later.txt
git add later.txt
git commit -qm Later
git checkout -qb with-database main
put local.db
git add -f local.db
git commit -qm Database
git checkout -q main
git clone -q . ../upstream
git -c protocol.file.allow=always submodule -q add ../upstream modules/clean
git -c protocol.file.allow=always submodule -q add ../upstream modules/edited
git commit -qm Modules
echo more >> modules/edited/a.py
git clone -q ../upstream vendor/clean
git clone -q ../upstream vendor/ahead
git -C vendor/ahead commit -q --allow-empty -m Mine
git clone -q ../upstream .venv/src/editable
put .venv/src/editable/mine.py
put new.py later.txt staged.py gone.py local.db private/notes.md docs/draft.md 'my notes.txt' part2.txt run.log new.bak
put 'app/[id]/draft.js' src/build/mod.py backup/lib.py build/out.bin
git add staged.py gone.py
rm gone.py
echo more >> a.py
echo more >> c.py
git update-index --assume-unchanged c.py
ln -s new.py link
ln -s docs manual
printf '\177ELF' > program
"#;

/// Judges one section, and gives the number of its commands that are labelled to run and to ask.
async fn check(section: &str, project: &Project) -> (usize, usize) {
    let lines =
        include_str!("labelled.txt").lines().skip_while(|line| *line != format!("## {section}")).skip(1);
    let rows = lines.take_while(|line| !line.starts_with("## ")).filter(|line| !line.is_empty());
    let mut wrong = Vec::new();
    let mut counts = (0, 0);
    for row in rows.filter(|row| !row.starts_with('#')) {
        let (command, expected) =
            row.split_once(" ⇒ ").map_or((row, None), |(command, part)| (command, Some(part)));
        let (approval, reason) = project.verdict(command).await;
        // The reason starts with the command, which names the file too.
        let explanation = reason.split_once("` ").map_or("", |(_, rest)| rest);
        let is_right = match expected {
            None => approval == Approval::Allow,
            Some(part) => approval == Approval::Ask && explanation.contains(part),
        };
        *if expected.is_some() { &mut counts.1 } else { &mut counts.0 } += 1;
        wrong.extend((!is_right).then(|| format!("{row}\n    {approval}: {reason}")));
    }
    println!("{section}: {} to run, {} to ask, {} wrong", counts.0, counts.1, wrong.len());
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    counts
}

#[tokio::test]
#[ignore = "needs git"]
async fn among_unsaved_work_a_command_asks_exactly_if_it_would_lose_some() {
    let (running, asking) = check("with work", &Project::new(WORK).await).await;
    assert!(running >= 80 && asking >= 100);
}

#[tokio::test]
#[ignore = "needs git"]
async fn with_all_committed_git_may_discard_but_not_take_commits_or_ignored_work() {
    let changes = "git tag v1; git commit -q --allow-empty -m Second; git update-ref refs/remotes/origin/fix/Makefile v1; put private/notes.md";
    let (running, asking) = check("all committed", &Project::new(changes).await).await;
    assert!(running >= 15 && asking >= 15);
}
