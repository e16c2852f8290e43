//! Traces what is shown of a tool's results back to the lines that say so.

use super::Entry;
use super::explain::Tracer;
use super::shaping::result::{Omission, Stage, stages};
use crate::sys::text::show::{excerpt, list};

impl Tracer<'_> {
    pub(super) fn result(&mut self, entry: &Entry) {
        let config = &self.catalog.config;
        let at = |pointer: &str| Some(config.tools_yaml.key(pointer));
        for Stage { pick, fields, omit } in stages(config, entry) {
            if let Some(pick) = pick.filter(|pick| !pick.value.is_empty()) {
                self.add(at(&pick.pointer), format!("its result is the part at `{}`", excerpt(pick.value)));
            }
            if let Some(fields) = fields {
                self.add(at(&fields.pointer), format!("its result keeps only {}", list(fields.value)));
            }
            for omitted in omit {
                let Omission { path, paths, .. } = omitted.value;
                let others: Vec<_> = paths.into_iter().flatten().filter(|other| other != path).collect();
                let also =
                    if others.is_empty() { String::new() } else { format!(", and so {}", list(others)) };
                self.add(at(&omitted.pointer), format!("its result omits `{}`{also}", excerpt(path)));
            }
        }
    }
}
