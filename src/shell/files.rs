//! Which arguments of the common programs are paths, and what is done to them.

use super::arg::{Arg, Kind, Options, listed};
use super::paths::{Access, lexical};
use super::walk::Walker;

/// Programs that show, pack or send the files that they are given.
const READERS: &str = "cat tac nl head tail less more bat strings xxd od hexdump base64 base32 cut sort uniq rev \
    paste diff tar zip 7z gzip nc openssl";

/// Programs whose first operand is a pattern or a program and the rest files, with their valued options.
const FILTERS: &[(&str, &str)] = &[
    ("grep egrep fgrep zgrep", "-e -f -A -B -C -m --regexp --include --exclude --exclude-dir"),
    ("rg ag", "-e -f -A -B -C -m -g -t -T --regexp --glob --type"),
    ("sed gsed", "-e -f --expression --file"),
    ("awk gawk mawk", "-f -v -F -i"),
    ("perl ruby", "-e -E -I -M"),
    ("jq yq", "-f"),
];

/// Programs, and their options whose value is a path that they write.
const OUTPUTS: &[(&str, &str)] = &[
    ("curl", "-o --output --output-dir -D --dump-header -c --cookie-jar"),
    ("wget", "-O -P -o --output-document --directory-prefix"),
    ("sort gcc g++ cc c++ clang rustc go pandoc", "-o --output"),
    ("unzip", "-d"),
    ("patch", "-d -o"),
    ("openssl", "-out -keyout"),
];

impl Walker<'_> {
    fn touch_all<'a>(&mut self, targets: impl IntoIterator<Item = &'a Arg>, access: Access) {
        targets.into_iter().filter(|target| target.text != "-").for_each(|target| self.touch(target, access));
    }

    pub(super) fn files(&mut self, program: &str, args: &[Arg]) {
        match program {
            "rm" | "grm" | "unlink" | "rmdir" | "rimraf" | "trash" | "trash-put" => {
                let options = Options::read(args, "");
                let is_tree = program == "rimraf" || options.has("-r -R --recursive");
                self.touch_all(&options.operands, if is_tree { Access::RemoveTree } else { Access::Remove });
            }
            "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => self.copy(program, args),
            "tee" | "touch" | "truncate" | "shred" | "sponge" | "fallocate" => {
                let valued = if program == "tee" { "" } else { "-s -n -l -r -d -t --size" };
                self.touch_all(&Options::read(args, valued).operands, Access::Write);
            }
            "mkdir" => {
                for folder in Options::read(args, "-m --mode").operands {
                    self.touch(&folder, Access::Replace);
                    self.made.extend(self.resolve(&folder.text).iter().map(|path| lexical(path)));
                }
            }
            "chmod" | "chown" | "chgrp" | "chattr" | "setfacl" => {
                let options = Options::read(args, "");
                let has_root = options.operands.iter().any(|operand| operand.text == "/");
                let access = if has_root || options.has("-R --recursive") {
                    Access::ChangeTree
                } else {
                    Access::Write
                };
                // A mode such as `-x` reads as an option, so the first operand may be a path too.
                let is_path = |first: &&Arg| first.text.contains('/') || options.operands.len() == 1;
                self.touch_all(options.operands.first().filter(is_path), access);
                self.touch_all(options.operands.iter().skip(1), access);
            }
            "dd" => {
                for arg in args {
                    match arg.text.split_once('=') {
                        Some(("of", path)) => self.touch(&arg.part(path), Access::Write),
                        Some(("if", path)) => self.touch(&arg.part(path), Access::Read),
                        _ => {}
                    }
                }
            }
            "tar" => self.tar(args),
            "gzip" | "bzip2" | "xz" | "gunzip" => {
                let options = Options::read(args, "");
                if !options.has("-c -l -t --stdout") {
                    self.touch_all(&options.operands, Access::Replace);
                }
            }
            "curl" | "wget" => {
                let sending =
                    "-d -F -T --data --data-binary --data-urlencode --json --form --upload-file --post-file";
                for value in Options::read(args, sending).values(sending) {
                    let path = value.text.rsplit(['@', '<']).next().unwrap_or_default();
                    self.touch(&value.part(path), Access::Read);
                }
                self.downloads.extend(args.iter().filter(|arg| !arg.is_option()).map(Arg::program));
            }
            _ => {}
        }
        if listed(READERS, program) {
            self.touch_all(&Options::read(args, "--exclude -x").operands, Access::Read);
        }
        if let Some((_, valued)) = FILTERS.iter().find(|(programs, _)| listed(programs, program)) {
            let mut options = Options::read(args, valued);
            // BSD's sed is given an empty suffix as `-i ''`.
            options.operands.retain(|operand| !operand.text.is_empty() || !program.ends_with("sed"));
            let has_script = options.values("-e -E -f --regexp --expression --file").next().is_some();
            let files = options.operands.iter().skip(usize::from(!has_script));
            let edits =
                listed("sed gsed perl ruby yq gawk awk", program) && options.has("-i --in-place --inplace");
            files.clone().for_each(|file| self.secrets_in(file));
            self.touch_all(files, if edits { Access::Write } else { Access::Read });
        }
        if let Some((_, valued)) = OUTPUTS.iter().find(|(programs, _)| listed(programs, program)) {
            self.touch_all(Options::read(args, valued).values(valued), Access::Write);
        }
    }

    fn copy(&mut self, program: &str, args: &[Arg]) {
        let valued = match program {
            "rsync" => "-e -f --rsh --exclude --include --filter --exclude-from",
            "scp" => "-i -P -o -F -J",
            _ => "-t -S -m -o -g --target-directory",
        };
        let options = Options::read(args, valued);
        let (target, sources) = match (options.values("-t --target-directory").next(), &options.operands[..])
        {
            (Some(target), sources) => (target, sources),
            (None, [sources @ .., target]) if program != "ln" || !sources.is_empty() => (target, sources),
            _ => return,
        };
        if program == "rsync" && options.has("-n --dry-run") {
            return;
        }
        self.touch_all(sources, Access::Read);
        if program == "ln" && sources.iter().any(|source| self.leads_outside(source)) {
            self.touch(target, Access::Replace);
            return self.links.extend(self.resolve(&target.text).iter().map(|path| lexical(path)));
        }
        if program == "rsync" && options.has("--delete") {
            self.touch(target, Access::ChangeTree);
        }
        if program == "mv" {
            self.touch_all(sources, Access::Move);
        } else if sources.iter().any(|source| source.text == "/dev/null") {
            self.ask("empties its target");
        }
        for source in sources.iter().filter(|_| program != "ln") {
            self.secrets_in(source);
        }
        if listed("rsync scp", program)
            && target.text.split('/').next().is_some_and(|host| host.contains(':'))
        {
            return;
        }
        if !self.resolve(&target.text).iter().any(|path| path.is_dir()) {
            return self
                .touch(target, if listed("mv ln", program) { Access::Replace } else { Access::Write });
        }
        self.touch(target, Access::Write);
        for name in sources.iter().filter_map(|source| source.text.rsplit('/').next()) {
            if !name.contains(super::arg::HOLE) && name != ".." {
                self.touch(&target.part(&format!("{}/{name}", target.text)), Access::Write);
            }
        }
    }

    fn tar(&mut self, args: &[Arg]) {
        let mut args = args.to_vec();
        if let Some(first) = args.first_mut().filter(|first| !first.is_option()) {
            first.text.insert(0, '-');
        }
        let options = Options::read(&args, "-f -C --file --directory --exclude");
        if options.has("-x --extract") {
            let here = Arg::new(".");
            self.touch(options.values("-C --directory").last().unwrap_or(&here), Access::Write);
        } else if options.has("-c -r -u --create") {
            self.touch_all(options.values("-f --file"), Access::Write);
            options.operands.iter().for_each(|source| self.secrets_in(source));
        }
    }

    /// Copying or searching a folder such as `~/.ssh` reads the credentials in it.
    fn secrets_in(&mut self, folder: &Arg) {
        let path = folder.text.trim_end_matches('/');
        if path.rsplit('/').next().is_some_and(|name| listed(".ssh .aws .gnupg .kube .azure", name)) {
            self.ask("reads a folder that holds credentials");
        }
    }

    pub(super) fn find(&mut self, args: &[Arg]) {
        let args = &args[args.iter().take_while(|arg| listed("-H -L -P", &arg.text)).count()..];
        let count = args.iter().take_while(|arg| !arg.is_option() && !listed("( !", &arg.text)).count();
        let (here, (roots, mut rest)) = ([Arg::new(".")], args.split_at(count));
        let roots = if roots.is_empty() { &here[..] } else { roots };
        let narrows =
            |arg: &Arg| listed("-name -iname -path -regex -mtime -mmin -newer -size -empty -user", &arg.text);
        let name = if rest.iter().any(narrows) { "{}" } else { "*" };
        let found = |root: &Arg| Arg { text: format!("{}/{name}", root.text), kind: Kind::Found };
        while let Some((action, after)) = rest.split_first() {
            rest = after;
            match action.text.as_str() {
                "-delete" => {
                    self.ask("removes every file that it finds");
                    roots.iter().take(64).for_each(|root| self.touch(&found(root), Access::RemoveTree));
                }
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => self.touch_all(rest.first(), Access::Write),
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let command;
                    (command, rest) =
                        rest.split_at(rest.iter().take_while(|arg| !listed("; +", &arg.text)).count());
                    roots.iter().for_each(|root| self.run_with(command, "{}", &found(root)));
                }
                _ => {}
            }
        }
    }
}
