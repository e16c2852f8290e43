use proptest::prelude::*;
use tempfile::NamedTempFile;

use super::*;

fn file_of(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn location(file: &NamedTempFile) -> Location<'static> {
    Location::unjudged("file", file.path().to_owned())
}

fn page(file: &NamedTempFile, (line, column): (u64, u64), limit: u64, max_output: usize) -> String {
    let request = Request { start: Position { line, column }, limit, max_output, cancelled: &|| false };
    read(&location(file), &request, &Context::test()).unwrap_or_else(|error| error.to_string())
}

/// Follows the footers as a model would, and puts the text together from what they say.
fn rebuild(file: &NamedTempFile, limit: u64, max_output: usize) -> String {
    let mut text = String::new();
    let mut cursor = (1, 1);
    loop {
        let page = page(file, cursor, limit, max_output);
        assert!(page.len() <= max_output.max(250), "{} bytes: {page}", page.len());
        let Some((body, footer)) = page.rsplit_once('\n') else { return text };
        let value = |key| Some(footer.split_once(key)?.1.split([' ', ']']).next()?.parse::<u64>().unwrap());
        let line_end = if footer.contains("; CRLF") { "\r\n" } else { "\n" };
        let lines: Vec<&str> = body.split('\n').map(|line| line.split_once('|').unwrap().1).collect();
        text += &lines.join(line_end);
        match (value("offset="), value("column=")) {
            (Some(line), Some(column)) => cursor = (line, column),
            (Some(line), None) => {
                text += line_end;
                cursor = (line, 1);
            }
            _ if footer.contains("no final newline") => return text,
            _ => return text + line_end,
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, ..crate::seeded() })]

    #[test]
    fn paging_rebuilds_any_text_exactly(
        lines in prop::collection::vec("[a-c|\\[ \té€🎉\r]{0,4}|[aé€🎉]{0,300}", 0..14),
        line_end in "\n|\r\n",
        utf16: bool,
        limit in 1..12_u64,
        max_output in 0..700_usize,
    ) {
        let text = lines.join(&line_end);
        let file = match utf16 {
            true => file_of(Vec::from_iter(format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes))),
            false => file_of(&text),
        };
        prop_assert_eq!(rebuild(&file, limit, max_output), text);
    }
}

#[test]
fn the_footer_says_where_the_page_stands() {
    let file = file_of("one\ntwo\nthree\n");
    assert_eq!(page(&file, (1, 1), 9, 999), "1|one\n2|two\n3|three\n[3 lines]");
    assert_eq!(page(&file, (1, 1), 2, 999), "1|one\n2|two\n[lines 1-2 of 3; continue with offset=3]");
    assert_eq!(page(&file, (3, 1), 2, 999), "3|three\n[line 3 of 3]");
    assert_eq!(page(&file, (2, 2), 2, 999), "2|wo\n3|three\n[lines 2-3 of 3, from character 2]");
}

#[test]
fn a_blank_line_is_a_line() {
    assert_eq!(page(&file_of("\n"), (1, 1), 9, 999), "1|\n[1 line]");
}

#[test]
fn a_column_past_the_end_names_the_length_without_the_line_end() {
    assert_eq!(
        page(&file_of("héj\r\n"), (1, 4), 9, 999),
        "column 4 is past the end of line 1, which has 3 characters; use a smaller column"
    );
}

#[test]
fn the_largest_numbers_do_not_overflow() {
    let file = file_of("a\n");
    assert_eq!(page(&file, (1, 1), u64::MAX, usize::MAX), "1|a\n[1 line]");
    assert!(page(&file, (u64::MAX, u64::MAX), 1, 999).contains("past the end"));
}

#[test]
fn cancellation_stops_a_read_midway() {
    let polls = std::sync::atomic::AtomicU32::new(0);
    let cancelled = || polls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) > 1;
    let request = Request { start: Position::START, limit: 1, max_output: 999, cancelled: &cancelled };
    let result = read(&location(&file_of("line\n".repeat(100_000))), &request, &Context::test());
    assert!(matches!(result, Err(FileError::Cancelled)));
}
