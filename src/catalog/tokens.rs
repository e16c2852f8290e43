//! Estimates what a definition costs in a request, with no tokenizer.

use crate::tool::Definition;

impl Definition {
    /// About how many tokens the definition takes as JSON. `docs/performance.md` states the error.
    pub fn estimated_tokens(&self) -> usize {
        let (shown, _) =
            crate::wire::Format::OpenAi.definitions(Default::default(), std::slice::from_ref(self));
        shown.iter().map(|tool| tool.to_string().len().div_ceil(4)).sum()
    }
}
