//! One reading of a configuration, to be looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde_json::Value;

use super::{Document, Inspector, Origin};
use crate::engine::args::StrictSchema;
use crate::engine::catalog::{Catalog, Entry, Offered};
use crate::engine::config::step;
use crate::engine::ext::source::Source;
use crate::engine::tool::{SessionState, Vars};
use crate::{Code, Context, Diagnostic, Finding, Severity};

/// A rack as far as its configuration allows one to be made.
pub(crate) struct Inspection<'a> {
    pub(super) inspector: &'a Inspector,
    pub(super) catalog: Catalog,
    /// What a tool's own `lint` sees of the machine: the folders that a session would have by default, and no
    /// variable but `HOME`, so no secret.
    lint_session: Arc<SessionState>,
    lint_vars: Arc<Vars>,
}

/// One toolset of an [`Inspection`].
pub(crate) struct InspectedToolset<'a> {
    pub(crate) name: &'a str,
    pub(crate) members: &'a BTreeSet<Arc<str>>,
    pub(crate) max_tokens: Option<usize>,
}

/// One tool of an [`Inspection`].
pub(crate) struct InspectedTool<'a> {
    pub(crate) name: &'a str,
    pub(crate) origin: &'a Origin,
    pub(crate) description: &'a str,
    pub(crate) is_enabled: bool,
    pub(crate) is_compiled: bool,
    /// Whether an entry of a section gives the tool, so that its definition is not the user's own.
    pub(crate) is_mounted: bool,
    /// The tool's entry in `tools.yaml`, if the tool is declared there.
    pub(crate) declaration: Option<&'a dyn Source>,
    pub(super) entry: &'a Arc<Entry>,
}

impl InspectedTool<'_> {
    pub(crate) fn input_schema(&self) -> &Value {
        self.entry.input_schema()
    }

    pub(crate) fn estimated_tokens(&self) -> usize {
        self.entry.definition().estimated_tokens()
    }
}

impl<'a> Inspection<'a> {
    pub(super) fn new(inspector: &'a Inspector, catalog: Catalog) -> Self {
        let root = std::env::current_dir().unwrap_or_default();
        let session = SessionState { root, data_dir: inspector.data_dir.clone(), ..Default::default() };
        let mut vars = Vars::default();
        if let Some(home) = inspector.vars.get("HOME") {
            vars.set("HOME".to_owned(), home.to_owned());
        }
        Self { inspector, catalog, lint_session: session.into(), lint_vars: vars.into() }
    }

    pub(crate) fn tools_yaml(&self) -> &Document {
        &self.catalog.config.tools_yaml
    }

    pub(crate) fn toolsets_yaml(&self) -> &Document {
        &self.catalog.config.toolsets_yaml
    }

    /// Returns the text of each file that was read, by its name in a message. The text of a `.env` is not kept.
    pub(crate) fn texts(&self) -> BTreeMap<Arc<str>, Option<String>> {
        self.catalog.config.texts.clone()
    }

    /// Whether every file could be read, and the tools are few enough to have been put in toolsets.
    pub(crate) fn is_whole(&self) -> bool {
        !self.catalog.config.is_partial && !self.catalog.toolsets.is_empty()
    }

    pub(crate) fn tool(&self, name: &str) -> Option<InspectedTool<'_>> {
        let entry = self.catalog.entries.get(name)?;
        let given = self.catalog.config.tools.tools.get(name).filter(|_| entry.is_declared);
        Some(InspectedTool {
            name: &entry.tool.name,
            origin: &entry.tool.origin,
            description: &entry.policy.description,
            is_enabled: entry.policy.enabled,
            is_compiled: entry.tool.is_compiled(),
            is_mounted: entry.mounted.is_some(),
            declaration: given.and_then(|given| given.declaration.source()),
            entry,
        })
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = InspectedTool<'_>> {
        self.catalog.entries.keys().filter_map(|name| self.tool(name))
    }

    /// Returns the `#[cfg]` that leaves the tool `name` out of this build. It is empty for a broken declaration.
    pub(crate) fn left_out(&self, name: &str) -> Option<&str> {
        self.catalog.left_out.get(name).map(|tool| &*tool.cfg)
    }

    pub(crate) fn toolsets(&self) -> impl Iterator<Item = InspectedToolset<'_>> {
        self.catalog.toolsets.iter().map(|(name, toolset)| InspectedToolset {
            name,
            members: &toolset.members,
            max_tokens: self.catalog.config.toolsets.toolsets.get(&**name).and_then(|given| given.max_tokens),
        })
    }

    /// Returns the entry `name` of a kind's top-level `section`.
    pub(crate) fn source(&self, section: &str, name: &str) -> Option<&dyn Source> {
        Some(&*self.catalog.config.tools.sections.get(section, name)?.source)
    }

    /// Lists the entries of the kinds' top-level sections, each with its pointer.
    pub(crate) fn section_entries(&self) -> impl Iterator<Item = (String, &dyn Source)> {
        self.catalog.config.tools.sections.iter().map(|entry| (entry.pointer(), &*entry.source))
    }

    /// Runs a tool's own `lint`, and reports its settings if they do not fit.
    pub(crate) fn own_findings(
        &self,
        InspectedTool { entry, .. }: &InspectedTool<'_>,
        diagnostics: &mut Vec<Diagnostic>,
    ) {
        let tool = &entry.tool;
        if tool.lint.is_none() && tool.settings.is_none() {
            return;
        }
        let ctx = Context::new(
            Offered::apart(entry, &self.catalog, &self.lint_session, &self.lint_vars).binding,
            "",
        );
        let pointer = format!("/tools/{}", step(&tool.name));
        let origin =
            [format!("{pointer}/settings"), pointer].iter().find_map(|at| self.tools_yaml().find(at));
        let origin = origin.unwrap_or_else(|| tool.origin.clone());

        let written = entry.settings.as_deref();
        let fits_schema = |written: &Value| {
            tool.settings
                .as_ref()
                .is_some_and(|it| StrictSchema::new(&(it.schema)()).first_problem(written).is_none())
        };
        if let Some(Err(error)) =
            tool.settings.as_ref().map(|settings| (settings.fits)(ctx.binding().settings.as_deref()))
            && entry.policy.enabled
            && written.is_none_or(|written| fits_schema(written) && !written.to_string().contains("${"))
        {
            let report = if written.is_some() { Diagnostic::error } else { Diagnostic::warning };
            let message = format!("`{}` is never offered, since {error}", tool.name);
            diagnostics.push(report(
                Code::InvalidSettings,
                origin.clone(),
                message,
                "correct its `settings:`, or give it `enabled: false`",
            ));
        }

        let findings =
            catch_unwind(AssertUnwindSafe(|| tool.lint.as_ref().map(|lint| lint(&ctx)).unwrap_or_default()));
        let findings = findings.unwrap_or_else(|_| {
            vec![Finding::error("its `lint` function panicked", "correct that function")]
        });
        // A warning about a tool that is turned off could not be silenced otherwise.
        let matters = |finding: &Finding| entry.policy.enabled || finding.severity == Severity::Error;
        for Finding { severity, message, help, unless_known } in findings.into_iter().filter(matters) {
            let hint = match unless_known {
                Some(name) if self.catalog.can_disable(&name) => continue,
                Some(name) => self.catalog.hint_to_disable(&name),
                None => String::new(),
            };
            let message = format!("`{}`: {message}{hint}", tool.name);
            diagnostics.push(Diagnostic {
                severity,
                code: Code::ToolLint,
                message,
                help,
                origin: origin.clone(),
            });
        }
    }
}
