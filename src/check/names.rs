//! Finds names that lead nowhere, though loading has to take them: a script's, and a misspelt toolset's.

use std::collections::BTreeMap;
use std::path::Path;

use crate::engine::ext::inspect::Inspection;
use crate::sys::json::pointer::step;
use crate::sys::text::name::misspelt;
use crate::sys::text::show::excerpt;
use crate::{Code, Diagnostic};

/// Reports each script that is not there. What the system installs is left out, since a check may run on another
/// machine than the tools do.
pub(super) fn missing_scripts(rack: &Inspection<'_>, diagnostics: &mut Vec<Diagnostic>) {
    const INSTALLED: [&str; 8] = ["/Applications", "/bin", "/dev", "/nix", "/opt", "/sbin", "/snap", "/usr"];
    let is_installed = |path: &Path| {
        INSTALLED.iter().any(|system| path.starts_with(system))
            && !rack.folders().any(|own| path.starts_with(own))
    };
    for (pointer, programs) in rack.programs() {
        for path in programs.needed.iter().filter(|path| !is_installed(path) && !path.exists()) {
            let shown = path.to_string_lossy();
            let message = format!("this runs `{shown}`, and there is no such file");
            let help = if path.is_absolute() {
                "correct the path, or add the file".to_owned()
            } else if rack.folders().any(|folder| folder.join(path).exists()) {
                format!(
                    "a path starts from the folder that toolrack runs in: write `${{config.dir}}/{shown}`"
                )
            } else {
                "correct the path, which starts from the folder that toolrack runs in, or add the file"
                    .to_owned()
            };
            let origin = rack.tools_yaml().key(&pointer);
            diagnostics.push(Diagnostic::warning(Code::InvalidValue, origin, message, help));
        }
    }
}

/// Reports each tool whose `toolset` makes a new toolset that is one slip away from a better founded one.
pub(super) fn misspelt_homes(rack: &Inspection<'_>, diagnostics: &mut Vec<Diagnostic>) {
    let is_defined = |name: &str| rack.toolsets_yaml().find(&format!("/toolsets/{}", step(name))).is_some();
    let mut homes = BTreeMap::<_, Vec<_>>::new();
    for tool in rack.tools() {
        let written = rack.tools_yaml().find(&format!("/tools/{}/toolset", step(tool.name)));
        homes.entry(tool.toolset).or_default().extend(written);
    }
    let mut by_stem = BTreeMap::new();
    for toolset in rack.toolsets() {
        let weight = (is_defined(toolset.name), toolset.members.len());
        by_stem.entry(stem(toolset.name)).or_insert((toolset.name, weight));
    }
    for (own, &(name, weight)) in &by_stem {
        let Some(origin) = homes.get(name).and_then(|written| written.first()) else { continue };
        let others = by_stem.iter().filter(|(other, (_, heavier))| *other != own && *heavier >= weight);
        if !is_defined(name)
            && let Some(near) = misspelt(own, others.map(|(other, _)| other.as_str()))
        {
            let message = format!("this makes a new toolset `{}`", excerpt(name));
            let help =
                format!("did you mean `{}`? If not, list the new one in toolsets.yaml", by_stem[near].0);
            diagnostics.push(Diagnostic::warning(Code::UnknownToolset, origin.clone(), message, help));
        }
    }
}

/// Returns a name without what tells the members of a series apart, as in `team1` and `team_b`.
fn stem(name: &str) -> String {
    let lettered = name.rsplit_once(['_', '-', '.']).filter(|(_, last)| last.len() == 1);
    let unnumbered = lettered.map_or(name, |(start, _)| start).replace(|c: char| c.is_ascii_digit(), "");
    unnumbered.trim_end_matches(['_', '-', '.']).to_owned()
}
