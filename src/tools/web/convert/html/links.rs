//! Makes URLs absolute, within a budget: a long `<base>` would otherwise be copied into every link.

use reqwest::Url;

/// Bytes of URLs for each byte of the page.
const MAX_GROWTH: usize = 8;

pub(super) struct Links {
    base: Url,
    room: usize,
}

impl Links {
    pub(super) fn new(page: &Url, base: Option<&str>, page_length: usize) -> Self {
        let base = base.and_then(|base| page.join(base).ok()).filter(|base| !base.cannot_be_a_base());
        let room = page_length.saturating_mul(MAX_GROWTH).saturating_add(64 << 10);
        Self { base: base.unwrap_or_else(|| page.clone()), room }
    }

    /// The URL as it can stand between parentheses, if it leads anywhere.
    pub(super) fn resolve(&mut self, reference: &str) -> Option<String> {
        if reference.trim_start().get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:")) {
            return Some("data:…".to_owned());
        }
        self.room = self.room.saturating_sub(self.base.as_str().len() + reference.len());
        if self.is_spent() {
            return None;
        }
        let url = self.base.join(reference).ok()?;
        if matches!(url.scheme(), "javascript" | "vbscript" | "about" | "data") {
            return None;
        }
        let url = String::from(url);
        Some(if url.contains(['(', ')', ' ']) {
            url.replace('(', "%28").replace(')', "%29").replace(' ', "%20")
        } else {
            url
        })
    }

    pub(super) fn is_spent(&self) -> bool {
        self.room == 0
    }
}
