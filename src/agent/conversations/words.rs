//! Splits text into the words that are searched, the same way for a message and for a query.
//!
//! SQLite's tokenizers take a whole Chinese sentence for one word, or find nothing under three characters.
//! Here each character of a script without spaces is a word, so any run of them is found as a phrase.
//! The index depends on these rules: to change them is to change the file's format.

use std::ops::Range;

use unicode_normalization::char::{compose, decompose_compatible, is_combining_mark};

/// How many bytes of a word count. Longer words are mostly encoded data.
const MAX_LEN: usize = 128;

/// Calls `found` with each word, in lower case and without accents, and with where it is in `text`.
/// The only ASCII in a word is letters and digits, so FTS5 has no syntax to see in it.
pub(super) fn each(text: &str, found: impl FnMut(&str, Range<usize>)) {
    let mut splitter = Splitter { found, word: String::new(), span: 0..0, stands_alone: false };
    for (at, c) in text.char_indices() {
        let span = at..at + c.len_utf8();
        match c {
            _ if c.is_ascii_alphanumeric() => splitter.add(c.to_ascii_lowercase(), span),
            // These two signs become words, to tell C++ and C# from C.
            '+' if splitter.ends_in_letter() && text[at..].starts_with("++") => {
                splitter.add_alone('⧺', at..at + 2)
            }
            '#' if splitter.ends_in_letter() && !text[span.end..].starts_with(char::is_alphanumeric) => {
                splitter.add_alone('♯', span)
            }
            _ if c.is_ascii() => splitter.end(),
            _ if is_ignored(c) => splitter.add_folded(c, span),
            _ if c.is_alphanumeric() || is_combining_mark(c) => {
                decompose_compatible(c, |part| splitter.add_folded(part, span.clone()))
            }
            _ if is_picture(c) => splitter.add_alone(c, span),
            _ => splitter.end(),
        }
    }
    splitter.end();
}

struct Splitter<F> {
    found: F,
    word: String,
    span: Range<usize>,
    /// Whether `word` is one character that takes no others after it.
    stands_alone: bool,
}

impl<F: FnMut(&str, Range<usize>)> Splitter<F> {
    fn ends_in_letter(&self) -> bool {
        self.word.ends_with(|c: char| c.is_ascii_alphabetic())
    }

    fn add_folded(&mut self, c: char, span: Range<usize>) {
        // A Korean syllable, or kana with a voicing mark, arrives in parts.
        let last = self.word.chars().next().filter(|_| self.stands_alone);
        if is_ignored(c) {
            self.span.end = span.end;
        } else if let Some(whole) = last.and_then(|last| compose(last, c)) {
            self.word = whole.into();
            self.span.end = span.end;
        } else if is_unspaced(c) {
            self.add_alone(c, span);
        } else if c.is_alphanumeric() || is_combining_mark(c) {
            for lower in c.to_lowercase() {
                for letter in plain(lower).unwrap_or(lower.encode_utf8(&mut [0; 4])).chars() {
                    self.add(letter, span.clone());
                }
            }
        } else {
            self.end();
        }
    }

    fn add(&mut self, c: char, span: Range<usize>) {
        if self.stands_alone {
            self.end();
        }
        if self.word.is_empty() {
            self.span.start = span.start;
        }
        if self.word.len() < MAX_LEN {
            self.word.push(c);
        }
        self.span.end = span.end;
    }

    fn add_alone(&mut self, c: char, span: Range<usize>) {
        self.end();
        self.add(c, span);
        self.stands_alone = true;
    }

    fn end(&mut self) {
        if !self.word.is_empty() {
            (self.found)(&self.word, self.span.clone());
        }
        self.word.clear();
        self.stands_alone = false;
    }
}

/// Whether `c` is Chinese, Japanese, Thai, Lao, Burmese or Khmer, which have no spaces, or Korean, which
/// joins particles to its words.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1100}'..='\u{11ff}' | '\u{1780}'..='\u{17ff}'
        | '\u{3005}'..='\u{9fff}' | '\u{ac00}'..='\u{d7ff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// Whether `c` is an accent, a Hebrew or Arabic vowel mark, a soft hyphen, a joiner, a variation selector or
/// a skin tone.
fn is_ignored(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5bd}' | '\u{5c1}' | '\u{5c2}' | '\u{64b}'..='\u{65f}'
        | '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}' | '\u{e0100}'..='\u{e01ef}')
}

/// Whether `c` is an emoji or a similar symbol.
fn is_picture(c: char) -> bool {
    matches!(c, '\u{2300}'..='\u{23ff}' | '\u{2600}'..='\u{27bf}' | '\u{2b00}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}')
}

/// How people type a letter that their keyboard lacks, for the letters that Unicode does not take apart.
fn plain(letter: char) -> Option<&'static str> {
    Some(match letter {
        'ß' => "ss",
        'æ' => "ae",
        'œ' => "oe",
        'ø' => "o",
        'ł' => "l",
        'đ' => "d",
        'ı' => "i",
        'ς' => "σ",
        _ => return None,
    })
}
