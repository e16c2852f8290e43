//! Which arguments of the common programs are paths, and what is done to them.

use super::arg::{Arg, Options, listed};
use super::losses::Loss;
use super::paths::{Access, lexical};
use super::walk::Walker;

/// Programs that show, pack or send the files that they are given.
const READERS: &str = "cat tac nl head tail less more bat strings xxd od hexdump base64 base32 cut sort uniq rev \
    paste diff tar zip 7z gzip nc openssl";

/// Programs that show the names, sizes or digests of what they are given.
const LISTERS: &str = "ls tree du stat file wc cmp md5sum sha1sum sha256sum shasum cksum";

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
    pub(super) fn touch_all<'a>(&mut self, targets: impl IntoIterator<Item = &'a Arg>, access: Access) {
        for target in targets.into_iter().filter(|target| target.text != "-") {
            self.touch(target, access);
        }
    }

    pub(super) fn overwrite_all<'a>(&mut self, targets: impl IntoIterator<Item = &'a Arg>) {
        for target in targets.into_iter().filter(|target| target.text != "-") {
            self.overwrite(target);
        }
    }

    /// Judges the programs whose job is to destroy a file's contents. A rule of `rules.txt` may cover them
    /// too.
    pub(super) fn emptied(&mut self, program: &str, args: &[Arg]) -> Loss {
        let targets = match program {
            "truncate" => Options::read(args, "-s -r --size --reference").operands,
            "shred" => Options::read(args, "-s -n --size --iterations --random-source").operands,
            "dd" if !args.iter().any(|arg| arg.text.starts_with("oflag=") && arg.text.contains("append")) => {
                args.iter().filter_map(|arg| Some(arg.part(arg.text.strip_prefix("of=")?))).collect()
            }
            _ => return Loss::Unknown,
        };
        targets.iter().map(|target| self.overwrite(target)).max().unwrap_or_default()
    }

    pub(super) fn files(&mut self, program: &str, args: &[Arg]) {
        match program {
            "rm" | "grm" | "unlink" | "rmdir" | "rimraf" | "trash" | "trash-put" => {
                let options = Options::read(args, "");
                let is_tree = program == "rimraf" || options.has("-r -R --recursive");
                let access = if is_tree { Access::RemoveTree } else { Access::Remove };
                for target in &options.operands {
                    if listed("rmdir trash trash-put", program) {
                        self.touch(target, access);
                        self.removal(target, access);
                    } else {
                        self.remove(target, access);
                    }
                }
            }
            "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => self.copy(program, args),
            "tee" if !Options::read(args, "").has("-a --append") => {
                self.overwrite_all(&Options::read(args, "").operands);
            }
            "tee" | "touch" | "sponge" | "fallocate" => {
                let valued = if program == "tee" { "" } else { "-s -n -l -r -d -t --size" };
                for target in Options::read(args, valued).operands {
                    self.append(&target);
                }
            }
            "uniq" => self.overwrite_all(Options::read(args, "-f -s -w").operands.get(1)),
            "mkdir" => {
                for folder in Options::read(args, "-m --mode").operands {
                    self.touch(&folder, Access::Replace);
                    self.made.extend(self.resolve(&folder.text).iter().map(|path| lexical(path)));
                }
            }
            "chmod" | "chown" | "chgrp" | "chattr" | "setfacl" => {
                let options = Options::read(args, "");
                let has_root = options.operands.iter().any(|operand| operand.text == "/");
                let is_tree = has_root || options.has("-R --recursive");
                let access = if is_tree { Access::ChangeTree } else { Access::Write };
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
                    let ending = match program {
                        "bzip2" => "bz2",
                        "xz" => "xz",
                        _ => "gz",
                    };
                    for file in &options.operands {
                        self.check_packing(file, ending, &options);
                    }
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
        if listed(LISTERS, program) && self.workspace.withheld().is_some() {
            self.touch_all(&Options::read(args, "").operands, Access::List);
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
            self.secrets_in(files.clone());
            self.touch_all(files, if edits { Access::Write } else { Access::Read });
        }
        if let Some((_, valued)) = OUTPUTS.iter().find(|(programs, _)| listed(programs, program)) {
            let options = Options::read(args, valued);
            // `sort -o list list` puts back all that it has read.
            let is_rewritten = |output: &&Arg| program == "sort" && options.operands.contains(output);
            let (rewritten, replaced): (Vec<_>, Vec<_>) = options.values(valued).partition(is_rewritten);
            self.touch_all(rewritten, Access::Write);
            self.overwrite_all(replaced);
        }
    }

    fn copy(&mut self, program: &str, args: &[Arg]) {
        let valued = match program {
            "rsync" => "-e -f --rsh --exclude --include --filter --exclude-from",
            "scp" => "-i -P -o -F -J",
            _ => "-t -S -m -o -g --target-directory",
        };
        let options = Options::read(args, valued);
        let folder = options.values("-t --target-directory").next();
        let (target, sources) = match (folder, &options.operands[..]) {
            (Some(target), sources) => (target, sources),
            (None, [sources @ .., target]) if program != "ln" || !sources.is_empty() => (target, sources),
            _ => return,
        };
        if program == "rsync" && options.has("-n --dry-run") {
            return;
        }
        self.touch_all(sources, Access::Read);
        let is_remote = listed("rsync scp", program)
            && target.text.split('/').next().is_some_and(|host| host.contains(':'));
        if !is_remote {
            self.check_copy(program, &options, sources, target);
        }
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
        self.secrets_in(sources.iter().filter(|_| program != "ln"));
        if is_remote {
            return;
        }
        if !self.resolve(&target.text).iter().any(|path| path.is_dir()) {
            return self
                .touch(target, if listed("mv ln", program) { Access::Replace } else { Access::Write });
        }
        self.touch(target, Access::Write);
        for name in sources.iter().filter_map(|source| source.text.rsplit('/').next()) {
            if !name.contains(super::arg::UNKNOWN) && name != ".." {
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
        } else if options.has("-c --create") {
            self.overwrite_all(options.values("-f --file"));
            self.secrets_in(&options.operands);
        } else if options.has("-r -u") {
            self.touch_all(options.values("-f --file"), Access::Write);
            self.secrets_in(&options.operands);
        }
    }

    /// Asks if one of `paths` is a folder such as `~/.ssh`, since copying or searching it reads credentials.
    fn secrets_in<'a>(&mut self, paths: impl IntoIterator<Item = &'a Arg>) {
        let mut names =
            paths.into_iter().filter_map(|path| path.text.trim_end_matches('/').rsplit('/').next());
        if names.any(|name| listed(".ssh .aws .gnupg .kube .azure", name)) {
            self.ask("reads a folder that holds credentials");
        }
    }
}
