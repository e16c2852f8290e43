//! Proves, in one pass and with no allocation, that most right arguments are right.
//!
//! It may turn away text that is valid, which then takes the slow path. It must never pass text
//! that the slow path would refuse or change.

use serde_json::Value;

use super::MAX_DEPTH;
use super::shape::{Id, Plain, Shapes, Types};

/// Digits that an `f64` holds exactly, so that comparing with a bound is exact too.
const EXACT_DIGITS: usize = 15;

#[inline]
pub(super) fn passes(shapes: &Shapes, text: &str) -> bool {
    let mut screen = Screen { shapes, text, at: 0 };
    screen.peek() == Some(b'{') && screen.value(shapes.root, 0).is_some() && screen.peek().is_none()
}

/// Each method reads one thing, and gives `None` for anything that it is not sure of.
struct Screen<'a> {
    shapes: &'a Shapes,
    text: &'a str,
    at: usize,
}

fn sure(condition: bool) -> Option<()> {
    condition.then_some(())
}

fn within(value: f64, (min, max): (f64, f64)) -> Option<()> {
    sure(min <= value && value <= max)
}

impl<'a> Screen<'a> {
    #[inline]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// The next byte that is not blank.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\n' | b'\t' | b'\r') = self.byte() {
            self.at += 1;
        }
        self.byte()
    }

    #[inline]
    fn eat(&mut self, mark: u8) -> bool {
        let found = self.peek() == Some(mark);
        self.at += usize::from(found);
        found
    }

    /// The only variant of `id` that could take a value, which must say all that its schema does.
    #[inline]
    fn only(&self, id: Id, could: impl Fn(&Plain) -> bool) -> Option<&'a Plain> {
        let mut fitting = self.shapes.plain(id).filter(|plain| could(plain));
        fitting.next().filter(|plain| plain.complete && fitting.next().is_none())
    }

    fn unlisted(&self, id: Id, types: Types) -> Option<&'a Plain> {
        self.only(id, |plain| plain.types.has(types)).filter(|plain| plain.values.is_none())
    }

    fn value(&mut self, id: Id, depth: usize) -> Option<()> {
        match self.peek()? {
            b'"' => self.text_value(id),
            b'{' if depth < MAX_DEPTH => self.object(self.unlisted(id, Types::OBJECT)?, depth + 1),
            b'[' if depth < MAX_DEPTH => self.array(self.unlisted(id, Types::ARRAY)?, depth + 1),
            b't' => self.word("true", id, &Value::Bool(true)),
            b'f' => self.word("false", id, &Value::Bool(false)),
            b'n' => self.word("null", id, &Value::Null),
            _ => self.number(id),
        }
    }

    fn word(&mut self, word: &str, id: Id, value: &Value) -> Option<()> {
        sure(self.text[self.at..].starts_with(word))?;
        self.at += word.len();
        self.only(id, |plain| plain.admits(value)).map(drop)
    }

    fn text_value(&mut self, id: Id) -> Option<()> {
        let (text, escaped) = self.string()?;
        let listed = |values: &Vec<Value>| escaped || values.iter().any(|value| value == text);
        let plain = self
            .only(id, |plain| plain.types.has(Types::STRING) && plain.values.as_ref().is_none_or(listed))?;
        let unbounded = plain.length == (0.0, f64::INFINITY);
        sure(!escaped || unbounded && plain.values.is_none())?;
        if unbounded { Some(()) } else { within(text.chars().count() as f64, plain.length) }
    }

    /// What is between the quotes, and whether it holds an escape.
    #[inline]
    fn string(&mut self) -> Option<(&'a str, bool)> {
        sure(self.eat(b'"'))?;
        let (start, mut escaped) = (self.at, false);
        loop {
            self.at +=
                self.text.as_bytes()[self.at..].iter().position(|&b| b == b'"' || b == b'\\' || b < b' ')?
                    + 1;
            match self.text.as_bytes()[self.at - 1] {
                b'"' => return Some((&self.text[start..self.at - 1], escaped)),
                b'\\' => self.escape()?,
                _ => return None,
            }
            escaped = true;
        }
    }

    fn escape(&mut self) -> Option<()> {
        let kind = self.byte()?;
        self.at += 1;
        if kind != b'u' {
            return sure(b"\"\\/bfnrt".contains(&kind));
        }
        let digits = self
            .text
            .get(self.at..self.at + 4)
            .filter(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()))?;
        self.at += 4;
        // Half of a pair is no character, and pairs are rare enough for the slow path.
        char::from_u32(u32::from_str_radix(digits, 16).ok()?).map(drop)
    }

    /// Skips digits, and gives their count and, if there are few, their value.
    #[inline]
    fn digits(&mut self) -> (usize, i64) {
        let (start, mut value) = (self.at, 0_i64);
        while let Some(digit @ b'0'..=b'9') = self.byte() {
            value = value.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
            self.at += 1;
        }
        (self.at - start, value)
    }

    #[inline]
    fn number(&mut self, id: Id) -> Option<()> {
        let start = self.at;
        let negative = self.byte() == Some(b'-');
        self.at += usize::from(negative);
        let leading_zero = self.byte() == Some(b'0');
        let (count, whole) = self.digits();
        sure((1..=EXACT_DIGITS).contains(&count) && (count == 1 || !leading_zero))?;

        let plain = self.unlisted(id, Types::NUMBER)?;
        if self.byte() == Some(b'.') {
            self.at += 1;
            sure(self.digits().0 > 0 && plain.types.has(Types::FRACTION))?;
            return within(self.text[start..self.at].parse().ok()?, plain.number);
        }
        // serde reads `-0` as a float.
        sure(!(negative && leading_zero))?;
        within(if negative { -whole } else { whole } as f64, plain.number)
    }

    fn array(&mut self, plain: &Plain, depth: usize) -> Option<()> {
        self.at += 1;
        let mut count = 0;
        while !self.eat(b']') {
            sure(count == 0 || self.eat(b','))?;
            self.value(plain.item(count), depth)?;
            count += 1;
        }
        within(count as f64, plain.count)
    }

    /// Only listed keys pass, since a bit for each is all that finds a repeated one.
    #[inline]
    fn object(&mut self, plain: &Plain, depth: usize) -> Option<()> {
        sure(plain.properties.len() <= 64)?;
        self.at += 1;
        let mut seen = 0_u64;
        while !self.eat(b'}') {
            sure(seen == 0 || self.eat(b','))?;
            let (key, escaped) = self.string()?;
            let index = plain.properties.iter().position(|property| property.name == key)?;
            let property = &plain.properties[index];
            sure(!escaped && seen & (1 << index) == 0 && self.eat(b':'))?;
            seen |= 1 << index;
            sure(!property.has_default || self.peek() != Some(b'n'))?;
            self.value(property.shape, depth)?;
        }
        sure(
            plain
                .properties
                .iter()
                .enumerate()
                .all(|(index, property)| !property.required || seen & (1 << index) != 0),
        )
    }
}
