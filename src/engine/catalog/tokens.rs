//! What a definition costs in a request.

use crate::engine::tool::Definition;
use crate::sys::text::tokens::estimate;

impl Definition {
    /// About how many tokens the definition takes as compact JSON in OpenAI's format.
    /// `docs/check.md` states the error.
    pub fn estimated_tokens(&self) -> usize {
        let (shown, _) =
            crate::engine::wire::Format::OpenAi.definitions(Default::default(), std::slice::from_ref(self));
        shown.iter().map(|tool| estimate(&tool.to_string())).sum()
    }
}
