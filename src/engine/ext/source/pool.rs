//! Shares connections between the sessions and the reloads of one rack, and ends each with its last holder.

use std::any::Any;
use std::sync::{Arc, Mutex, Weak};

use super::{Connection, SharedConnection};
use crate::engine::tool::SessionState;
use crate::sys::resource::SessionResource;
use crate::sys::sync::lock;

/// A key and its value. Their types are the kind's own, and the engine only stores them.
type Item = (Box<dyn Any + Send>, Weak<dyn Any + Send + Sync>);

/// The values that a rack's sources are using. The pool itself keeps none of them alive.
#[derive(Default)]
pub(in crate::engine) struct Pool(Mutex<Vec<Item>>);

impl Pool {
    /// Returns a usable value that has an equal `key`, or else the one that `make` gives.
    pub(super) fn share<K, V>(
        &self,
        key: K,
        is_usable: impl Fn(&V) -> bool,
        make: impl FnOnce() -> V,
    ) -> Arc<V>
    where
        K: PartialEq + Send + 'static,
        V: Send + Sync + 'static,
    {
        let mut items = lock(&self.0);
        items.retain(|(_, value)| value.strong_count() > 0);
        let equal = items.iter().filter(|(known, _)| known.downcast_ref() == Some(&key));
        let mut values = equal.filter_map(|(_, value)| value.upgrade()?.downcast::<V>().ok());
        values.find(|value| is_usable(value)).unwrap_or_else(|| {
            let value = Arc::new(make());
            items.push((Box::new(key), Arc::<V>::downgrade(&value)));
            value
        })
    }
}

/// Keeps a connection open until this is dropped, or its session closes.
pub(in crate::engine) struct Hold {
    connection: Mutex<Option<SharedConnection>>,
    /// The connection while it ends by itself, if this was the last hold on it.
    ending: Mutex<Option<Box<dyn Connection>>>,
}

impl Hold {
    pub(in crate::engine) fn new(connection: SharedConnection, session: &SessionState) -> Arc<Self> {
        let hold = Arc::new(Self { connection: Mutex::new(Some(connection)), ending: Mutex::default() });
        session.own(&hold);
        hold
    }

    /// Returns the connection, until the session closes.
    pub(in crate::engine) fn connection(&self) -> Option<SharedConnection> {
        lock(&self.connection).clone()
    }
}

impl SessionResource for Hold {
    fn end(&self) {
        lock(&self.connection).take();
        lock(&self.ending).take();
    }

    fn terminate(&self) {
        if let Some(connection) = lock(&self.connection).take().and_then(Arc::into_inner) {
            connection.stop();
            *lock(&self.ending) = Some(connection);
        }
    }

    fn is_alive(&self) -> bool {
        lock(&self.ending).as_ref().is_some_and(|connection| connection.is_running())
    }
}
