//! Every policy key, in the order in which an editor lists them. [`policy_keys!`] explains the columns.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::Impact::{self, Breaking, Drift, Widening};
use super::TrustRule::{
    self, AnyChange, Ceiling, Constraint, FewerItems, Harmless, Inside, Levels, MoreItems, OnlyItems, Switch,
};
use super::merge::{DefinedIn, Layers, add_missing};
use super::shaping::{ArgumentEntry, RuleEntry};
use super::{policy_keys, verify, widens};
use crate::engine::args::{Arguments, LockedRule, Rules, UnknownArguments};
use crate::engine::config::duration;
use crate::engine::config::keys::Requirement;
use crate::engine::config::result::{self, ResultEntry};
use crate::engine::result::{LockedResult, ResultShape};
use crate::engine::schema::ShapedParameters;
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
        lock: (UnknownArguments, |_, new| if *new == UnknownArguments::Refuse { Breaking } else { Widening }),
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
        lock: (usize, |old, new| widens(new > old)),
        trust: Harmless,
        guards: on_any_path,
    }
    /// Whether it changes nothing.
    read_only: bool => bool {
        merge: |key| key.of_declared().copied().unwrap_or(key.code.options.read_only),
        // A tool that comes to write does more, and one that is called read-only is asked about less.
        lock: (bool, |_, _| Widening),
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
        merge: |key| key.flag(key.code.options.stateful),
        lock: (bool, |old, _| widens(*old)),
        trust: Switch { on: -1, off: 1 },
        guards: on_any_path,
    }
    /// Narrows, pins, renames or describes its parameters, each by its original name.
    arguments: IndexMap<String, ArgumentEntry> => Arguments {
        // The catalog works them out from every layer, once it knows the tool's schema.
        merge: |_| Arguments::default(),
        lock: (ShapedParameters, |_, _| Widening),
        trust: Inside(argument_rule),
        guards: on_any_path,
    }
    /// Asks about, or denies, the calls that have certain values. The lists of all layers add up.
    rules: Vec<RuleEntry> => Rules {
        // The catalog works them out with the arguments.
        merge: |_| Rules::default(),
        lock: (Vec<LockedRule>, |old, new| widens(old.iter().any(|rule| !new.contains(rule)))),
        trust: FewerItems,
        guards: |rules| !rules.is_empty(),
        adds_up: [[]],
    }
    /// Picks, keeps and omits parts of its result, which has to be JSON. Nothing else of a result is shown.
    result: ResultEntry => ResultShape {
        // The catalog works it out from every layer, and from what each earlier file picked.
        merge: |_| ResultShape::default(),
        lock: (LockedResult, |old, new| widens(new.may_show_more(old))),
        trust: Inside(result_rule),
        guards: |shape| shape.0.is_some(),
        verify: result::flaws,
        adds_up: [["omit"]],
    }
    /// `false` refuses the arguments that would otherwise be repaired.
    repair: bool => bool {
        merge: |key| key.strongest(None).unwrap_or(true),
        lock: (bool, |_, new| if *new { Widening } else { Breaking }),
        trust: Switch { on: 0, off: -1 },
        guards: on_any_path,
    }
    /// A name for people to read, which an MCP client may show.
    title: String => Option<String> {
        merge: |key| key.own.or(key.code.options.title.as_ref()).cloned(),
        lock: (Option<String>, drifts),
        trust: Harmless,
        guards: on_any_path,
    }
    /// Tells an MCP client whether to repeat a call has no further effect.
    idempotent: bool => Option<bool> {
        merge: |key| key.strongest(key.code.options.idempotent),
        lock: (Option<bool>, |_, new| widens(*new == Some(true))),
        trust: Switch { on: 1, off: 0 },
        guards: on_any_path,
    }
    /// Tells an MCP client whether a call may change or remove what is there, and not only add to it.
    destructive: bool => Option<bool> {
        merge: |key| key.strongest(key.code.options.destructive),
        lock: (Option<bool>, |_, new| widens(*new == Some(false))),
        trust: Switch { on: 0, off: 1 },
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

impl ToolPolicy {
    /// Makes a view's policy no looser than that of its `source`, and names the keys that were.
    pub(in crate::engine) fn keep_within(&mut self, source: &Self) -> Vec<&'static str> {
        // The hints guard nothing here, and a narrow view may well be harmless where its source is not.
        let hints = (self.idempotent, self.destructive);
        (self.idempotent, self.destructive) = (source.idempotent, source.destructive);
        let mut keys = self.undo_widenings(source);
        (self.idempotent, self.destructive) = hints;
        keys.extend((self.timeout > source.timeout).then_some("timeout"));
        keys.extend((self.parallel && !source.parallel).then_some("parallel"));
        keys.extend((!self.finish_on_cancel && source.finish_on_cancel).then_some("finish_on_cancel"));
        self.parallel &= source.parallel;
        self.finish_on_cancel |= source.finish_on_cancel;
        self.timeout = self.timeout.min(source.timeout);
        add_missing(&mut self.requires_env, source.requires_env.iter().cloned());
        add_missing(&mut self.requires_bin, source.requires_bin.iter().cloned());
        keys
    }
}

/// The rule of a part of `arguments`.
fn argument_rule(path: &[&str]) -> TrustRule {
    match path {
        [_, "description"] => Harmless,
        [_, _] => Constraint,
        _ => AnyChange,
    }
}

/// The rule of a part of `result`. Even a first `pick` counts, since it moves the paths of `fields`.
fn result_rule(path: &[&str]) -> TrustRule {
    match path {
        ["fields"] => OnlyItems,
        ["omit"] => FewerItems,
        _ => AnyChange,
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
