//! Loads the entries of the kinds' own sections.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::mounts::Mounted;
use super::policy::Verifier;
use super::{Entry, Name, server_of};
use crate::engine::config::sources::{MAX_ENTRY_NAME, SectionEntry};
use crate::engine::config::{Code, Config, step};
use crate::engine::ext::source::{Loading, local_name};
use crate::sys::text::name::is_legal;
use crate::sys::text::show::excerpt;

impl<'a> Verifier<'a> {
    /// Starts the loading of the entry `name`, which is at `pointer`.
    pub(super) fn loading(&self, name: &'a str, pointer: &str) -> Loading<'a> {
        Loading {
            name,
            description: "",
            is_damaged: self.yaml.is_damaged(pointer),
            flaws: Vec::new(),
            origin: self.yaml.key(pointer),
            sections: &self.config.tools.sections,
            pool: self.pool,
        }
    }

    /// Checks every entry of a section, and adds the tools that it has without a connection.
    pub(super) fn add_sections(&mut self, entries: &mut BTreeMap<Name, Entry>) {
        let config = self.config;
        let mut names = BTreeSet::new();
        for given in config.tools.sections.iter() {
            let pointer = given.pointer();
            self.verify_entry_name(given, !names.insert(&given.name));
            let mut loading = self.loading(&given.name, &pointer);
            let owner: Name = given.name.as_str().into();
            for tool in given.source.tools(&mut loading) {
                let mut entry = Entry::new(tool.toolset(&given.name));
                entry.is_foreign = entry.tool.as_generated().is_some();
                entry.mounted = Some(Mounted {
                    server: Arc::clone(&owner),
                    is_placeholder: false,
                    obstacle: None,
                    awaits_only_start: false,
                    own_name: None,
                });
                if let Some(other) = entries.insert(Arc::clone(&entry.tool.name), entry) {
                    let message =
                        format!("`{}` is also the name of a tool at {}", other.tool.name, other.tool.origin);
                    let help = "give this entry another name";
                    self.error(Code::DuplicateTool, self.yaml.key(&pointer), message, help);
                }
            }
            self.place(&pointer, loading.flaws.into_iter().chain(given.policy.flaws()));
        }
        self.verify_tuned_names(config);
    }

    fn verify_entry_name(&mut self, entry: &SectionEntry, is_taken: bool) {
        let SectionEntry { name, section, .. } = entry;
        let help = if is_taken {
            "give it a name that no entry of another section has"
        } else if !is_legal(name)
            || format!("{name}_").contains("__")
            || name.len() > MAX_ENTRY_NAME
            || name == "all"
        {
            "use at most 40 ASCII letters, digits, `_` and `-`, with no `__` and no `_` at the end"
        } else {
            return;
        };
        let message = format!("`{}` cannot start the names of a {}'s tools", excerpt(name), section.noun);
        self.error(Code::InvalidName, self.yaml.key(&entry.pointer()), message, help);
    }

    /// Reports the entries of `tools` that tune a server's tool under a name that no tool can have.
    fn verify_tuned_names(&mut self, config: &Config) {
        for (name, given) in config.tools.tools.iter().filter(|(name, _)| !is_legal(name)) {
            let Some(server) = server_of(config, name).filter(|_| given.only_tunes()) else {
                continue;
            };
            let help = match name.contains('*') {
                true => "name one tool; the server's own entry takes these keys for all".to_owned(),
                false => format!("here it is called `{}`", local_name(server, &name[server.len() + 2..])),
            };
            let message = format!("no tool can be called `{}`", excerpt(name));
            self.error(Code::InvalidName, self.yaml.key(&format!("/tools/{}", step(name))), message, help);
        }
    }
}
