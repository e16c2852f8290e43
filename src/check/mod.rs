//! Validates a rack's tools and configuration, without starting anything or needing any secret.

mod keywords;
mod lints;
mod render;
mod report;
mod secrets;

pub use self::report::{Report, ReportFormat};
use crate::catalog::BuildError;
use crate::rack::{RackBuilder, Recipe};

/// A check of a rack, as `toolrack check` makes it. [`RackBuilder::check`] starts one.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), toolrack::BuildError> {
/// let report = toolrack::Rack::builder().tools(toolrack::Builtins).check().run().await?;
/// assert!(report.is_clean(), "{report}");
/// # Ok(()) }
/// ```
#[must_use = "a check does nothing until it is run"]
pub struct Check {
    recipe: Recipe,
}

impl RackBuilder {
    /// Starts a check of these tools and this configuration. It needs no state and no variable.
    pub fn check(self) -> Check {
        Check { recipe: self.recipe }
    }
}

impl Check {
    /// Finds every problem.
    ///
    /// # Errors
    /// If the tools that were given in code cannot be in one rack. What is wrong in a file is in
    /// the report.
    pub async fn run(self) -> Result<Report, BuildError> {
        let (catalog, mut diagnostics) = self.recipe.read()?;
        lints::all(&catalog, &mut diagnostics);
        secrets::find(&catalog.config, &mut diagnostics);
        Ok(Report::new(diagnostics, catalog.config.texts))
    }
}

impl std::fmt::Debug for Check {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Check").finish_non_exhaustive()
    }
}
