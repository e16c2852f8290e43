//! Works out `result` from a tool's layers.
//!
//! The strongest layer gives `pick` and `fields`, and each view is a further stage. Every `omit` holds after its
//! stage's `pick`. It also goes on hiding what it hid before a stronger layer or a later file changed that `pick`.

use std::collections::BTreeSet;

use crate::engine::catalog::Entry;
use crate::engine::catalog::layers::{Layer, LayerKind, layers};
use crate::engine::config::picks::Picks;
use crate::engine::config::result::{MAX_KEYS, ResultEntry};
use crate::engine::config::{Code, Config, Diagnostic};
use crate::engine::result::LockedResult;
use crate::sys::json::paths::is_within;
use crate::sys::json::pointer::{index, steps};
use crate::sys::text::show::excerpt;

/// The most paths that one path of `omit` may turn into.
const MAX_READINGS: usize = 256;

/// The key under which MCP's SDKs wrap a result that is no object, though a model reads it bare.
const WRAPPER: &str = "result";

/// A value of `result`, and where it is written.
pub(in crate::engine::catalog) struct Written<'a, T> {
    pub(in crate::engine::catalog) layer: Layer<'a>,
    pub(in crate::engine::catalog) pointer: String,
    pub(in crate::engine::catalog) value: T,
}

/// What the tool's own layers say, or what one view says.
pub(in crate::engine::catalog) struct Stage<'a> {
    pub(in crate::engine::catalog) pick: Option<Written<'a, &'a str>>,
    pub(in crate::engine::catalog) fields: Option<Written<'a, &'a [String]>>,
    pub(in crate::engine::catalog) omit: Vec<Written<'a, Omission<'a>>>,
}

pub(in crate::engine::catalog) struct Omission<'a> {
    pub(in crate::engine::catalog) path: &'a str,
    /// What that path comes to after the stage's `pick`. It is `None` if it cannot hold there.
    pub(in crate::engine::catalog) paths: Option<BTreeSet<String>>,
    /// Whether it was written for another `pick` than the stage has now.
    pub(in crate::engine::catalog) is_inherited: bool,
}

/// Gives `entry` its `result`, and reports each `omit` that cannot hold.
pub(super) fn resolve(config: &Config, entry: &mut Entry) -> Vec<Diagnostic> {
    let stages = stages(config, entry);
    let broken = stages.iter().flat_map(|stage| &stage.omit);
    let broken = broken.filter(|omitted| omitted.value.paths.is_none() && omitted.layer.answers_for(entry));
    let report = |omitted: &Written<'_, Omission<'_>>| {
        let path = excerpt(omitted.value.path);
        let message = format!("`{path}` cannot stay omitted under the `pick` of `{}`", entry.tool.name);
        let help = "pick a part that this `omit` does not remove, or keep the `pick` that it was written for";
        Diagnostic::error(Code::InvalidValue, config.tools_yaml.at(&omitted.pointer), message, help)
    };
    let found = broken.map(report).collect();
    entry.policy.result = LockedResult::chain(stages.iter().map(Stage::locked)).into();
    found
}

/// Lists the stages of `entry`. It has none if no layer has `result`, or if one has a mistake, which is reported.
pub(in crate::engine::catalog) fn stages<'a>(config: &'a Config, entry: &Entry) -> Vec<Stage<'a>> {
    let layers = layers(config, entry);
    let mut given = layers.iter().filter_map(|layer| layer.policy.result.as_ref()).peekable();
    if given.peek().is_none() || given.any(ResultEntry::is_malformed) {
        return Vec::new();
    }
    let pointers: Vec<_> = layers.iter().map(Layer::pointer).collect();
    let states: Vec<_> =
        config.tools_yaml.picks(&pointers).into_iter().map(|picks| State::new(&layers, picks)).collect();
    let resolver = Resolver { layers: &layers, states, is_wrapped: is_wrapped(entry) };
    let mut start = 0;
    let stages = layers.chunk_by(|_, next| !matches!(next.kind, LayerKind::View(_))).map(|stage| {
        start += stage.len();
        resolver.stage(start - stage.len()..start)
    });
    stages.collect()
}

fn is_wrapped(entry: &Entry) -> bool {
    let schema = entry.is_foreign.then(|| entry.tool.output_schema()).flatten().unwrap_or_default();
    schema["properties"].as_object().is_some_and(|listed| listed.keys().eq([WRAPPER]))
}

impl Stage<'_> {
    pub(in crate::engine::catalog) fn locked(&self) -> LockedResult {
        let omit =
            self.omit.iter().flat_map(|omitted| omitted.value.paths.iter().flatten()).cloned().collect();
        let pick = self.pick.as_ref().map_or("", |pick| pick.value);
        LockedResult::stage(pick, self.fields.as_ref().map(|fields| fields.value), omit)
    }
}

/// A tool's layers as they stood after one file.
struct State {
    /// The `omit` of each layer.
    omit: Vec<BTreeSet<String>>,
    /// For each layer, the steps from the root of the reply to where paths start if no stronger layer has a `pick`.
    starts: Vec<Vec<String>>,
}

impl State {
    fn new(layers: &[Layer<'_>], picks: Vec<Picks>) -> Self {
        let mut state = Self { omit: Vec::new(), starts: Vec::new() };
        let mut before_stage = Vec::new();
        let mut in_stage = Vec::new();
        for (layer, Picks { of_source, pick, omit }) in layers.iter().zip(picks) {
            if matches!(layer.kind, LayerKind::View(_)) {
                before_stage.append(&mut in_stage);
            }
            before_stage.extend(of_source.iter().flat_map(|pick| steps(pick)));
            if let Some(pick) = pick {
                in_stage = steps(&pick).collect();
            }
            state.starts.push([&before_stage[..], &in_stage].concat());
            state.omit.push(omit.into_iter().collect());
        }
        state
    }
}

struct Resolver<'l, 'a> {
    layers: &'l [Layer<'a>],
    /// The last is the configuration as it is.
    states: Vec<State>,
    is_wrapped: bool,
}

impl<'a> Resolver<'_, 'a> {
    fn stage(&self, positions: std::ops::Range<usize>) -> Stage<'a> {
        let last = positions.end - 1;
        let mut stage = Stage { pick: None, fields: None, omit: Vec::new() };
        for position in positions {
            let layer = self.layers[position];
            let Some(ResultEntry { pick, fields, omit }) = &layer.policy.result else { continue };
            let at = |key: &str| format!("{}/result/{key}", layer.pointer());
            if let Some(value) = pick.as_deref() {
                stage.pick = Some(Written { layer, pointer: at("pick"), value });
            }
            if let Some(value) = fields.as_deref() {
                stage.fields = Some(Written { layer, pointer: at("fields"), value });
            }
            for (index, path) in omit.iter().flatten().enumerate() {
                let value = self.omission(path, position, last);
                stage.omit.push(Written { layer, pointer: at(&format!("omit/{index}")), value });
            }
        }
        stage
    }

    /// What `path`, which the layer at `position` omits, comes to after the `pick` of the layer at `last`.
    fn omission(&self, path: &'a str, position: usize, last: usize) -> Omission<'a> {
        let now = self.states.last().map_or(&[][..], |state| &state.starts[last]);
        let states = self.states.iter().filter(|state| state.omit[position].contains(path));
        let mut starts: BTreeSet<_> =
            states.flat_map(|state| &state.starts[position..=last]).map(Vec::as_slice).collect();
        starts.insert(now);
        let is_inherited = starts.len() > 1;
        let inside_wrapper = [WRAPPER.to_owned()];
        if self.is_wrapped && starts.iter().any(|start| start.is_empty()) {
            starts.insert(&inside_wrapper);
        }
        let moved: Option<Vec<_>> = starts.into_iter().map(|start| moved(path, start, now)).collect();
        Omission { path, paths: moved.map(|moved| moved.into_iter().flatten().collect()), is_inherited }
    }
}

/// Rewrites `path`, which starts at `from`, as paths that start at `to` and cover all of it that lies there. It
/// gives `None` if `to` lies inside what the path names, or the paths would be too many or too long.
///
/// A number in a pointer may be a key or an index, and a path passes over an index, so both readings are given.
fn moved(path: &str, from: &[String], to: &[String]) -> Option<BTreeSet<String>> {
    let mut paths = BTreeSet::from([path.to_owned()]);
    let as_index = |paths: &BTreeSet<String>, step: &str| {
        if index(step).is_some() { paths.clone() } else { BTreeSet::new() }
    };
    if let Some(down) = to.strip_prefix(from) {
        for step in down {
            if paths.iter().any(|path| is_within(step, path)) {
                return None;
            }
            let mut inner = as_index(&paths, step);
            inner.extend(
                paths.iter().filter_map(|path| Some(path.strip_prefix(step)?.strip_prefix('.')?.into())),
            );
            paths = inner;
        }
        return Some(paths);
    }
    let Some(up) = from.strip_prefix(to) else { return Some(BTreeSet::new()) };
    for step in up.iter().rev() {
        let mut outer = as_index(&paths, step);
        outer.extend(paths.iter().map(|path| format!("{step}.{path}")));
        paths = outer;
        if paths.len() > MAX_READINGS || paths.iter().any(|path| path.split('.').count() > 2 * MAX_KEYS) {
            return None;
        }
    }
    Some(paths)
}
