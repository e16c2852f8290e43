//! Calls a registry with no session: the arguments are checked, and nothing else is.

use std::sync::OnceLock;

use super::{Contract, MAX_ARGUMENT_BYTES, Prepared, UnknownArguments};
use crate::engine::tool::glue::{Failure, Input};
use crate::engine::tool::{Context, Error, ErrorKind, Output, Registry, Result, Tool};
use crate::sys::sync::BoxFuture;
use crate::sys::text::name::hint;
use crate::sys::text::show::excerpt;

/// The contracts of one registry's tools. Each contract is made when a call first needs it.
#[derive(Default)]
pub struct Contracts(OnceLock<Box<[OnceLock<Contract>]>>);

impl Contracts {
    /// Makes an empty set of contracts.
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// Decodes straight from the text where the types alone enforce the schema.
    #[inline]
    pub async fn call<R: Registry>(&self, name: &str, text: &str, ctx: &Context) -> Result<Output> {
        let Some(index) = R::index_of(name) else { return Err(unknown::<R>(name)) };
        if text.len() <= MAX_ARGUMENT_BYTES {
            match R::dispatch(index, Input { text, ctx, checked: false }).await {
                Ok(output) => return Ok(output),
                Err(Failure::Unchecked) => {}
                Err(failure) => return Err(failure.into_error()),
            }
        }
        // The checked call is boxed, so that its code and its state stay out of the usual call's future.
        self.call_checked::<R>(index, text, ctx).await
    }

    #[inline(never)]
    fn call_checked<'a, R: Registry>(
        &'a self,
        index: usize,
        text: &'a str,
        ctx: &'a Context,
    ) -> BoxFuture<'a, Result<Output>> {
        Box::pin(async move {
            let Prepared { text, .. } = self.contract::<R>(index).prepare(text, UnknownArguments::Refuse)?;
            R::dispatch(index, Input { text: &text, ctx, checked: true }).await.map_err(Failure::into_error)
        })
    }

    fn contract<R: Registry>(&self, index: usize) -> &Contract {
        let specs = R::GENERATED.specs;
        let all = self.0.get_or_init(|| specs.iter().map(|_| OnceLock::new()).collect());
        all[index].get_or_init(|| {
            let tool = Tool::of::<R>(index);
            Contract::new(tool.input_schema()).without(&tool.unsupported)
        })
    }
}

#[cold]
fn unknown<R: Registry>(name: &str) -> Error {
    let hint = hint(name, R::GENERATED.specs.iter().map(|spec| spec.name));
    Error::of(ErrorKind::UnknownTool, format!("there is no tool called `{}`{hint}", excerpt(name)))
}
