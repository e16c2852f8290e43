//! What compiled tools find wrong with their own settings, for `check`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::{Catalog, Entry, Offered};
use crate::engine::args::StrictSchema;
use crate::engine::config::step;
use crate::engine::tool::{Origin, SessionState, Vars};
use crate::{Code, Context, Diagnostic, Finding, Severity};

impl Catalog {
    /// Runs each tool's own `lint`, and reports the settings and the paths of `result` that do not fit.
    /// A `lint` sees the folders that a session
    /// would have by default, and no variable but `HOME`, so no secret.
    pub(in crate::engine) fn findings(
        &self,
        data_dir: Option<PathBuf>,
        home: Option<&str>,
    ) -> Vec<Diagnostic> {
        let root = std::env::current_dir().unwrap_or_default();
        let session = Arc::new(SessionState { root, data_dir, ..Default::default() });
        let mut vars = Vars::default();
        if let Some(home) = home {
            vars.set("HOME".to_owned(), home.to_owned());
        }
        let vars = Arc::new(vars);
        let yaml = &self.config.tools_yaml;
        let mut found = self.absent_result_paths();
        found.extend(self.doubtful_result_paths());
        for (name, entry) in &self.entries {
            if let Some(Finding { message, help, .. }) = entry.tool.stale_guard() {
                let message = format!("`{name}`: {message}");
                found.push(Diagnostic::error(
                    Code::ToolLint,
                    entry.tool.origin.clone(),
                    message,
                    help.as_str(),
                ));
            }
            if entry.tool.lint.is_some() || entry.tool.settings.is_some() {
                let ctx = Context::new(Offered::bind(entry, self, None, &session, &vars).binding, "");
                let pointer = format!("/tools/{}", step(name));
                let origin = yaml.find(&format!("{pointer}/settings")).or_else(|| yaml.find(&pointer));
                let origin = origin.unwrap_or_else(|| entry.tool.origin.clone());
                found.extend(unfit_settings(entry, &ctx, &origin));
                self.lint(entry, &ctx, &origin, &mut found);
            }
        }
        found
    }

    fn lint(&self, entry: &Entry, ctx: &Context, origin: &Origin, found: &mut Vec<Diagnostic>) {
        let Some(lint) = &entry.tool.lint else { return };
        let panicked = |_| vec![Finding::error("its `lint` function panicked", "correct that function")];
        let findings = catch_unwind(AssertUnwindSafe(|| lint(ctx))).unwrap_or_else(panicked);
        // A warning about a tool that is turned off could not be silenced otherwise.
        let matters = |finding: &Finding| entry.policy.enabled || finding.severity == Severity::Error;
        for Finding { severity, message, help, unless_known } in findings.into_iter().filter(matters) {
            let hint = match unless_known {
                Some(name) if self.can_disable(&name) => continue,
                Some(name) => self.hint_to_disable(&name),
                None => String::new(),
            };
            let message = format!("`{}`: {message}{hint}", entry.tool.name);
            found.push(Diagnostic {
                severity,
                ..Diagnostic::error(Code::ToolLint, origin.clone(), message, help)
            });
        }
    }
}

/// Reports settings that the tool's type refuses, unless loading has done so or a variable may be the cause.
fn unfit_settings(entry: &Entry, ctx: &Context, origin: &Origin) -> Option<Diagnostic> {
    let reader = entry.tool.settings.as_ref().filter(|_| entry.policy.enabled)?;
    let error = (reader.fits)(ctx.binding().settings.as_deref()).err()?;
    let fits_schema =
        |written: &Value| StrictSchema::new(&(reader.schema)()).first_problem(written).is_none();
    let report = match entry.settings.as_deref() {
        None => Diagnostic::warning,
        Some(written) if fits_schema(written) && !written.to_string().contains("${") => Diagnostic::error,
        Some(_) => return None,
    };
    let message = format!("`{}` is never offered, since {error}", entry.tool.name);
    let help = "correct its `settings:`, or give it `enabled: false`";
    Some(report(Code::InvalidSettings, origin.clone(), message, help))
}
