//! Stands in for `link` in a build without the feature `mount`: no connection is ever made.

use std::sync::Arc;

use super::ServerError;
use super::supervisor::ProcessHandle;
use super::target::Target;
use crate::Context;
use crate::engine::ext::Vars;
use crate::engine::ext::source::{Handled, Listed, Listing};
use crate::sources::auth::Tokens;

pub(super) enum Connection {}

pub(super) enum Link {}

impl Connection {
    pub(super) async fn open(
        _: &Target,
        _: &Arc<Vars>,
        _: &Arc<Tokens>,
        _: &ProcessHandle,
    ) -> Result<(Self, Listing), ServerError> {
        Err(ServerError::NotCompiled)
    }

    pub(super) fn link(&self) -> Arc<Link> {
        match *self {}
    }

    pub(super) async fn next_listing(&mut self) -> Result<Listing, ServerError> {
        match *self {}
    }

    pub(super) async fn close(self) {}
}

impl Link {
    pub(super) async fn call(&self, _: &Listed, _: &str, _: &Context) -> Handled {
        match *self {}
    }

    pub(super) fn retire(&self, _: &ServerError) {}
}
