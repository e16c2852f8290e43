//! Reads a reply's body, which is server-sent events or else plain JSON, from pieces of any size.

use super::ModelError;

/// The most that one event, or a body of plain JSON, may hold.
pub(super) const MAX_EVENT_MIB: usize = 32;

/// The most that a whole stream may hold.
pub(super) const MAX_STREAM_MIB: usize = 256;

const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Default)]
pub(super) struct EventSplitter {
    kind: BodyKind,
    /// The line that has not ended yet, or all of a plain body.
    held: Vec<u8>,
    /// The data of the event that has not ended yet, with a line feed after each line.
    data: String,
    /// Whether the last byte was a carriage return, whose line feed may follow.
    after_return: bool,
    total: usize,
}

/// What kind of body it is. The first byte decides, since servers get the content type wrong.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum BodyKind {
    #[default]
    Unknown,
    Events,
    Plain,
}

impl EventSplitter {
    /// Takes the next `bytes` of the body, and gives the data of the events that end in them.
    pub(super) fn push(&mut self, mut bytes: &[u8]) -> Result<Vec<String>, ModelError> {
        self.total = self.total.saturating_add(bytes.len());
        if self.kind == BodyKind::Unknown {
            let start = bytes.iter().position(|byte| !byte.is_ascii_whitespace() && !BOM.contains(byte));
            bytes = &bytes[start.unwrap_or(bytes.len())..];
            self.kind = match bytes.first() {
                None => BodyKind::Unknown,
                Some(b'{' | b'[') => BodyKind::Plain,
                Some(_) => BodyKind::Events,
            };
        }
        let mut events = Vec::new();
        while self.kind == BodyKind::Events && !bytes.is_empty() {
            if std::mem::take(&mut self.after_return) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
            }
            let Some(end) = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r')) else { break };
            self.hold(&bytes[..end])?;
            self.after_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            events.extend(self.end_line());
        }
        self.hold(bytes).map(|()| events)
    }

    /// Whether the data of an event, or a plain body, has begun and not ended.
    pub(super) fn is_inside_data(&self) -> bool {
        self.kind == BodyKind::Plain || !self.data.is_empty() || self.held.starts_with(b"data:")
    }

    /// Gives what is left at the body's end: plain JSON, or an event that lacks its blank line.
    pub(super) fn finish(mut self) -> Option<String> {
        match self.kind {
            BodyKind::Plain => Some(String::from_utf8_lossy(&self.held).into_owned()),
            _ => self.end_line().or_else(|| self.end_line()),
        }
    }

    fn hold(&mut self, bytes: &[u8]) -> Result<(), ModelError> {
        let event_size = self.held.len() + self.data.len() + bytes.len();
        if event_size > MAX_EVENT_MIB << 20 || self.total > MAX_STREAM_MIB << 20 {
            return Err(ModelError::TooLarge);
        }
        self.held.extend_from_slice(bytes);
        Ok(())
    }

    /// Reads the line that is held, and gives the event's data if the line ends one. An event's name is
    /// ignored, since each provider repeats it in the data.
    fn end_line(&mut self) -> Option<String> {
        if self.held.is_empty() {
            self.data.pop();
            return Some(std::mem::take(&mut self.data)).filter(|data| !data.trim().is_empty());
        }
        let line = String::from_utf8_lossy(&self.held);
        match line.split_once(':') {
            Some(("data", data)) => self.data.extend([data.strip_prefix(' ').unwrap_or(data), "\n"]),
            // Older versions of llama.cpp report a failure in this field.
            Some(("error", error)) => self.data.extend(["{\"error\":", error, "}\n"]),
            _ => {}
        }
        self.held.clear();
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Reads `body` in pieces of these `sizes`, over and over.
    fn read(mut body: &[u8], sizes: &[usize]) -> Vec<String> {
        let mut splitter = EventSplitter::default();
        let mut events = Vec::new();
        let mut sizes = sizes.iter().cycle();
        while !body.is_empty() {
            let piece = body.split_off(..body.len().min(*sizes.next().unwrap())).unwrap();
            events.extend(splitter.push(piece).unwrap());
        }
        events.into_iter().chain(splitter.finish()).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn events_come_out_as_they_went_in_however_they_are_written_and_split(
            events in prop::collection::vec(prop::collection::vec("[a-z{é語😀][ a-z:{}é語😀]{0,12}", 1..4), 0..6),
            ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            noise in prop::sample::select(vec![": ping", "event: delta", "id: 7", "retry: 10", ":"]),
            (start, space) in (prop::sample::select(vec!["", "\u{feff}", "\n\n"]), " ?"),
            sizes in prop::collection::vec(1_usize..9, 1..8),
        ) {
            let mut body = start.to_owned();
            for lines in &events {
                body += &format!("{noise}{ending}{ending}");
                body.extend(lines.iter().map(|line| format!("data:{space}{line}{ending}{noise}{ending}")));
                body += ending;
            }
            let expected: Vec<_> = events.iter().map(|lines| lines.join("\n")).collect();
            prop_assert_eq!(read(body.as_bytes(), &sizes), expected);
        }

        #[test]
        fn any_bytes_read_the_same_in_pieces_as_at_once(
            words in prop::collection::vec(
                prop::sample::select(vec![&b"data:"[..], b"error:", b"\n", b"\r", b" ", b"{", b"x", b"\xe8", b"\xef"]),
                0..40,
            ),
            sizes in prop::collection::vec(1_usize..5, 1..8),
        ) {
            prop_assert_eq!(read(&words.concat(), &sizes), read(&words.concat(), &[usize::MAX]));
        }
    }

    #[test]
    fn plain_json_and_a_last_event_with_no_blank_line_are_read() {
        assert_eq!(read(b"\n{\n\n\"data\": 1}", &[3]), ["{\n\n\"data\": 1}"]);
        assert_eq!(read(b"data: 1\n\ndata: 2", &[3]), ["1", "2"]);
    }

    #[test]
    fn an_endless_line_is_refused_at_the_limit() {
        let mut splitter = EventSplitter::default();
        let piece = vec![b'x'; 1 << 20];
        assert_eq!((1..100).find(|_| splitter.push(&piece).is_err()), Some(MAX_EVENT_MIB + 1));
    }
}
