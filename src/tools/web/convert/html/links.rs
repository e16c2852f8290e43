//! Makes URLs absolute, within a budget: a long `<base>` would otherwise be copied into every link.

use reqwest::Url;

/// A page may give this many bytes of URLs for each of its own bytes.
const MAX_GROWTH: usize = 8;

pub(super) struct Links {
    base: Url,
    budget: usize,
}

impl Links {
    pub(super) fn new(page: &Url, base: Option<&str>, page_length: usize) -> Self {
        let base = base.and_then(|base| page.join(base).ok()).filter(|base| !base.cannot_be_a_base());
        let budget = page_length.saturating_mul(MAX_GROWTH).saturating_add(64 << 10);
        Self { base: base.unwrap_or_else(|| page.clone()), budget }
    }

    /// Returns the absolute URL, escaped for a Markdown link, or `None` if the reference leads nowhere.
    pub(super) fn resolve(&mut self, reference: &str) -> Option<String> {
        if reference.trim_start().get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:")) {
            return Some("data:…".to_owned());
        }
        self.budget = self.budget.saturating_sub(self.base.as_str().len() + reference.len());
        if self.is_exhausted() {
            return None;
        }
        let url = self.base.join(reference).ok()?;
        if matches!(url.scheme(), "javascript" | "vbscript" | "about" | "data") {
            return None;
        }
        let url = String::from(url);
        let needs_escapes = url.contains(['(', ')', ' ']);
        Some(if needs_escapes {
            url.replace('(', "%28").replace(')', "%29").replace(' ', "%20")
        } else {
            url
        })
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.budget == 0
    }
}
