//! Decodes a tool's parameters straight from the text of its arguments.
//!
//! The scanner is written by hand so that a tool costs no `Deserialize` derive, and so that a direct call
//! of a tool with simple parameters allocates nothing. It only finds the keys of the usual call: serde_json
//! reads each value but a short integer, and reads the whole of any unusual call.

use std::any::TypeId;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::de::value::I64Deserializer;
use serde::de::{self, DeserializeOwned, Visitor};
use serde_json::value::RawValue;

use super::{Failure, Input, Param, Role, signature};
use crate::engine::tool::{Context, Error};

/// Why a value was not read.
#[derive(Debug)]
pub enum DecodeError {
    /// The value must be checked against the schema first.
    Unchecked,
    /// The schema accepted the value, and the type did not. The fields are the path inside the value and the
    /// reason.
    Refused(Box<(String, String)>),
}

/// Puts the value at the start of some text in its place, and says how many bytes that took.
type Read<T> = fn(&mut Option<T>, &str, bool) -> Result<usize, DecodeError>;

/// The place for one parameter's value, with the means to get one.
///
/// No method here has a bound on `T`, so an unfit type is reported once, where the slot is made.
#[derive(Debug)]
pub struct Slot<T> {
    pub(super) role: Role,
    pub(super) value: Option<T>,
    pub(super) read: Read<T>,
    /// Gives the value when the arguments hold none.
    pub(super) absent: fn(&Context) -> Option<Result<T, Failure>>,
}

/// A [`Slot`] of any type.
pub trait Fill {
    /// Reads the value at the start of `text`, and says how many bytes that took.
    fn fill(&mut self, text: &str, checked: bool) -> Result<usize, DecodeError>;
}

impl<T> Fill for Slot<T> {
    #[inline]
    fn fill(&mut self, text: &str, checked: bool) -> Result<usize, DecodeError> {
        (self.read)(&mut self.value, text, checked)
    }
}

impl<T> Slot<T> {
    /// The role alone. A constant cannot drop the rest of a slot.
    pub const fn role(self) -> Role {
        let role = self.role;
        std::mem::forget(self);
        role
    }

    /// The value that the model sent, or else the injected or empty one.
    #[inline]
    pub fn take(self, input: &Input<'_>) -> Result<T, Failure> {
        match self.value {
            Some(value) => Ok(value),
            None => (self.absent)(input.ctx)
                .unwrap_or_else(|| Err(if input.checked { malformed() } else { Failure::Unchecked })),
        }
    }

    /// The value that the model sent, or else the default.
    #[inline]
    pub fn or(self, default: fn() -> T) -> T {
        self.value.unwrap_or_else(default)
    }
}

#[cold]
fn malformed() -> Failure {
    Failure::Refused(Error::internal("the arguments passed the tool's schema, but do not fit its parameters"))
}

#[cold]
fn refused(key: &str, error: DecodeError) -> Failure {
    let DecodeError::Refused(refusal) = error else { return malformed() };
    let (inner, reason) = *refusal;
    let dot = if key.is_empty() || inner.is_empty() || inner.starts_with('[') { "" } else { "." };
    let message = match format!("{key}{dot}{inner}").as_str() {
        "" => format!("invalid arguments: {reason}"),
        path => format!("invalid arguments:\n- `{path}`: {reason}"),
    };
    Failure::Refused(Error::invalid_arguments(message))
}

/// Fills each of `slots` from the key that the matching one of `params` names.
#[inline]
pub fn decode(input: &Input<'_>, params: &[Param], slots: &mut [&mut dyn Fill]) -> Result<(), Failure> {
    match plain_entries(input, params, slots) {
        Some(()) => Ok(()),
        None if input.checked => any_entries(input.text, params, slots),
        None => Err(Failure::Unchecked),
    }
}

/// Reads the usual call: each key is a parameter's name with no escape, and each value fits.
#[inline]
fn plain_entries(input: &Input<'_>, params: &[Param], slots: &mut [&mut dyn Fill]) -> Option<()> {
    let Input { text, checked, .. } = *input;
    if params.iter().any(|param| param.flatten) {
        return None;
    }
    let mut at = after(text, 0, b'{')?;
    let mut is_open = text.as_bytes().get(at) != Some(&b'}');
    while is_open {
        let entry = text.as_bytes().get(at..)?.strip_prefix(b"\"")?;
        let (param, slot) = params.iter().zip(&mut *slots).find(|(param, _)| is_key(param.name, entry))?;
        if !checked && !param.limits.is_empty() {
            return None;
        }
        at = after(text, at + param.name.len() + 2, b':')?;
        at += slot.fill(text.get(at..)?, checked).ok()?;
        (at, is_open) = after(text, at, b',').map_or((at, false), |next| (next, true));
    }
    (after(text, at, b'}')? == text.len()).then_some(())
}

/// Reads any call that the schema has accepted.
#[inline(never)]
fn any_entries(text: &str, params: &[Param], slots: &mut [&mut dyn Fill]) -> Result<(), Failure> {
    let flattened = params.iter().position(|param| param.flatten);
    // The entries that no named parameter took.
    let mut rest = IndexMap::new();
    let entries: IndexMap<String, &RawValue> = serde_json::from_str(text).map_err(|_| malformed())?;
    for (key, value) in &entries {
        let named =
            |param: &Param| param.name == key && !param.flatten && matches!(param.role, Role::Argument(_));
        if let Some(index) = params.iter().position(named) {
            slots[index].fill(value.get(), true).map_err(|cause| refused(key, cause))?;
        } else {
            rest.insert(key, value);
        }
    }
    let Some(index) = flattened else { return Ok(()) };
    let rest = serde_json::to_string(&rest).map_err(|_| malformed())?;
    slots[index].fill(&rest, true).map(drop).map_err(|cause| match signature::collision(params) {
        Some(collision) => {
            Failure::Refused(Error::new(format!("{collision}: {}", signature::COLLISION_HELP)))
        }
        None => refused("", cause),
    })
}

/// The position past `mark` and the blanks around it, if `mark` comes next.
#[inline]
fn after(text: &str, at: usize, mark: u8) -> Option<usize> {
    let bytes = text.as_bytes();
    let skip_blanks = |mut at: usize| {
        while matches!(bytes.get(at), Some(b' ' | b'\n' | b'\t' | b'\r')) {
            at += 1;
        }
        at
    };
    if bytes.get(at) == Some(&mark) {
        return Some(skip_blanks(at + 1));
    }
    let at = skip_blanks(at);
    (bytes.get(at) == Some(&mark)).then(|| skip_blanks(at + 1))
}

/// Whether `text` starts with `name` and a closing quote. The macro refuses a name that JSON would escape.
#[inline]
fn is_key(name: &str, text: &[u8]) -> bool {
    // Keys are so short that calling `memcmp`, as `starts_with` does, takes longer than comparing them.
    text.get(name.len()) == Some(&b'"') && name.bytes().zip(text).all(|(ours, theirs)| ours == *theirs)
}

/// The [`Read`] of a type that a model can send. A repeated key is left to the check against the schema.
pub(super) fn read<T: DeserializeOwned + 'static>(
    place: &mut Option<T>,
    text: &str,
    checked: bool,
) -> Result<usize, DecodeError> {
    if place.is_some() && !checked {
        return Err(DecodeError::Unchecked);
    }
    let (value, length) = value(text, checked)?;
    *place = Some(value);
    Ok(length)
}

/// The `T` at the start of `text`, and its length.
#[inline]
fn value<T: DeserializeOwned + 'static>(text: &str, checked: bool) -> Result<(T, usize), DecodeError> {
    if !checked && !enforces_its_schema(TypeId::of::<T>()) {
        return Err(DecodeError::Unchecked);
    }
    if is_integer(TypeId::of::<T>())
        && let Some((number, length)) = short_integer(text)
        && let Ok(value) = T::deserialize(I64Deserializer::<de::value::Error>::new(number))
    {
        return Ok((value, length));
    }
    any_value(text, checked)
}

/// This function is not inlined, so that an integer does not pay for its stack frame.
#[inline(never)]
fn any_value<T: DeserializeOwned>(text: &str, checked: bool) -> Result<(T, usize), DecodeError> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    match values.next() {
        Some(Ok(value)) => Ok((value, values.byte_offset())),
        _ if checked => Err(locate_error::<T>(text)),
        _ => Err(DecodeError::Unchecked),
    }
}

/// The integer at the start of `text` and its length, if it is too short to overflow and ends its
/// entry. Setting serde_json up takes longer than reading one.
#[inline]
fn short_integer(text: &str) -> Option<(i64, usize)> {
    let bytes = text.as_bytes();
    let start = usize::from(bytes.first() == Some(&b'-'));
    let mut end = start;
    let mut number = 0_i64;
    while let Some(digit @ b'0'..=b'9') = bytes.get(end) {
        number = number.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
        end += 1;
    }
    // JSON allows no leading zero, and serde_json reads `-0` as a float.
    let plain = (1..=18).contains(&(end - start)) && (end == 1 || bytes[start] != b'0');
    (plain && matches!(bytes.get(end), Some(b',' | b'}')))
        .then(|| (if start == 0 { number } else { -number }, end))
}

/// Whether the type is an integer of at most 64 bits. The call folds to a constant.
#[inline(always)]
fn is_integer(id: TypeId) -> bool {
    macro_rules! any_of {
        ($($integer:ty),*) => { $(id == TypeId::of::<$integer>())||* };
    }
    any_of!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize)
}

/// Reads the value again, slowly, to learn where it went wrong.
#[cold]
fn locate_error<T: DeserializeOwned>(text: &str) -> DecodeError {
    // The text is valid JSON. Yet serde_json reads a 128-bit integer only up to its last plain digit, and
    // takes what follows for a mistake of syntax.
    const IN_FULL: &str = "expected an integer with all its digits, and no fraction or exponent";
    let Err(error) = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text))
    else {
        return DecodeError::Refused(Box::new((String::new(), IN_FULL.to_owned())));
    };
    let path = if error.path().iter().len() == 0 { String::new() } else { error.path().to_string() };
    // The position counts from the value's start, so it would only mislead.
    let reason = error.inner().to_string();
    let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
    let reason = if error.inner().is_syntax() && reason.starts_with("expected") { IN_FULL } else { reason };
    DecodeError::Refused(Box::new((path, reason.to_owned())))
}

/// Whether serde takes nothing for this type that its schema refuses. The call folds to a constant.
#[inline(always)]
fn enforces_its_schema(id: TypeId) -> bool {
    macro_rules! any_of {
        ($($plain:ty),*) => {$(
            id == TypeId::of::<$plain>() || id == TypeId::of::<Option<$plain>>() || id == TypeId::of::<Vec<$plain>>()
        )||*};
    }
    any_of!(String, PathBuf, bool, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize)
}

/// The value of a `T` that is left out, which only an `Option` has.
pub(super) fn absent<T: DeserializeOwned>() -> Option<T> {
    struct Nothing;

    impl<'de> de::Deserializer<'de> for Nothing {
        type Error = de::value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom("left out"))
        }

        fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
            visitor.visit_none()
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
            unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
        }
    }

    T::deserialize(Nothing).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, ..crate::seeded() })]

        #[test]
        fn an_integer_is_read_as_serde_json_reads_it(
            text in r"-?([019]{0,3}|[0-9]{17,21})(\.0|e1|x| )?[,}]?",
        ) {
            prop_assert_eq!(value::<i64>(&text, false).ok(), any_value(&text, false).ok());
            prop_assert_eq!(value::<u64>(&text, false).ok(), any_value(&text, false).ok());
            prop_assert_eq!(value::<i8>(&text, false).ok(), any_value(&text, false).ok());
        }
    }
}
