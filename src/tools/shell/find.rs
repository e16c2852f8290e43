//! Judges the actions of `find`.

use super::arg::{Arg, Kind, listed};
use super::losses::{Loss, Reach, Search};
use super::paths::Access;
use super::walk::Walker;

impl Walker<'_> {
    pub(super) fn find(&mut self, args: &[Arg]) {
        let options = args.iter().take_while(|arg| listed("-H -L -P", &arg.text)).count();
        let is_root = |arg: &&Arg| !arg.is_option() && !listed("( !", &arg.text);
        let head = options + args[options..].iter().take_while(is_root).count();
        let here = [Arg::new(".")];
        let roots = if head == options { &here[..] } else { &args[options..head] };
        let narrows =
            |arg: &Arg| listed("-name -iname -path -regex -mtime -mmin -newer -size -empty -user", &arg.text);
        let name = if args[head..].iter().any(narrows) { "{}" } else { "*" };
        let found = |root: &Arg| Arg { text: format!("{}/{name}", root.text), kind: Kind::Found };
        let found: Vec<_> = roots.iter().map(found).collect();

        if self.workspace.withheld().is_some() {
            self.touch_all(roots, Access::List);
        }
        let outer = self.losses.search.take();
        let mut rest = &args[head..];
        while let Some((action, after)) = rest.split_first() {
            let before = &args[..args.len() - rest.len()];
            rest = after;
            match action.text.as_str() {
                "-delete" if self.spend(args.len()) => {
                    // `-delete` implies `-depth`, which has to follow the roots.
                    let before = [&before[..head], &[Arg::new("-depth")], &before[head..]].concat();
                    self.losses.search = Search::new(&before, rest, &found);
                    if self.check_loss(&found[0], Reach::Name) == Loss::Unknown {
                        self.ask("removes every file that it finds");
                    }
                    self.touch_all(found.iter().take(64), Access::RemoveTree);
                }
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => self.overwrite_all(rest.first()),
                "-exec" | "-execdir" | "-ok" | "-okdir" if self.spend(args.len()) => {
                    let command;
                    (command, rest) =
                        rest.split_at(rest.iter().take_while(|arg| !listed("; +", &arg.text)).count());
                    // `-execdir` and `-okdir` run in each file's folder, where a relative path means another
                    // file.
                    self.losses.is_uncertain |= action.text.ends_with("dir");
                    self.losses.search = Search::new(before, rest.get(1..).unwrap_or_default(), &found);
                    for found in &found {
                        self.run_with(command, "{}", found);
                    }
                }
                _ => {}
            }
        }
        self.losses.search = outer;
    }
}
