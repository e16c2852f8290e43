//! Every key of a tool's policy, with what a change of it means. A new key is a line in `policy!`,
//! and one in `options!` if code can set it too.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Impact::{self, Breaking, Drift, Widening};
use super::units::{Rate, Time};
use crate::args::UnknownArguments;
use crate::catalog::Entry;
use crate::tool::{Approval, Tool};

macro_rules! policy {
    (|$entry:ident, $old:ident, $new:ident| $($key:ident: $type:ty = $value:expr => $impact:expr;)*) => {
        /// What holds for a tool once all YAML is applied. A key that a saved lock lacks has its
        /// type's default.
        #[derive(Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct Policy {
            $(pub(super) $key: $type,)*
        }

        impl Policy {
            pub(super) fn of($entry: &Entry) -> Self {
                Self { $($key: $value,)* }
            }

            /// Each key that differs from `before`, with what that means and both its values.
            pub(super) fn changes(&self, before: &Self) -> Vec<(&'static str, Impact, [Value; 2])> {
                let mut changes = Vec::new();
                $(
                    let ($old, $new) = (&before.$key, &self.$key);
                    if $old != $new {
                        changes.push((stringify!($key), $impact, [json!($old), json!($new)]));
                    }
                )*
                changes
            }
        }
    };
}

// The key in YAML: its type = its value => what it means that `old` has become `new`.
policy! { |entry, old, new|
    enabled: bool = entry.enabled => if *new { Widening } else { Breaking };
    approval: Approval = entry.approval => if *new == Approval::Deny { Breaking } else { widens(new < old) };
    assess: bool = entry.tool.assess.is_some() => widens(*old);
    read_only: bool = entry.tool.read_only => widens(*old);
    parallel: bool = entry.tool.parallel => Drift;
    unknown_arguments: UnknownArguments = entry.unknown_arguments => breaks(*new == UnknownArguments::Refuse);
    timeout: Time = Time(entry.timeout) => Drift;
    max_output: usize = entry.max_output => Drift;
    max_concurrency: Option<usize> = entry.tool.max_concurrency => lifts(old, new, |old, new| new > old);
    rate_limit: Option<Rate> = entry.tool.rate_limit.map(Rate::from) => lifts(old, new, Rate::is_below);
    max_wait: Time = Time(entry.max_wait) => Drift;
    finish_on_cancel: bool = entry.tool.finish_on_cancel => Drift;
    defer: bool = entry.tool.defer => Drift;
    untrusted: bool = entry.tool.untrusted => widens(*old);
    stateful: bool = entry.tool.stateful => widens(*old);
}

macro_rules! options {
    ($($field:ident: $type:ty $(=> $convert:ident)?,)*) => {
        /// What a tool's code says of its policy, which YAML is then applied to.
        #[derive(Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct Options {
            $(#[serde(skip_serializing_if = "is_default")] $field: $type,)*
        }

        impl Options {
            pub(super) fn of(tool: &Tool) -> Self {
                Self { $($field: tool.$field$(.map(Into::$convert))?,)* }
            }

            pub(super) fn apply(&self, tool: &mut Tool) {
                $(tool.$field = self.$field$(.map(Into::$convert))?;)*
            }
        }
    };
}

// The field of `Tool`: its type here, with `=> into` if that is not its type there.
options! {
    approval: Option<Approval>,
    read_only: bool,
    parallel: bool,
    timeout: Option<Time> => into,
    max_output: Option<usize>,
    max_concurrency: Option<usize>,
    rate_limit: Option<Rate> => into,
    finish_on_cancel: bool,
    defer: bool,
    untrusted: bool,
    stateful: bool,
}

/// For a limit, of which `None` is the loosest.
fn lifts<T>(old: &Option<T>, new: &Option<T>, is_below: impl Fn(&T, &T) -> bool) -> Impact {
    widens(old.as_ref().is_some_and(|old| new.as_ref().is_none_or(|new| is_below(old, new))))
}

pub(super) fn widens(is_looser: bool) -> Impact {
    if is_looser { Widening } else { Drift }
}

fn breaks(is_narrower: bool) -> Impact {
    if is_narrower { Breaking } else { Drift }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Policy {
    /// Whether a model that is given the tool can change anything with it.
    pub(super) fn can_write(&self) -> bool {
        self.enabled && self.approval != Approval::Deny && !self.read_only
    }
}
