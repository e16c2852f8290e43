//! Key presses, as the events of a US keyboard.

use std::str::FromStr;

use serde_json::{Value, json};

use super::error::BrowserError;
use crate::sys::text::show::excerpt;

const ALT: u8 = 1;
const CONTROL: u8 = 2;
const META: u8 = 4;
const SHIFT: u8 = 8;

/// The keys that have a name, with their virtual key codes.
const NAMED: [(&str, u32); 14] = [
    ("Backspace", 8),
    ("Tab", 9),
    ("Enter", 13),
    ("Escape", 27),
    ("PageUp", 33),
    ("PageDown", 34),
    ("End", 35),
    ("Home", 36),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
    ("Insert", 45),
    ("Delete", 46),
];

#[derive(Default)]
pub(super) struct Key {
    name: String,
    code: String,
    number: u32,
    /// The text that the key types.
    text: String,
    modifiers: u8,
}

impl Key {
    pub(super) fn of(character: char) -> Self {
        let upper = character.to_ascii_uppercase();
        let (code, number) = match upper {
            'A'..='Z' => (format!("Key{upper}"), upper.into()),
            '0'..='9' => (format!("Digit{upper}"), upper.into()),
            ' ' => ("Space".into(), upper.into()),
            _ => (String::new(), 0),
        };
        Self { name: character.into(), code, number, text: character.into(), modifiers: 0 }
    }

    fn named(name: &str) -> Option<Self> {
        let lower = name.to_ascii_lowercase();
        let (name, number) = match &*lower {
            _ if name.chars().count() == 1 => return name.chars().next().map(Self::of),
            "space" => return Some(Self::of(' ')),
            "return" => return Self::named("Enter"),
            "esc" => return Self::named("Escape"),
            "up" | "down" | "left" | "right" => return Self::named(&format!("Arrow{lower}")),
            _ => (NAMED.iter().map(|&(name, number)| (name.to_owned(), number)))
                .chain((1..=12).map(|index| (format!("F{index}"), 111 + index)))
                .find(|(known, _)| known.eq_ignore_ascii_case(name))?,
        };
        let text = if name == "Enter" { "\r" } else { "" }.to_owned();
        Some(Self { code: name.clone(), name, number, text, modifiers: 0 })
    }

    /// The parameters of `Input.dispatchKeyEvent`: down, then up.
    pub(super) fn events(&self) -> [Value; 2] {
        let text = if self.modifiers & !SHIFT == 0 { &*self.text } else { "" };
        [(if text.is_empty() { "rawKeyDown" } else { "keyDown" }, text), ("keyUp", "")].map(|(kind, text)| {
            json!({
                "type": kind,
                "key": self.name,
                "code": self.code,
                "windowsVirtualKeyCode": self.number,
                "text": text,
                "modifiers": self.modifiers,
            })
        })
    }
}

impl FromStr for Key {
    type Err = BrowserError;

    fn from_str(chord: &str) -> Result<Self, BrowserError> {
        let mut modifiers = 0;
        let mut rest = chord;
        while let Some((held, after)) = rest.split_once('+') {
            modifiers |= match &*held.to_ascii_lowercase() {
                "alt" | "option" => ALT,
                "control" | "ctrl" => CONTROL,
                "meta" | "cmd" | "command" => META,
                "shift" => SHIFT,
                _ => break,
            };
            rest = after;
        }
        let name = if modifiers == SHIFT { rest.to_ascii_uppercase() } else { rest.to_owned() };
        Self::named(&name).map(|key| Self { modifiers, ..key }).ok_or_else(|| {
            BrowserError::Unable(format!(
                "there is no key {:?}; give one character, Space, F1 to F12 or one of {}, after any of Control+, \
                 Shift+, Alt+ and Meta+",
                excerpt(chord),
                NAMED.map(|(name, _)| name).join(", ")
            ))
        })
    }
}
