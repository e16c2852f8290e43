//! Makes tools from what a lock records of a program, so that a configuration can be checked without that program.

use std::sync::Arc;

use serde_json::Value;

use crate::engine::args::StrictSchema;
use crate::engine::catalog::Entry;
use crate::engine::config::ConfigFile;
use crate::engine::ext::inspect::lock::{CompiledTool, Embedded, LeftOut, Lock, Malformed, Program};
use crate::engine::schema::Author;
use crate::engine::tool::{EnvNeed, Origin, PackFile, SettingsReader, Unbuilt};
use crate::sys::text::show::excerpt;
use crate::{Definition, Error, Pack, Tool, Verdict};

impl Program {
    /// Makes packs like those of the program that was locked. `file` names the `lock` in messages, and `locate`
    /// finds keys in it.
    pub(in crate::engine) fn packs(
        &self,
        lock: &Lock,
        file: &str,
        locate: impl Fn(&[&str]) -> Origin,
    ) -> Result<Vec<Pack>, Malformed> {
        let Program { tools, left_out, embedded } = self;
        let mut own = Pack::empty();
        let mut builtins = Pack::empty();
        builtins.is_builtin = true;
        for (name, compiled) in tools {
            let keys = ["code", "tools", name];
            let malformed = |flaw| Malformed::at(keys, format!("the tool `{}` {flaw}", excerpt(name)));
            let pack = if compiled.builtin { &mut builtins } else { &mut own };
            pack.tools.push(compiled.stand_in(name, lock, locate(&keys)).map_err(malformed)?);
        }
        own.left_out.extend(left_out.iter().map(|(name, LeftOut { toolset, cfg })| Unbuilt {
            name: name.as_str().into(),
            toolset: toolset.as_str().into(),
            cfg: cfg.as_str().into(),
        }));
        let layers = embedded.iter().zip(1..).map(|(Embedded { tools, toolsets }, number): (_, u32)| {
            let embed = |which: ConfigFile, lines: &[String]| PackFile {
                name: format!("<pack {number} of {file}>/{}", which.name()).into(),
                bytes: lines.join("\n").into_bytes().into(),
            };
            let mut pack = Pack::empty();
            pack.tools_yaml = Some(embed(ConfigFile::Tools, tools));
            pack.toolsets_yaml = Some(embed(ConfigFile::Toolsets, toolsets));
            pack
        });
        Ok(layers.chain([builtins, own]).collect())
    }
}

impl CompiledTool {
    fn stand_in(&self, name: &str, lock: &Lock, origin: Origin) -> Result<Tool, String> {
        let locked = lock.tools.get(name).ok_or("is under `code` alone")?;
        let definition = Definition {
            name: name.into(),
            description: self.description.as_str().into(),
            input_schema: Arc::new(locked.input_schema.clone()),
            author: Author::Rust,
            is_repaired: true,
            output_schema: locked.output_schema.clone().map(Arc::new),
            read_only: false,
            hints: Arc::default(),
        };
        let tool = Tool::recorded(definition, self.settings.is_some(), origin);
        let mut tool = tool.toolset(&self.toolset).requires_bin(&self.requires.bin);
        let needs = self.requires.env.iter().map(|need| EnvNeed(need.iter().cloned().collect()));
        tool.unresolved.requires_env.extend(needs);
        tool.settings = self.settings.clone().filter(Value::is_object).map(settings_reader);
        tool.unresolved.options = self.options.clone();
        if locked.policy.assess {
            tool = tool.assess(|_: Value, _| Verdict::deny("a lock file cannot judge a call"));
        }
        Entry::new(tool.clone()).flaw().map_or(Ok(tool), Err)
    }
}

/// Judges settings by their type's schema, for want of the type.
fn settings_reader(schema: Value) -> SettingsReader {
    let exact = StrictSchema::new(&schema);
    SettingsReader {
        schema: Arc::new(move || schema.clone()),
        fits: Arc::new(move |settings| {
            let settings = settings.cloned().unwrap_or_else(|| serde_json::json!({}));
            exact.first_problem(&settings).map_or(Ok(()), |(pointer, problem)| {
                Err(Error::new(format!("its settings do not fit, at `{pointer}`: {problem}")))
            })
        }),
    }
}
