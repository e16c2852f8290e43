//! What `check` says of an API, since to find it out takes a reading of every operation.

use std::collections::BTreeMap;

use super::entry::ApiEntry;
use super::listing::{self, Listed};
use super::operation::Api;
use super::plan::{Place, Plan};
use super::security::{self, Scheme};
use super::{rivals, selection};
use crate::Code;
use crate::engine::ext::source::Flaw;
use crate::sources::lint;
use crate::sys::text::show::{excerpt, list};

/// How many broken operations are reported one by one.
const MAX_LISTED: usize = 20;

/// How many tools a message names.
const NAMED: usize = 3;

pub(super) fn all(name: &str, entry: &ApiEntry, api: &Api, chosen: &[(String, Listed<'_>)]) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut broken = 0;
    let mut unmet = BTreeMap::<_, Vec<_>>::new();
    for (tool, listed) in chosen {
        match Plan::of(api, &listed.route) {
            Ok(plan) => unmet.entry(unmet_way(entry, api, listed, &plan)).or_default().push(tool),
            Err(cause) => {
                broken += 1;
                let message = format!("`{tool}` is withheld, since {}", cause.why);
                let help = format!(
                    "correct the document, or put `{}` under `exclude`",
                    excerpt(&listed.route.to_string())
                );
                flaws
                    .extend((broken <= MAX_LISTED).then(|| {
                        Flaw::warning(Code::InvalidSchema, "", message, help).in_file(cause.origin)
                    }));
            }
        }
    }
    if broken > MAX_LISTED {
        let message =
            format!("{} more of its operations are withheld, since they are broken", broken - MAX_LISTED);
        flaws.push(
            Flaw::warning(Code::InvalidSchema, "", message, "the `list` command gives the reason for each")
                .on_key(),
        );
    }
    for (way, tools) in unmet.into_iter().filter_map(|(way, tools)| Some((way?, tools))) {
        let more = Some(tools.len().saturating_sub(NAMED)).filter(|more| *more > 0);
        let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
        let message = format!(
            "the document asks for credentials that are not sent, by {}{more}",
            list(tools.iter().take(NAMED))
        );
        let keys = security::as_yaml(&way, &security::variable_prefix(name));
        let help = format!("write `{}`, or leave those operations out", keys.join("` and `"));
        let at = if entry.service.auth.is_some() { "/auth" } else { "" };
        flaws.push(Flaw::warning(Code::InvalidValue, at, message, help).on_key());
    }
    flaws.extend(address(entry, api));
    let auth = entry
        .service
        .auth
        .iter()
        .flat_map(|auth| auth.texts())
        .map(|(at, text)| (format!("/auth{at}"), text));
    lint::bare_variables(entry.texts().chain(auth), &mut flaws);
    flaws
}

/// Warns of an operation under `exclude` whose route differs from that of a `chosen` one only in its parameters' names.
pub(super) fn reachable(api: &Api, exclude: &[String], chosen: &[(String, Listed<'_>)]) -> Option<Flaw> {
    if exclude.is_empty() {
        return None;
    }
    let all = listing::operations(&api.types.document);
    let are_excluded = selection::fitting("exclude", exclude, &all, &mut Vec::new());
    let excluded = all.iter().zip(are_excluded).filter(|(_, is_excluded)| *is_excluded);
    let shapes: BTreeMap<_, _> =
        excluded.filter_map(|(one, _)| Some((rivals::shape(&one.route)?, &one.route))).collect();
    let (tool, route) =
        chosen.iter().find_map(|(tool, one)| Some((tool, shapes.get(&rivals::shape(&one.route)?)?)))?;
    let message =
        format!("`{tool}` can send the request of `{}`, which is excluded", excerpt(&route.to_string()));
    let help =
        "give its path a `pattern` under `arguments`, and choose by `operations` in place of `exclude`";
    Some(Flaw::warning(Code::NoEffect, "/exclude", message, help).on_key())
}

/// Returns the simplest way in which the operation may sign in, if the entry meets none.
fn unmet_way(entry: &ApiEntry, api: &Api, listed: &Listed<'_>, plan: &Plan) -> Option<security::Way> {
    let takes = |place, name: &str| {
        plan.inputs.iter().any(|input| input.place == place && input.sent_as.eq_ignore_ascii_case(name))
    };
    let has = |scheme: &Scheme| match scheme {
        Scheme::Header(name) => api.sets_header(name) || takes(Place::Header, name),
        Scheme::Query(name) => api.sets_query(name) || takes(Place::Query, name),
        Scheme::Cookie(name) => api.sets_cookie(name) || takes(Place::Cookie, name),
        _ => false,
    };
    let ways = security::ways(&api.types.document, listed.located.clone().ok());
    let is_met =
        |way: &security::Way| way.iter().all(|scheme| scheme.is_met(entry.service.auth.as_ref(), has));
    ways.first().filter(|_| !ways.iter().any(is_met)).cloned()
}

fn address(entry: &ApiEntry, api: &Api) -> Option<Flaw> {
    let (scheme, rest) = api.server.split_once("://")?;
    let Some(given) = &entry.base_url else {
        let host = rest.split([':', '/']).next().unwrap_or_default();
        let is_local = rest.starts_with("[::1]")
            || host.eq_ignore_ascii_case("localhost")
            || host.parse::<std::net::Ipv4Addr>().is_ok_and(|address| address.is_loopback());
        let message = format!(
            "the credentials would go unencrypted to the document's server, `{}`",
            excerpt(&api.server)
        );
        let help = "give `base_url` an `https` address, or that one if it is meant";
        let is_exposed = scheme == "http" && !is_local && entry.service.auth.is_some();
        return is_exposed.then(|| Flaw::warning(Code::InvalidValue, "/auth", message, help).on_key());
    };
    let (_, path) = rest.split_once('/')?;
    let message = format!("the document's server has the path `/{}`, and this has none", excerpt(path));
    let help = "add that path; or end it with `/`, if none is meant";
    (given.matches('/').count() == 2 && !given.contains("${"))
        .then(|| Flaw::warning(Code::InvalidValue, "/base_url", message, help))
}
