//! A declared request with its server.

use serde_json::Value;

use super::{declaring, outcome};
use crate::loopback::{Mock, response};
use crate::support::Sandbox;

/// The tool `t`, whose `${BASE}` is a server on this machine that always gives one reply.
pub(super) struct Service {
    pub(super) sandbox: Sandbox,
    pub(super) server: Mock,
}

impl Service {
    pub(super) fn new(keys: &str, head: &str, body: &[u8]) -> Self {
        let answer = response(head, body);
        let server = Mock::new(move |_, _| answer.clone());
        Self { sandbox: declaring(keys).with_var("BASE", &server.url("")), server }
    }

    pub(super) fn agreeing(keys: &str) -> Self {
        Self::new(keys, "200 OK", b"done")
    }

    pub(super) fn call(&self, arguments: Value) -> Value {
        outcome(&self.sandbox, &arguments.to_string())
    }

    #[track_caller]
    pub(super) fn sent(&self, arguments: Value) -> String {
        let earlier = self.server.requests().len();
        let outcome = self.call(arguments);
        self.server
            .requests()
            .split_off(earlier)
            .pop()
            .unwrap_or_else(|| panic!("nothing was sent: {outcome}"))
    }

    #[track_caller]
    pub(super) fn assert_refuses(&self, arguments: Value) {
        let earlier = self.server.requests();
        assert_eq!(self.call(arguments)["error"]["kind"], "invalid_arguments");
        assert_eq!(self.server.requests(), earlier);
    }
}
