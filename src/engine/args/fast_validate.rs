//! Proves, in one pass and with no allocation, that most right arguments are right.
//!
//! The scanner is written by hand because every call of a session passes through it, and serde_json would
//! allocate for escaped strings. The scanner may turn away valid text, which then takes the slow path. It
//! must never pass text that the schema refuses, or that the slow path would change.

use serde_json::Value;

use super::MAX_DEPTH;
use crate::engine::schema::{ChoiceId, Coverage, Types, Variant, VariantTable};
use crate::sys::json::number::EXACT_DIGITS;

#[inline]
pub(super) fn passes(table: &VariantTable, text: &str) -> bool {
    let mut scanner = Scanner { table, text, at: 0 };
    scanner.peek() == Some(b'{')
        && scanner.value(VariantTable::START, 0).is_some()
        && scanner.peek().is_none()
}

/// Each method reads one thing, and gives `None` for anything that it is not sure of.
struct Scanner<'a> {
    table: &'a VariantTable,
    text: &'a str,
    at: usize,
}

fn ensure(condition: bool) -> Option<()> {
    condition.then_some(())
}

fn within(value: f64, (min, max): (f64, f64)) -> Option<()> {
    ensure(min <= value && value <= max)
}

impl<'a> Scanner<'a> {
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

    /// The only variant of `id` that could take a value, provided that the variant's fields hold all of its
    /// schema.
    #[inline]
    fn only(&self, id: ChoiceId, could: impl Fn(&Variant) -> bool) -> Option<&'a Variant> {
        let mut fitting = self.table.variants(id).filter(|variant| could(variant));
        fitting.next().filter(|variant| variant.coverage == Coverage::Fields && fitting.next().is_none())
    }

    fn unlisted(&self, id: ChoiceId, types: Types) -> Option<&'a Variant> {
        self.only(id, |variant| variant.types.has(types)).filter(|variant| variant.values.is_none())
    }

    fn value(&mut self, id: ChoiceId, depth: usize) -> Option<()> {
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

    fn word(&mut self, word: &str, id: ChoiceId, value: &Value) -> Option<()> {
        ensure(self.text[self.at..].starts_with(word))?;
        self.at += word.len();
        self.only(id, |variant| variant.admits(value)).map(drop)
    }

    fn text_value(&mut self, id: ChoiceId) -> Option<()> {
        let (text, escaped) = self.string()?;
        let variant = self
            .only(id, |variant| variant.types.has(Types::STRING) && (escaped || variant.admits_text(text)))?;
        let unbounded = variant.length == (0.0, f64::INFINITY);
        ensure(!escaped || unbounded && variant.values.is_none())?;
        if unbounded { Some(()) } else { within(text.chars().count() as f64, variant.length) }
    }

    /// Reads a string, and gives the text between its quotes and whether that text holds an escape.
    #[inline]
    fn string(&mut self) -> Option<(&'a str, bool)> {
        ensure(self.eat(b'"'))?;
        let start = self.at;
        let mut escaped = false;
        loop {
            let rest = &self.text.as_bytes()[self.at..];
            self.at += rest.iter().position(|&b| b == b'"' || b == b'\\' || b < b' ')? + 1;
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
            return ensure(b"\"\\/bfnrt".contains(&kind));
        }
        let digits = self.text.get(self.at..self.at + 4)?;
        ensure(digits.bytes().all(|b| b.is_ascii_hexdigit()))?;
        self.at += 4;
        // Half of a surrogate pair is no character, and pairs are rare enough for the slow path.
        char::from_u32(u32::from_str_radix(digits, 16).ok()?).map(drop)
    }

    /// Skips digits, and gives their count and, if there are few, their value.
    #[inline]
    fn digits(&mut self) -> (usize, i64) {
        let start = self.at;
        let mut value = 0_i64;
        while let Some(digit @ b'0'..=b'9') = self.byte() {
            value = value.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
            self.at += 1;
        }
        (self.at - start, value)
    }

    #[inline]
    fn number(&mut self, id: ChoiceId) -> Option<()> {
        let start = self.at;
        let negative = self.byte() == Some(b'-');
        self.at += usize::from(negative);
        let leading_zero = self.byte() == Some(b'0');
        let (count, whole) = self.digits();
        ensure((1..=EXACT_DIGITS).contains(&count) && (count == 1 || !leading_zero))?;

        let variant = self.unlisted(id, Types::NUMBER)?;
        if self.byte() == Some(b'.') {
            self.at += 1;
            let decimals = self.digits().0;
            ensure(decimals > 0 && variant.types.has(Types::FRACTION))?;
            let float: f64 = self.text[start..self.at].parse().ok()?;
            // Rounding can carry a longer number onto a bound, but never past one.
            ensure(
                count + decimals <= EXACT_DIGITS || float != variant.number.0 && float != variant.number.1,
            )?;
            return within(float, variant.number);
        }
        // serde reads `-0` as a float.
        ensure(!(negative && leading_zero))?;
        within(if negative { -whole } else { whole } as f64, variant.number)
    }

    fn array(&mut self, variant: &Variant, depth: usize) -> Option<()> {
        self.at += 1;
        let mut count = 0;
        while !self.eat(b']') {
            ensure(count == 0 || self.eat(b','))?;
            self.value(variant.item(count), depth)?;
            count += 1;
        }
        within(count as f64, variant.count)
    }

    /// Only listed keys pass, since a repeated key is found by keeping one bit for each listed key.
    #[inline]
    fn object(&mut self, variant: &Variant, depth: usize) -> Option<()> {
        ensure(variant.properties.len() <= 64)?;
        self.at += 1;
        let mut seen = 0_u64;
        while !self.eat(b'}') {
            ensure(seen == 0 || self.eat(b','))?;
            let (key, escaped) = self.string()?;
            let index = variant.properties.iter().position(|property| property.name == key)?;
            let property = &variant.properties[index];
            ensure(!escaped && seen & (1 << index) == 0 && self.eat(b':'))?;
            seen |= 1 << index;
            self.value(property.choice, depth)?;
        }
        let mut properties = variant.properties.iter().enumerate();
        ensure(properties.all(|(index, property)| !property.required || seen & (1 << index) != 0))
    }
}
