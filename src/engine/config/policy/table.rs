//! Every policy key, in the order in which an editor lists them. [`policy_keys!`] explains the columns.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::Impact::{self, Breaking, Drift, Widening};
use super::TrustRule::{self, AnyChange, Ceiling, Harmless, Levels, MoreItems, Switch};
use super::merge::{DefinedIn, Layers};
use super::{policy_keys, verify, widens};
use crate::engine::args::UnknownArguments;
use crate::engine::config::duration;
use crate::engine::config::keys::Requirement;
use crate::engine::tool::units::{Rate, Time};
use crate::engine::tool::{Approval, DEFAULT_MAX_OUTPUT, DEFAULT_TIMEOUT, EnvNeed};

const DEFAULT_MAX_WAIT: Duration = Duration::from_secs(60);

policy_keys! {
    /// `false` withholds the tool, whatever toolsets hold it.
    enabled: bool => bool {
        merge: |key| key.strongest(None).unwrap_or(true),
        lock: (bool, |_, new| if *new { Widening } else { Breaking }),
        trust: Switch { on: 0, off: -1 },
        guards: on_any_path,
    }
    /// What the tool does, for a model to read.
    description: String => Arc<str> {
        merge: |key| key.own.map_or_else(|| Arc::clone(&key.code.description), |text| text.trim().into()),
        lock: (),
        trust: Harmless,
        guards: on_any_path,
        verify: verify::description,
    }
    /// Its home toolset.
    toolset: String => Arc<str> {
        merge: |key| key.of_declared().map_or_else(|| Arc::clone(&key.code.toolset), |name| name.as_str().into()),
        lock: (),
        trust: AnyChange,
        guards: on_any_path,
        verify: verify::toolset,
    }
    /// Variables without which it is withheld. A blank one counts as unset.
    requires_env: Vec<Requirement> => Vec<EnvNeed> {
        merge: |key| key.requirements(&key.code.requires_env, |need| EnvNeed(need.names().to_vec())),
        lock: (),
        trust: MoreItems,
        guards: on_any_path,
        verify: verify::requirements,
    }
    /// Programs without which it is withheld.
    requires_bin: Vec<String> => Vec<String> {
        merge: |key| key.requirements(&key.code.requires_bin, String::clone),
        lock: (),
        trust: Harmless,
        guards: on_any_path,
    }
    /// Whether its calls need approval.
    approval: Approval => Approval {
        merge: |key| key.approval(),
        lock: (Approval, |old, new| if *new == Approval::Deny { Breaking } else { widens(new < old) }),
        trust: Levels(&[("deny", -2), ("ask", -1), ("allow", 1)]),
        guards: |approval| *approval != Approval::Allow,
    }
    /// What to do with an argument that its schema does not list.
    unknown_arguments: UnknownArguments => UnknownArguments {
        merge: |key| key.strongest(None).unwrap_or_default(),
        lock: (UnknownArguments, |_, new| if *new == UnknownArguments::Refuse { Breaking } else { Drift }),
        trust: Levels(&[("refuse", 0), ("ignore", 1)]),
        guards: on_any_path,
    }
    /// How long one call may run, with a unit: `30s`, `3m`, `1h 30m`.
    timeout: String => Duration {
        merge: |key| key.parsed(duration, key.code.options.timeout.map(|time| time.0)).unwrap_or(DEFAULT_TIMEOUT),
        lock: (Time, drifts),
        trust: Harmless,
        guards: on_any_path,
        verify: verify::time,
    }
    /// How many bytes of a result the model gets.
    #[schemars(range(min = 1))]
    max_output: usize => usize {
        merge: |key| key.strongest(key.code.options.max_output).unwrap_or(DEFAULT_MAX_OUTPUT),
        lock: (usize, drifts),
        trust: Harmless,
        guards: on_any_path,
    }
    /// Whether it changes nothing.
    read_only: bool => bool {
        merge: |key| key.of_declared().copied().unwrap_or(key.code.options.read_only),
        lock: (bool, |old, _| widens(*old)),
        trust: Switch { on: 1, off: 0 },
        guards: on_any_path,
    }
    /// Whether what it changes is of no concern to other calls.
    parallel: bool => bool {
        merge: |key| key.of_declared().copied().unwrap_or(key.code.options.parallel),
        lock: (bool, drifts),
        trust: Harmless,
        guards: on_any_path,
    }
    /// How many of its calls run at once, across all sessions.
    #[schemars(range(min = 1, max = 1_000_000))]
    max_concurrency: usize => Option<usize> {
        merge: |key| key.strongest(key.code.options.max_concurrency),
        lock: (Option<usize>, |old, new| lifts(old, new, usize::lt)),
        trust: Ceiling,
        guards: Option::is_some,
    }
    /// How many of its calls start in a period, across all sessions: `10/min`, `5/2s`.
    rate_limit: String => Option<Rate> {
        merge: |key| key.parsed(verify::usable_rate, key.code.options.rate_limit),
        lock: (Option<Rate>, |old, new| lifts(old, new, Rate::is_below)),
        trust: TrustRule::Rate,
        guards: Option::is_some,
        verify: verify::rate,
    }
    /// How long a call waits for those two limits before it fails as overloaded.
    max_wait: String => Duration {
        merge: |key| key.parsed(duration, None).unwrap_or(DEFAULT_MAX_WAIT),
        lock: (Time, drifts),
        trust: Harmless,
        guards: on_any_path,
        verify: verify::time,
    }
    /// Whether a call that has started runs to its end even if it is cancelled.
    finish_on_cancel: bool => bool {
        merge: |key| key.flag(key.code.options.finish_on_cancel),
        lock: (bool, drifts),
        trust: Harmless,
        guards: |is_on| *is_on,
    }
    /// Whether a model has to find it by searching, rather than in the definitions.
    defer: bool => bool {
        merge: |key| key.flag(key.code.options.defer),
        lock: (bool, drifts),
        trust: Harmless,
        guards: on_any_path,
    }
    /// Whether its results are marked as data from outside.
    untrusted: bool => bool {
        merge: |key| key.flag(key.code.options.untrusted),
        lock: (bool, |old, _| widens(*old)),
        trust: Switch { on: -1, off: 1 },
        guards: on_any_path,
    }
    /// Whether it keeps something between calls, and so is withheld from clients that cannot be told apart.
    stateful: bool => bool {
        // A mounted tool has had the default already, where its server's entry could override it.
        merge: |key| match key.defined_in {
            DefinedIn::Section => key.own.copied().unwrap_or(key.code.options.stateful),
            DefinedIn::Code | DefinedIn::Yaml => key.flag(key.code.options.stateful),
        },
        lock: (bool, |old, _| widens(*old)),
        trust: Switch { on: -1, off: 1 },
        guards: on_any_path,
    }
    /// A compiled tool's own settings. `${NAME}` in a text reads a variable.
    settings: Map<String, Value> => () {
        // The catalog reads them from the YAML's tree, once it knows the type that the tool gives them.
        merge: |_| (),
        lock: (),
        trust: AnyChange,
        guards: on_any_path,
    }
}

/// No value of the key keeps a call off the short path, since the key is enforced there too, or before the call.
#[inline]
fn on_any_path<T>(_: &T) -> bool {
    false
}

/// No change of the key breaks a caller or lets a model do more.
fn drifts<T>(_: &T, _: &T) -> Impact {
    Drift
}

/// Compares a limit, of which `None` is the loosest.
fn lifts<T>(old: &Option<T>, new: &Option<T>, is_below: impl Fn(&T, &T) -> bool) -> Impact {
    widens(old.as_ref().is_some_and(|old| new.as_ref().is_none_or(|new| is_below(old, new))))
}
