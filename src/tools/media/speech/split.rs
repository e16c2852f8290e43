//! Divides a text where a speaker would pause.

/// Places to divide, best first.
const BREAKS: [&[&str]; 4] = [
    &["\n\n"],
    &[". ", "! ", "? ", ".\n", "!\n", "?\n", "。", "！", "？", "।"],
    &["\n", "; ", ", ", "，", "、"],
    &[" "],
];

/// Splits `text` into pieces of at most `most` characters. Only the white space between them is lost.
pub(super) fn pieces(text: &str, most: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut rest = text.trim();
    while let Some((limit, _)) = rest.char_indices().nth(most.max(1)) {
        let (piece, after) = rest.split_at(end_of_piece(&rest[..limit]));
        pieces.push(piece.trim_end());
        rest = after.trim_start();
    }
    pieces.extend(Some(rest).filter(|rest| !rest.is_empty()));
    pieces
}

/// The best break in the second half of `window`, since an early one would make for many short pieces.
fn end_of_piece(window: &str) -> usize {
    let last = |marks: &[&str]| marks.iter().filter_map(|mark| Some(window.rfind(mark)? + mark.len())).max();
    let mut ends = BREAKS.into_iter().filter_map(last);
    ends.clone().find(|end| *end > window.len() / 2).or_else(|| ends.next_back()).unwrap_or(window.len())
}
