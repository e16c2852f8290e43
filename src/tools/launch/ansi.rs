//! Takes the escape sequences out of a program's output. Every other byte is kept, UTF-8 or not.

use crate::sys::process::Wiring;

const ESCAPE: u8 = 0x1B;
const BELL: u8 = 0x07;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Text,
    /// After the escape byte, and any intermediate bytes.
    Escape { is_qualified: bool },
    /// Inside a sequence such as a colour or a move of the cursor.
    Control,
    /// Inside a sequence that carries text, such as a window's title or a link's address.
    String,
}

/// Converts one stream, in which a sequence may be split between reads.
#[derive(Default)]
pub(in crate::tools) struct AnsiStripper {
    state: State,
    /// A terminal ends each line with a carriage return as well.
    is_terminal: bool,
    holds_return: bool,
    text: Vec<u8>,
}

impl AnsiStripper {
    pub(in crate::tools) fn new(wiring: Wiring) -> Self {
        Self { is_terminal: wiring == Wiring::Terminal, ..Self::default() }
    }

    pub(in crate::tools) fn convert<'a>(&'a mut self, bytes: &'a [u8]) -> &'a [u8] {
        if self.state == State::Text && !self.is_terminal && memchr::memchr(ESCAPE, bytes).is_none() {
            return bytes;
        }
        self.text.clear();
        for &byte in bytes {
            self.state = match (self.state, byte) {
                (_, ESCAPE) => State::Escape { is_qualified: false },
                (State::Escape { is_qualified: false }, b'[') => State::Control,
                (State::Escape { is_qualified: false }, b']' | b'P' | b'X' | b'^' | b'_') => State::String,
                (State::Escape { .. }, 0x20..=0x2F) => State::Escape { is_qualified: true },
                (State::Escape { .. }, 0x30..=0x7E)
                | (State::Control, 0x40..=0x7E)
                | (State::String, BELL) => State::Text,
                (State::Control, 0x20..=0x3F) => State::Control,
                // A line's end closes a broken sequence, which must not swallow the rest of the output.
                (State::String, _) if byte != b'\n' => State::String,
                _ => {
                    self.keep(byte);
                    State::Text
                }
            };
        }
        &self.text
    }

    fn keep(&mut self, byte: u8) {
        let is_return = self.is_terminal && byte == b'\r';
        if std::mem::replace(&mut self.holds_return, is_return) && byte != b'\n' && !is_return {
            self.text.push(b'\r');
        }
        self.text.extend((!is_return).then_some(byte));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_go_and_all_else_stays_however_the_stream_is_split() {
        let cases: [(Wiring, &[u8], &[u8]); 6] = [
            (Wiring::Pipes, b"\x1b[1;31mred\x1b[0m \x1b(B\x1b[?25l\x1b7caf\xe9\r\n", b"red caf\xe9\r\n"),
            (Wiring::Pipes, b"\x1b]0;title\x07a\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\", b"alink"),
            (Wiring::Pipes, b"\x1b]never closed\nnext", b"\nnext"),
            (Wiring::Pipes, "\x1b[\n漢\x1b字".as_bytes(), "\n漢字".as_bytes()),
            (Wiring::Terminal, b"a\r\nb\r\r\n", b"a\nb\n"),
            (Wiring::Terminal, b"1%\r\x1b[K2%", b"1%\r2%"),
        ];
        for (wiring, raw, expected) in cases {
            for step in 1..=raw.len() {
                let mut stripper = AnsiStripper::new(wiring);
                let text: Vec<_> =
                    raw.chunks(step).flat_map(|chunk| stripper.convert(chunk).to_vec()).collect();
                assert_eq!(text.escape_ascii().to_string(), expected.escape_ascii().to_string());
            }
        }
    }
}
