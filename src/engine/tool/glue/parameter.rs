//! Tells a tool's parameters apart by type: the model's, or injected.

use std::any::{TypeId, type_name};
use std::borrow::Borrow;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::fields::{self, DecodeError};
use super::probe::probe;
use super::{Failure, Role, SettingsType, Slot, signature};
use crate::engine::tool::{Context, Settings, State};

/// A type that a tool can take by value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's parameter",
    label = "a model cannot send this, and toolrack cannot inject it",
    note = "for an argument, derive `serde::Deserialize` and `schemars::JsonSchema`, or put `#[toolrack::data]` on the type",
    note = "for a value that your application supplies, take `toolrack::State<{Self}>`"
)]
pub trait Parameter: Sized + Send + 'static {
    /// An empty slot for a value of the type.
    const SLOT: Slot<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + Send + 'static> Parameter for T {
    const SLOT: Slot<T> = Slot {
        role: Role::Argument(|generator| {
            (generator.subschema_for::<T>(), fields::absent::<T>().is_some(), probe::<T>)
        }),
        value: None,
        read: fields::read::<T>,
        absent: |_| fields::absent().map(Ok),
    };
}

const fn injected<T>(role: Role, absent: fn(&Context) -> Option<Result<T, Failure>>) -> Slot<T> {
    Slot { role, value: None, read: |_, _, _| Err(DecodeError::Unchecked), absent }
}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> Parameter for State<T> {
    const SLOT: Slot<Self> = injected(Role::State { id: TypeId::of::<T>(), name: type_name::<T> }, |ctx| {
        Some(ctx.state().map_err(Failure::Refused))
    });
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + Send + Sync + 'static> Parameter for Settings<T> {
    const SLOT: Slot<Self> = injected(
        Role::Settings(SettingsType {
            schema: signature::schema_to_read::<T>,
            fits: |settings| crate::engine::tool::context::read_settings::<T>(settings).map(drop),
        }),
        |ctx| Some(ctx.settings().map_err(Failure::Refused)),
    );
}

/// A type that a tool can take by reference.
#[diagnostic::on_unimplemented(
    message = "`&{Self}` cannot be a tool's parameter",
    label = "a model cannot send this, and toolrack cannot inject it",
    note = "for an argument, derive `serde::Deserialize` and `schemars::JsonSchema`, or put `#[toolrack::data]` on the type",
    note = "for a value that your application supplies, take `toolrack::State<{Self}>`"
)]
pub trait Lend {
    /// What holds the value during the call.
    type Owner;

    /// An empty slot for the owner.
    const SLOT: Slot<Self::Owner>;

    /// Makes the reference that the tool gets.
    const LEND: for<'a> fn(&'a Self::Owner, &'a Context) -> &'a Self;
}

macro_rules! lend {
    ($([$($generics:tt)*] $lent:ty => $owner:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Lend for $lent {
            type Owner = $owner;
            const SLOT: Slot<$owner> = <$owner as Parameter>::SLOT;
            const LEND: for<'a> fn(&'a $owner, &'a Context) -> &'a Self = |owner, _| owner.borrow();
        }
    )*};
}
lend! {
    [T: Parameter] T => T;
    [T: DeserializeOwned + JsonSchema + Send + 'static] [T] => Vec<T>;
    [] str => String;
    [] Path => PathBuf;
}

#[diagnostic::do_not_recommend]
impl Lend for Context {
    type Owner = ();
    const SLOT: Slot<()> = injected(Role::Context, |_| Some(Ok(())));
    const LEND: for<'a> fn(&'a (), &'a Context) -> &'a Self = |(), ctx| ctx;
}
