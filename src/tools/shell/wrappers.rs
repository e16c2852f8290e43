//! Finds the command that a wrapper runs.

use super::arg::{Arg, Options, listed};
use crate::sys::program::wrappers::{self, Wrapper};

/// A wrapper, its own options, and the command that it runs.
pub(super) fn unwrap<'a>(program: &str, args: &'a [Arg]) -> Option<(&'static Wrapper, Options, &'a [Arg])> {
    wrappers::of(program).find_map(|wrapper| {
        let mut options = Options::default();
        let mut rest = options.leading(args, wrapper.valued);
        for names in wrapper.subcommands {
            let (_, after) = rest.split_first().filter(|(word, _)| listed(names, &word.text))?;
            rest = options.leading(after, wrapper.valued);
        }
        // A lone `-` is an option of `env` and `su`.
        let dashes = usize::from(rest.first().is_some_and(|word| word.text == "-"));
        for _ in 0..dashes + wrapper.skipped {
            rest = options.leading(rest.get(1..).unwrap_or_default(), wrapper.valued);
        }
        Some((wrapper, options, rest))
    })
}
