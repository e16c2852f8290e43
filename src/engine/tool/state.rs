//! Values that a tool is given by their type, and that a model never sees.

use std::any::{Any, TypeId, type_name};
use std::ops::Deref;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::{Error, Result};
use crate::sys::sync::BoxFuture;

/// The application's value of type `T`, given to the rack or the session with `state`.
///
/// If a tool takes one that was not given, opening a session that offers the tool fails.
#[derive(Debug, Default)]
pub struct State<T>(pub(in crate::engine) Arc<T>);

/// The tool's `settings:` from `tools.yaml`, read as a `T`.
#[derive(Debug, Default)]
pub struct Settings<T>(pub(in crate::engine) Arc<T>);

macro_rules! shared_value {
    ($($wrapper:ident),*) => {$(
        impl<T> $wrapper<T> {
            /// Wraps `value`, to call a tool from a unit test.
            pub fn new(value: T) -> Self {
                Self(Arc::new(value))
            }
        }

        impl<T> Clone for $wrapper<T> {
            fn clone(&self) -> Self {
                Self(Arc::clone(&self.0))
            }
        }

        impl<T> Deref for $wrapper<T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.0
            }
        }
    )*};
}
shared_value!(State, Settings);

type Shared = Arc<dyn Any + Send + Sync>;
type Maker = Box<dyn Fn() -> BoxFuture<'static, Result<Shared>> + Send + Sync>;

/// At most one value of each type. Clones share the values, those not yet made too.
#[derive(Clone, Default)]
pub(in crate::engine) struct States(Vec<(TypeId, Arc<Cell>)>);

struct Cell {
    value: OnceCell<Shared>,
    maker: Option<Maker>,
}

impl States {
    pub(in crate::engine) fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        let value = OnceCell::new_with(Some(Arc::new(value) as Shared));
        self.0.push((TypeId::of::<T>(), Arc::new(Cell { value, maker: None })));
    }

    pub(in crate::engine) fn insert_lazy<T, F>(&mut self, make: impl Fn() -> F + Send + Sync + 'static)
    where
        T: Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let maker: Maker = Box::new(move || {
            let making = make();
            Box::pin(async move { Ok(Arc::new(making.await?) as Shared) })
        });
        self.0.push((TypeId::of::<T>(), Arc::new(Cell { value: OnceCell::new(), maker: Some(maker) })));
    }

    /// These values, with `below` supplying the rest.
    pub(in crate::engine) fn over(self, below: &Self) -> Self {
        Self(below.0.iter().cloned().chain(self.0).collect())
    }

    fn cell(&self, id: TypeId) -> Option<&Cell> {
        self.0.iter().rev().find(|(known, _)| *known == id).map(|(_, cell)| &**cell)
    }

    pub(in crate::engine) fn contains(&self, id: TypeId) -> bool {
        self.cell(id).is_some()
    }

    /// Whether the value is one that is made on first use, and has not been.
    pub(in crate::engine) fn is_unmade(&self, id: TypeId) -> bool {
        self.cell(id).is_some_and(|cell| !cell.value.initialized())
    }

    /// Makes a lazy value. A failure is not kept, so the next call tries again.
    pub(in crate::engine) async fn make(&self, id: TypeId) -> Result<()> {
        if let Some(Cell { value, maker: Some(maker) }) = self.cell(id) {
            value.get_or_try_init(maker).await?;
        }
        Ok(())
    }

    pub(in crate::engine) fn get<T: Send + Sync + 'static>(&self) -> Result<State<T>> {
        let value = self.cell(TypeId::of::<T>()).and_then(|cell| cell.value.get());
        value.and_then(|value| Arc::clone(value).downcast().ok()).map(State).ok_or_else(|| {
            Error::internal(format!(
                "no state of type `{}` is ready; give it with `.state(..)`",
                type_name::<T>()
            ))
        })
    }
}

/// Values that are made on first use, each found by its type and the name of its owner.
#[derive(Default)]
pub(in crate::engine) struct Locals(std::sync::Mutex<std::collections::HashMap<(Arc<str>, TypeId), Shared>>);

impl Locals {
    pub(in crate::engine) fn of<T: Default + Send + Sync + 'static>(&self, owner: Arc<str>) -> Arc<T> {
        let mut locals = crate::sys::sync::lock(&self.0);
        let value = locals.entry((owner, TypeId::of::<T>())).or_insert_with(|| Arc::new(T::default()));
        // The key holds the type, so the fallback is never taken.
        Arc::clone(value).downcast().unwrap_or_default()
    }

    /// The value that has no owner.
    pub(in crate::engine) fn shared<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.of("".into())
    }

    pub(in crate::engine) fn is_empty(&self) -> bool {
        crate::sys::sync::lock(&self.0).is_empty()
    }
}
