//! Finds a float that JSON cannot hold. serde_json writes one as `null`, and says nothing.

use serde::ser::{self, Serialize, Serializer};

/// Fails if `value`, whose JSON is `json`, holds a NaN or an infinity anywhere.
pub(in crate::engine) fn refuse_non_finite<T: Serialize + ?Sized>(
    value: &T,
    json: &str,
) -> crate::Result<()> {
    match json.contains("null").then(|| value.serialize(Probe)) {
        Some(Err(Stop(Some(number)))) => Err(crate::Error::new(format!(
            "the tool ran, but its result holds {number}, which is not a finite number"
        ))),
        _ => Ok(()),
    }
}

/// A serializer that writes nothing.
struct Probe;

/// Ends the search, with the float if that was the reason.
#[derive(Debug, thiserror::Error)]
#[error("the search for a float that is not finite ended")]
struct Stop(Option<f64>);

impl ser::Error for Stop {
    fn custom<T: std::fmt::Display>(_: T) -> Self {
        Self(None)
    }
}

type Step = Result<(), Stop>;

/// Methods that have nothing to look at.
macro_rules! pass {
    ($ok:ty = $value:expr; $($method:ident($($argument:ty),*))*) => {$(
        fn $method(self $(, _: $argument)*) -> Result<$ok, Stop> {
            Ok($value)
        }
    )*};
}

/// Methods that look at the one value which they wrap.
macro_rules! descend {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $(_: $argument,)* value: &T) -> Step {
            value.serialize(self)
        }
    )*};
}

impl Serializer for Probe {
    type Ok = ();
    type Error = Stop;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, number: f32) -> Step {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Step {
        if number.is_finite() { Ok(()) } else { Err(Stop(Some(number))) }
    }

    pass! { () = ();
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_none() serialize_unit() serialize_unit_struct(&'static str)
        serialize_unit_variant(&'static str, u32, &'static str)
    }

    pass! { Self = Self;
        serialize_seq(Option<usize>) serialize_tuple(usize) serialize_map(Option<usize>)
        serialize_tuple_struct(&'static str, usize) serialize_struct(&'static str, usize)
        serialize_tuple_variant(&'static str, u32, &'static str, usize)
        serialize_struct_variant(&'static str, u32, &'static str, usize)
    }

    descend! {
        serialize_some() serialize_newtype_struct(&'static str)
        serialize_newtype_variant(&'static str, u32, &'static str)
    }
}

macro_rules! compound {
    ($($kind:ident: $($method:ident($($key:ty)?))*;)*) => {$(
        impl ser::$kind for Probe {
            type Ok = ();
            type Error = Stop;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Step {
                value.serialize(Self)
            })*

            fn end(self) -> Step {
                Ok(())
            }
        }
    )*};
}
compound! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key() serialize_value();
    SerializeStruct: serialize_field(&'static str);
    SerializeStructVariant: serialize_field(&'static str);
}
