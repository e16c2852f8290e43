//! Stands in for `link` in a build without the feature `mount`: no connection is ever made.

use std::sync::Arc;

use super::server::Leash;
use super::{Fault, Listing, Target};
use crate::Context;
use crate::engine::tool::Vars;
use crate::engine::tool::glue::Handled;

pub(super) enum Connection {}

pub(super) enum Link {}

impl Connection {
    pub(super) async fn open(_: &Target, _: &Arc<Vars>, _: &Leash) -> Result<(Self, Listing), Fault> {
        Err(Fault::NotCompiled)
    }

    pub(super) fn link(&self) -> Arc<Link> {
        match *self {}
    }

    pub(super) async fn next_listing(&mut self) -> Result<Listing, Fault> {
        match *self {}
    }

    pub(super) async fn close(self) {}
}

impl Link {
    pub(super) async fn call(&self, _: &str, _: &str, _: &Context) -> Handled {
        match *self {}
    }

    pub(super) fn retire(&self, _: &Fault) {}
}
