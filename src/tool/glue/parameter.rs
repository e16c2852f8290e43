//! Tells a tool's parameters apart by type: the model's, or injected.

use std::any::{TypeId, type_name};
use std::borrow::Borrow;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::fields::{self, Misfit};
use super::{Failure, Role, SettingsType, signature};
use crate::tool::{Context, Settings, State};

/// A type that a tool can take by value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's parameter",
    label = "a model cannot send this, and toolrack cannot inject it",
    note = "for an argument, derive `serde::Deserialize` and `schemars::JsonSchema`, or put `#[toolrack::data]` on the type",
    note = "for a value that your application supplies, take `toolrack::State<{Self}>`"
)]
pub trait Parameter: Sized + Send + 'static {
    /// Where its value comes from.
    const ROLE: Role;

    /// Reads it from the start of `text`, and says how many bytes that took.
    fn read(_text: &str, _checked: bool) -> Result<(Self, usize), Misfit> {
        Err(Misfit::Unchecked)
    }

    /// Its value when the arguments hold none.
    fn absent(ctx: &Context) -> Option<Result<Self, Failure>>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + Send + 'static> Parameter for T {
    const ROLE: Role =
        Role::Argument(|generator| (generator.subschema_for::<T>(), fields::absent::<T>().is_some()));

    #[inline]
    fn read(text: &str, checked: bool) -> Result<(Self, usize), Misfit> {
        fields::value(text, checked)
    }

    fn absent(_: &Context) -> Option<Result<Self, Failure>> {
        fields::absent().map(Ok)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> Parameter for State<T> {
    const ROLE: Role = Role::State { id: TypeId::of::<T>(), name: type_name::<T> };

    fn absent(ctx: &Context) -> Option<Result<Self, Failure>> {
        Some(ctx.state().map_err(Failure::Refused))
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + Send + Sync + 'static> Parameter for Settings<T> {
    const ROLE: Role = Role::Settings(SettingsType {
        schema: signature::schema_to_read::<T>,
        fits: |ctx| ctx.settings::<T>().map(drop),
    });

    fn absent(ctx: &Context) -> Option<Result<Self, Failure>> {
        Some(ctx.settings().map_err(Failure::Refused))
    }
}

/// Stands for a `&Context`, which is lent rather than made.
#[derive(Debug)]
pub struct TheContext;

#[diagnostic::do_not_recommend]
impl Parameter for TheContext {
    const ROLE: Role = Role::Context;

    #[inline]
    fn absent(_: &Context) -> Option<Result<Self, Failure>> {
        Some(Ok(Self))
    }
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
    type Owner: Parameter;

    /// The reference that the tool gets.
    fn lend<'a>(owner: &'a Self::Owner, ctx: &'a Context) -> &'a Self;
}

macro_rules! lend {
    ($([$($generics:tt)*] $lent:ty => $owner:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Lend for $lent {
            type Owner = $owner;

            fn lend<'a>(owner: &'a $owner, _: &'a Context) -> &'a Self {
                owner.borrow()
            }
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
    type Owner = TheContext;

    fn lend<'a>(_: &'a TheContext, ctx: &'a Context) -> &'a Self {
        ctx
    }
}
