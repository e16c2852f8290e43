//! The Landlock rules of a layout.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope,
};
use rustix::fs::{Mode, OFlags};

use super::vfork::c_string;
use super::{Overlay, mounts};
use crate::sys::sandbox::{Access, Layout, Support};
use crate::sys::stamp::Stamp;

/// Each kernel enforces as much of this version as it knows.
const NEWEST: ABI = ABI::V10;

/// What ordinary programs write to, and where nothing can be stored.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"];

/// The folders of the sockets through which the C library looks up users, and unless `is_offline` hosts.
pub(super) fn reachable_sockets(is_offline: bool) -> impl Iterator<Item = &'static str> {
    let of_hosts = ["/run/nscd", "/run/systemd/resolve", "/run/avahi-daemon"];
    let of_users = ["/run/systemd/userdb", "/var/lib/sss/pipes/nss"];
    of_hosts.into_iter().filter(move |_| !is_offline).chain(of_users)
}

pub(crate) fn write_support() -> Support {
    let has = |abi: ABI| {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict.handle_access(AccessFs::from_write(abi)).is_ok()
    };
    // The first version is passed over: it forbids moving a file to another folder, which builds rely on.
    if has(ABI::V3) {
        Support::Full
    } else if has(ABI::V2) {
        Support::Partial("before Linux 6.2, Landlock cannot keep a file from being truncated")
    } else {
        Support::None("Landlock is missing or turned off (it needs Linux 5.19 or later)")
    }
}

/// A ruleset that any number of programs can enter.
pub(super) struct Rules {
    pub(super) ruleset: OwnedFd,
    is_offline: bool,
    /// The folders whose entries were each made readable. A new entry in one needs new rules.
    listed: Vec<(PathBuf, Option<Stamp>)>,
}

impl Rules {
    /// Rules that also hide files and guard other processes, as namespaces otherwise would.
    pub(super) fn alone(layout: &Layout, is_offline: bool) -> io::Result<Self> {
        let mut builder = Builder::new(AccessFs::ReadFile.into(), Scope::Signal.into())?;
        builder.allow_reading(Path::new("/"), layout)?;
        builder.finish(layout, is_offline, None)
    }

    pub(super) fn beside_namespaces(
        layout: &Layout,
        is_offline: bool,
        overlay: Option<&Overlay>,
    ) -> io::Result<Self> {
        Builder::new(BitFlags::EMPTY, BitFlags::EMPTY)?.finish(layout, is_offline, overlay)
    }

    /// Whether making the rules again, for the same layout, would give the same result.
    pub(super) fn is_current(&self, is_offline: bool) -> bool {
        self.is_offline == is_offline && self.listed.iter().all(|(folder, stamp)| Stamp::of(folder) == *stamp)
    }
}

struct Builder {
    ruleset: RulesetCreated,
    /// What is refused unless a rule allows it.
    handled: BitFlags<AccessFs>,
    listed: Vec<(PathBuf, Option<Stamp>)>,
}

impl Builder {
    /// Starts a ruleset that refuses every write, every socket of another program, and `more` and `scopes`.
    fn new(more: BitFlags<AccessFs>, scopes: BitFlags<Scope>) -> io::Result<Self> {
        let handled = AccessFs::from_write(NEWEST) | more;
        let ruleset = Ruleset::default().handle_access(handled);
        let ruleset = ruleset.and_then(|ruleset| ruleset.scope(scopes | Scope::AbstractUnixSocket)?.create());
        Ok(Self { ruleset: ruleset.map_err(io::Error::other)?, handled, listed: Vec::new() })
    }

    /// Allows `access` beneath `place`. For a file, the landlock crate leaves out the rights that only a
    /// folder can have.
    fn allow(&mut self, place: impl AsFd, access: BitFlags<AccessFs>) -> io::Result<()> {
        (&mut self.ruleset).add_rule(PathBeneath::new(place, access)).map(drop).map_err(io::Error::other)
    }

    /// Allows reading all that is in `folder` and is not hidden. Landlock has no rule that takes away, so each
    /// folder on the way to something hidden is listed, and its other entries are allowed one by one.
    fn allow_reading(&mut self, folder: &Path, layout: &Layout) -> io::Result<()> {
        let access = layout.access(folder);
        if access.is_writable() {
            // A writable folder's own rule allows reading all of it, since a command has to read the files
            // that it makes.
            return Ok(());
        }
        let holds_hidden =
            (layout.0.iter()).any(|(path, layer)| layer.access == Access::Hidden && path.starts_with(folder));
        if *access == Access::Hidden {
            let shown = layout.0.iter().filter(|(_, layer)| layer.access != Access::Hidden);
            for (path, _) in shown.filter(|(path, _)| path.starts_with(folder)) {
                self.allow_reading(path, layout)?;
            }
        } else if holds_hidden {
            self.listed.push((folder.to_owned(), Stamp::of(folder)));
            let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            // A folder that may be entered but not listed, as `/home` often is, still leads to the layers.
            let on_the_way = layout.0.keys().flat_map(|path| path.ancestors());
            let known = on_the_way.filter(|path| path.parent() == Some(folder));
            let entries: std::collections::BTreeSet<_> = entries.chain(known.map(Path::to_owned)).collect();
            for entry in entries {
                self.allow_reading(&entry, layout)?;
            }
        } else if let Ok(place) = mounts::open(&c_string(folder)?) {
            self.allow(place, AccessFs::ReadFile.into())?;
        }
        Ok(())
    }

    fn finish(mut self, layout: &Layout, is_offline: bool, overlay: Option<&Overlay>) -> io::Result<Rules> {
        let open = |path: &str| rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok();
        for device in DEVICES.into_iter().filter_map(open) {
            self.allow(device, self.handled & AccessFs::from_file(NEWEST))?;
        }
        for place in reachable_sockets(is_offline).filter_map(open) {
            self.allow(place, AccessFs::ResolveUnix.into())?;
        }
        // A device that root made in the workspace would be a way to the whole disk.
        let writable = self.handled & !(AccessFs::MakeChar | AccessFs::MakeBlock);
        for (path, layer) in &layout.0 {
            let access = match layer.access {
                Access::Writable => writable,
                // A command still reaches the sockets that it has made itself.
                Access::Temporary => writable & !AccessFs::ResolveUnix,
                Access::Shared => AccessFs::ResolveUnix.into(),
                _ => continue,
            };
            let cannot_open = |cause: io::Error| {
                io::Error::new(cause.kind(), format!("cannot open {}: {cause}", path.display()))
            };
            match overlay.filter(|overlay| overlay.folder == *path) {
                Some(overlay) => self.allow(&overlay.opened, access)?,
                None => self.allow(mounts::open(&c_string(path)?).map_err(cannot_open)?, access)?,
            }
        }
        let ruleset =
            Option::from(self.ruleset).ok_or_else(|| io::Error::other("Landlock is not available"))?;
        Ok(Rules { ruleset, is_offline, listed: self.listed })
    }
}
