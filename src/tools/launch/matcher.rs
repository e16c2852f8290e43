//! Notices pieces of text in a stream, wherever its reads happen to split them.

use memchr::memmem;

pub(in crate::tools) struct StreamMatcher {
    /// Each text to look for, with whether it has been seen.
    wanted: Vec<(String, bool)>,
    /// The end of the earlier input, in which a match may have begun.
    window: Vec<u8>,
}

impl StreamMatcher {
    pub(in crate::tools) fn new(wanted: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { wanted: wanted.into_iter().map(|text| (text.into(), false)).collect(), window: Vec::new() }
    }

    pub(in crate::tools) fn scan(&mut self, bytes: &[u8]) {
        let Some(longest) = self.wanted.iter().map(|(text, _)| text.len()).max() else { return };
        let old = self.window.len();
        self.window.extend_from_slice(bytes);
        for (text, is_seen) in self.wanted.iter_mut().filter(|(_, is_seen)| !is_seen) {
            // A match that lies wholly in the earlier input has already been found.
            let start = (old + 1).saturating_sub(text.len().max(1));
            *is_seen = memmem::find(&self.window[start..], text.as_bytes()).is_some();
        }
        self.window.drain(..self.window.len().saturating_sub(longest));
    }

    pub(super) fn seen(&self) -> impl Iterator<Item = &str> {
        self.wanted.iter().filter(|(_, is_seen)| *is_seen).map(|(text, _)| text.as_str())
    }

    /// The pieces that have been seen since this was last called.
    pub(in crate::tools) fn take_seen(&mut self) -> Vec<String> {
        let take = |(text, is_seen): &mut (String, bool)| std::mem::take(is_seen).then(|| text.clone());
        self.wanted.iter_mut().filter_map(take).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_is_seen_once_however_the_stream_is_split() {
        for step in 1..12 {
            let mut matcher = StreamMatcher::new(["ready", "on port 80", "absent"]);
            let mut seen = Vec::new();
            for chunk in b"it is ready on port 80, at last".chunks(step) {
                matcher.scan(chunk);
                seen.extend(matcher.take_seen());
            }
            assert_eq!(seen, ["ready", "on port 80"], "in steps of {step}");
        }
    }
}
