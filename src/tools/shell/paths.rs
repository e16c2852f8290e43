//! Judges one use of one path.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::arg::{Arg, Kind, UNKNOWN, listed};
use super::losses::{Loss, Reach};
use super::state::Folders;
use super::walk::Walker;
use crate::Approval;
use crate::sys::path::real_path;
use crate::sys::text::name::matches;
use crate::sys::text::show::excerpt;
use crate::tools::workspace::{Concern, Judged, Workspace};

/// The name that stands for whatever `mktemp` makes.
pub(super) const MKTEMP_NAME: &str = "tmp.XXXXXXXXXX";

const SYSTEM: &str = "bin boot dev etc home lib lib32 lib64 opt proc root run sbin srv sys usr var \
    usr/bin usr/sbin usr/lib usr/lib64 var/lib applications library system users private private/etc private/var";
const DISKS: &str = "sd* hd* vd* xvd* nvme* mmcblk* disk* rdisk* md* dm-* mapper/* loop* mem kmem port root";
const STREAMS: &str = "null zero stdin stdout stderr tty fd/*";
/// The endings of files that builds and editors leave behind.
const LEFTOVER_ENDINGS: &str =
    "o a d so obj pyc pyo class log tmp temp bak orig rej swp out aux toc pid gcda gcno profraw";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Access {
    Read,
    /// Showing names, sizes or digests, but not what a file says.
    List,
    Write,
    /// Making or replacing the name itself, even if that is a link.
    Replace,
    /// Moving the file away.
    Move,
    Remove,
    RemoveTree,
    /// Changing the mode or owner of everything below the path.
    ChangeTree,
}

impl Access {
    fn only_looks(self) -> bool {
        matches!(self, Self::Read | Self::List)
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::List => "looks at",
            Self::Write | Self::Replace => "writes",
            Self::Move => "moves",
            Self::Remove | Self::RemoveTree => "removes",
            Self::ChangeTree => "changes everything in",
        }
    }
}

/// Without `HOME`, bash looks the folder up, so `~` still has to count as a home folder.
pub(super) fn home(workspace: &Workspace) -> &Path {
    workspace.home.as_deref().unwrap_or(Path::new("/home/~"))
}

impl Walker<'_> {
    /// Returns the absolute paths that `text` may mean. There are none if it is relative to an unknown
    /// folder.
    pub(super) fn resolve(&self, text: &str) -> Vec<PathBuf> {
        // Our own `/proc/self` is not the command's.
        let text = text.strip_prefix("/proc/self/cwd/").unwrap_or(text);
        if text.starts_with('/') {
            vec![text.into()]
        } else {
            self.state.folders.0.iter().map(|folder| folder.join(text)).collect()
        }
    }

    pub(super) fn enter(&mut self, target: &Arg) {
        let is_known =
            !target.has_unknown() && target.text.len() < 1024 && self.spend(16 * target.text.len());
        let paths = if is_known { self.resolve(&target.text) } else { Vec::new() };
        let mut paths = Vec::from_iter(paths.iter().map(|path| lexical(path)));
        paths.retain(|path| path.as_os_str().len() < 1024);
        let is_certain = paths.iter().all(|path| self.made.contains(path) || path.is_dir());
        self.state.previous = std::mem::replace(&mut self.state.folders, Folders(paths));
        self.before_cd = (!is_certain).then(|| self.state.previous.clone());
    }

    pub(super) fn touch(&mut self, target: &Arg, access: Access) {
        let text = target.text.as_str();
        let verb = access.verb();
        if text.is_empty() || access.only_looks() && (text.len() > 1024 || text.contains('\n')) {
            return;
        }
        let mut paths = self.resolve(text);
        if access.only_looks() {
            paths.extend(paths.is_empty().then(|| Path::new("/").join(text)));
        } else if target.has_unknown() || paths.is_empty() || text.len() > 4096 {
            self.ask(&format!("{verb} a path that is only known when it runs"));
            paths.retain(|_| text.len() <= 4096 && !text.starts_with(UNKNOWN));
        }
        self.losses.has_written |= !access.only_looks() && !text.starts_with("/dev/");
        for path in paths {
            let may_cross_link = !access.only_looks() && !self.links.is_empty();
            if may_cross_link && lexical(&path).ancestors().any(|part| self.links.contains(part)) {
                self.ask(&format!("{verb} a path through a new link that leads outside the workspace"));
            }
            let key = (path, access);
            let is_new = !self.cleared.contains(&key);
            if is_new && self.spend(8 * key.0.iter().count()) && self.is_clear(target, &key.0, access) {
                self.cleared.insert(key);
            }
        }
    }

    /// Judges a write that keeps what the file holds.
    pub(super) fn append(&mut self, target: &Arg) {
        self.touch(target, Access::Write);
        self.note_output(target);
    }

    /// Judges a write that replaces what the file holds.
    pub(super) fn overwrite(&mut self, target: &Arg) -> Loss {
        self.append(target);
        let is_own = self.rewrites_own_output(target);
        if is_own { Loss::Unknown } else { self.check_loss(target, Reach::Contents) }
    }

    /// Judges a removal that cannot be undone.
    pub(super) fn remove(&mut self, target: &Arg, access: Access) -> Loss {
        self.touch(target, access);
        let loss =
            self.check_loss(target, if access == Access::RemoveTree { Reach::Tree } else { Reach::Name });
        if loss == Loss::Unknown {
            self.removal(target, access);
        }
        loss
    }

    /// Judges a removal by its text alone, when nothing is known of the files.
    pub(super) fn removal(&mut self, target: &Arg, access: Access) {
        let is_leftover = target.text.ends_with('~')
            || target.text.rsplit_once('.').is_some_and(|(_, ending)| listed(LEFTOVER_ENDINGS, ending));
        if lexical(Path::new(&target.text)).starts_with(self.workspace.temp.join(MKTEMP_NAME)) {
        } else if access == Access::RemoveTree {
            self.ask("removes folders with everything in them");
        } else if target.kind == Kind::Found || target.kind == Kind::Glob && !is_leftover {
            self.ask("removes files that it does not name");
        }
    }

    fn is_clear(&mut self, target: &Arg, path: &Path, access: Access) -> bool {
        let plain = lexical(path);
        let is_device = |path: &Path, list: &str| {
            let name = path.to_str().and_then(|path| path.strip_prefix("/dev/"));
            name.is_some_and(|name| list.split(' ').any(|pattern| matches(pattern, name)))
        };
        let is_stream = is_device(&plain, STREAMS) && (access == Access::Write || access.only_looks());
        if is_stream || access.only_looks() && is_device(&plain, "random urandom") {
            return true;
        }
        let ends_in_link = !target.text.ends_with('/') && !target.text.ends_with("/.");
        let judged = match access {
            Access::Read if target.kind >= Kind::Glob => self.judge_matches(target, path),
            Access::Read => self.workspace.judge_read(path),
            Access::List => {
                let Judged { real, concern } = self.workspace.judge_read(path);
                Judged { real, concern: concern.filter(|concern| *concern != Concern::Credentials) }
            }
            Access::Write | Access::ChangeTree => self.workspace.judge_write(path),
            _ if ends_in_link => self.workspace.judge_entry(path),
            _ => self.workspace.judge_write(path),
        };
        let verb = access.verb();
        let shown = excerpt(&target.text);
        let is_sweeping = matches!(access, Access::RemoveTree | Access::ChangeTree | Access::Move);
        if is_sweeping && (self.is_vital(&plain, target) || self.is_vital(&judged.real, target)) {
            let why = format!("{verb} `{shown}`, which the system or the user cannot do without");
            self.report(Approval::Deny, &why);
        } else if access == Access::Write
            && (is_device(&judged.real, DISKS) || plain == Path::new("/proc/sysrq-trigger"))
        {
            self.report(Approval::Deny, "writes straight to a disk or to the kernel");
        } else if let Some(concern) = judged.concern.filter(|concern| !self.is_waived(*concern, &judged.real))
        {
            let why = format!("{verb} `{shown}`, which {concern}");
            if concern.is_refusal() { self.report(Approval::Deny, &why) } else { self.ask(&why) }
        } else if is_sweeping
            && judged.real.is_dir()
            && let Some(concern) = self.workspace.guards_below(&judged.real)
            && (access != Access::ChangeTree || !self.workspace.root.starts_with(&judged.real))
        {
            self.ask(&format!("{verb} `{shown}`, and a file in it {concern}"));
        } else if access == Access::Remove
            && self.workspace.judge_read(path).concern == Some(Concern::Credentials)
        {
            self.ask(&format!("{verb} `{shown}`, which {}", Concern::Credentials));
        } else {
            return true;
        }
        false
    }

    /// Judges the reading of what `target` matches now, and of the usual credential files that it could match.
    fn judge_matches(&mut self, target: &Arg, pattern: &Path) -> Judged {
        let present = if target.kind == Kind::Glob { self.paths_of(target) } else { None };
        let name = pattern.file_name().unwrap_or_default().to_string_lossy().replace('?', "*");
        let likely = [".env", ".netrc", "credentials", "config", "shadow"].into_iter();
        let matches =
            likely.filter(|file| matches(&name, file) && name.starts_with('.') == file.starts_with('.'));
        let paths = present.into_iter().flatten().chain(matches.map(|file| pattern.with_file_name(file)));
        let mut judged = paths.map(|path| self.workspace.judge_read(&path));
        judged.find(|judged| judged.concern.is_some()).unwrap_or_else(|| self.workspace.judge_read(pattern))
    }

    fn is_waived(&self, concern: Concern, real: &Path) -> bool {
        let temp = &self.workspace.temp;
        let home = home(self.workspace);
        let is_at_home = real.starts_with(home) && !temp.starts_with(home);
        match concern {
            Concern::Outside => real.starts_with(temp) && !is_at_home,
            // The temporary folder has other people's files too, so a client may read only its own.
            Concern::NotServed if real.starts_with(temp.join(MKTEMP_NAME)) => true,
            Concern::NotServed => self.losses.makes(real) || self.env.created.is_own(real),
            _ => false,
        }
    }

    /// Whether `path` is the root, a home folder or a system folder, or all that is in one.
    fn is_vital(&self, path: &Path, target: &Arg) -> bool {
        let is_glob = target.kind >= Kind::Glob;
        let is_all = |name: &OsStr| is_glob && listed("* ** .* *.* .[!.]*", &name.to_string_lossy());
        let path = path.ancestors().find(|path| !path.file_name().is_some_and(is_all)).unwrap_or(path);
        let name = path.to_string_lossy().trim_start_matches('/').to_ascii_lowercase();
        let is_system = |folder| {
            name == folder || is_glob && !name.contains('/') && matches(&name.replace('?', "*"), folder)
        };
        let is_a_home =
            path.parent().is_some_and(|parent| parent == Path::new("/home") || parent == Path::new("/Users"));
        home(self.workspace).starts_with(path) && path != self.workspace.temp
            || is_a_home && path != self.workspace.root
            || SYSTEM.split_ascii_whitespace().any(is_system)
    }

    /// Whether `arg` looks like a path that leaves the workspace.
    pub(super) fn leads_outside(&self, arg: &Arg) -> bool {
        let is_inside =
            |path: &PathBuf| self.workspace.writable.iter().any(|folder| real_path(path).starts_with(folder));
        (arg.text.starts_with('/') || arg.text.starts_with(".."))
            && !self.resolve(&arg.text).iter().all(is_inside)
    }
}

/// Resolves `..` in `path` by the text alone, as `cd` does.
pub(super) fn lexical(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path {
        if part == ".." {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
