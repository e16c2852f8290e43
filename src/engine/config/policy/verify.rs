//! The mistakes in a policy key that its YAML type cannot show. Each function is given a value and its pointer.

use crate::engine::config::keys::Requirement;
use crate::engine::config::{Code, Flaw, duration, variables};
use crate::engine::tool::units::Rate;
use crate::sys::text::show::excerpt;

pub(in crate::engine) const TOOLSET_NAME_HELP: &str =
    "use letters, digits, `_`, `-` and `.`; `all` stands for every tool";

/// Whether `name` can name a toolset: it has to survive a comma-separated flag and a pattern.
pub(in crate::engine) fn is_toolset_name(name: &str) -> bool {
    name != "all" && !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
}

pub(super) fn toolset(name: &str, at: &str) -> Option<Flaw> {
    let message = || format!("`{}` cannot name a toolset", excerpt(name));
    (!is_toolset_name(name)).then(|| Flaw::error(Code::InvalidName, at, message(), TOOLSET_NAME_HELP))
}

pub(super) fn description(text: &str, at: &str) -> Option<Flaw> {
    let help = "tell a model what the tool does";
    text.trim().is_empty().then(|| Flaw::error(Code::InvalidValue, at, "the description is blank", help))
}

/// Reads a rate, unless its calls or its period are zero.
pub(super) fn usable_rate(text: &str) -> Option<Rate> {
    Rate::parse(text).filter(|rate| rate.calls > 0 && !rate.period.is_zero())
}

pub(super) fn rate(text: &str, at: &str) -> Option<Flaw> {
    let help = "write calls and a period, such as `10/min` or `5/2s`";
    usable_rate(text).is_none().then(|| Flaw::error(Code::InvalidValue, at, "this is not a rate", help))
}

pub(in crate::engine) fn time(text: &str, at: &str) -> Option<Flaw> {
    if duration(text).is_some() {
        return None;
    }
    let is_number = text.parse::<f64>().is_ok_and(|number| number > 0.0);
    let flaw = if is_number { "has no unit" } else { "is not a time above zero" };
    let help = "write a number and its unit, such as `30s` or `3m`";
    Some(Flaw::error(Code::InvalidValue, at, format!("`{}` {flaw}", excerpt(text)), help))
}

/// Finds the required names that cannot be a variable's.
pub(in crate::engine) fn requirements(needs: &[Requirement], at: &str) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for (index, need) in needs.iter().enumerate() {
        for wrong in need.names().iter().filter(|name| !variables::is_name(name)) {
            // What follows an `=` may be a secret.
            let name = excerpt(wrong.split('=').next().unwrap_or_default());
            let message = format!("`{name}` is not the name of a variable");
            let help = "write one bare name, such as `API_KEY`";
            flaws.push(Flaw::error(Code::InvalidValue, format!("{at}/{index}"), message, help));
        }
    }
    flaws
}
