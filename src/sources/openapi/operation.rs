//! One operation as a tool.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::body::{JSON_PATCH, Sending};
use super::listing::{Located, Route};
use super::plan::{Input, Piece, Place, Plan, pieces};
use super::rivals::Rivals;
use super::types::Types;
use super::{Broken, replies, servers};
use crate::engine::ext::SharedTypes;
use crate::engine::ext::inspect::Origin;
use crate::engine::ext::source::{Failure, Generated, Handled, Returned};
use crate::sources::arguments::{ArgumentReader, Arguments};
use crate::sources::declared::{self, Action};
use crate::sources::http::{Base, Body, Endpoint, Method, QueryEntry, Service, Spread, Syntax};
use crate::sources::slot::Slot;
use crate::sources::template::{Part, Template};
use crate::sources::writing::{Style, Writing};
use crate::sys::sync::BoxFuture;
use crate::{Context, Error, Result, Verdict};

/// What the operations of one entry share.
pub(super) struct Api {
    pub(super) types: Arc<Types>,
    pub(super) base_url: Option<String>,
    /// The document's first server.
    pub(super) server: String,
    /// The headers and the query parameters that every request has. Their values may hold variables.
    pub(super) headers: Vec<(String, String)>,
    pub(super) query: Vec<(String, String)>,
    /// The names of the header and of the query parameter that `auth` sets.
    pub(super) auth_header: Option<String>,
    pub(super) auth_query: Option<String>,
    pub(super) allow_slash: Vec<String>,
    pub(super) service: Arc<Service>,
}

impl Api {
    pub(super) fn base(&self, located: Located<'_>) -> Base {
        Base { given: self.base_url.clone(), usual: self.server.clone(), own: servers::own(located) }
    }

    pub(super) fn sets_header(&self, name: &str) -> bool {
        self.headers
            .iter()
            .map(|(own, _)| own)
            .chain(&self.auth_header)
            .any(|own| own.eq_ignore_ascii_case(name))
    }

    pub(super) fn sets_query(&self, name: &str) -> bool {
        self.query.iter().map(|(own, _)| own).chain(&self.auth_query).any(|own| own == name)
    }

    pub(super) fn sets_cookie(&self, name: &str) -> bool {
        let cookies = self.headers.iter().filter(|(own, _)| own.eq_ignore_ascii_case("cookie"));
        let mut names =
            cookies.flat_map(|(_, text)| text.split(';')).filter_map(|cookie| cookie.split_once('='));
        // What `auth` has in its cookie is all secret, so it may be any.
        self.auth_header.as_ref().is_some_and(|own| own.eq_ignore_ascii_case("cookie"))
            || names.any(|(own, _)| own.trim() == name)
    }

    /// Whether the entry sends this parameter itself, so that a model is not asked for it.
    pub(super) fn supplies(&self, input: &Input) -> bool {
        match input.place {
            Place::Header => self.sets_header(&input.sent_as),
            Place::Query => self.sets_query(&input.sent_as),
            Place::Cookie => self.sets_cookie(&input.sent_as),
            _ => false,
        }
    }
}

pub(super) struct Operation {
    api: Arc<Api>,
    route: Route,
    /// The error is why the tool is withheld.
    plan: OnceLock<Result<Plan, String>>,
    /// This is made for the first call.
    endpoint: OnceLock<Box<(Endpoint, Rivals)>>,
}

impl Operation {
    pub(super) fn new(api: &Arc<Api>, route: Route) -> Self {
        Self { api: Arc::clone(api), route, plan: OnceLock::new(), endpoint: OnceLock::new() }
    }

    fn plan(&self) -> Result<&Plan, &str> {
        let unusable = |broken: Broken| format!("its operation, `{}`, cannot be used: {broken}", self.route);
        self.plan
            .get_or_init(|| Plan::of(&self.api, &self.route).map_err(unusable))
            .as_ref()
            .map_err(String::as_str)
    }

    /// Reads the text of a call's arguments, and returns them with the endpoint that they are for.
    fn read<'a>(&self, text: &'a str) -> Result<(&Endpoint, Arguments<'a>)> {
        let plan = self.plan().map_err(Error::new)?;
        let mut arguments = ArgumentReader { defaults: None }.read(text)?;
        choose_patch(plan, &mut arguments.value)?;
        let make = || (self.make_endpoint(plan), Rivals::of(&self.api.types.document, &self.route));
        let (endpoint, rivals) = &**self.endpoint.get_or_init(|| Box::new(make()));
        rivals.check(&self.route, plan, &arguments.value)?;
        Ok((endpoint, arguments))
    }

    pub(super) fn describe(&self, text: &str, ctx: &Context) -> Result<String> {
        let (endpoint, arguments) = self.read(text)?;
        endpoint.describe(&arguments.value, ctx)
    }

    pub(super) fn assess(&self, text: &str, ctx: &Context) -> Result<Verdict> {
        if !self.plan().is_ok_and(Plan::has_files) {
            return Ok(Verdict::allow());
        }
        let (endpoint, arguments) = self.read(text)?;
        endpoint.assessor().map_or(Ok(Verdict::allow()), |assess| assess(endpoint, &arguments.value, ctx))
    }

    fn located(&self) -> Option<Located<'_>> {
        self.route.locate(&self.api.types.document).ok()
    }

    fn accepted(&self) -> Option<String> {
        replies::json_type(self.located()?)
    }

    fn make_endpoint(&self, plan: &Plan) -> Endpoint {
        let api = &self.api;
        let slot = |input: &Input| {
            Slot::of(&input.name, &input.sent_as, input.default.clone(), input.writing.clone())
        };
        let placed = |place| plan.inputs.iter().filter(move |input| input.place == place);
        let named = |place| placed(place).map(|input| (input.sent_as.clone(), Template::of(slot(input))));
        let fixed = |(name, text): &(String, String)| (name.clone(), Template::of_variables(text));
        let in_path = |piece| match piece {
            Piece::Text(text) => Some(Part::Text(text.to_owned())),
            Piece::Parameter(name, _) => placed(Place::Path)
                .find(|input| input.sent_as == name)
                .map(|input| Part::Parameter(slot(input))),
        };
        let accept = self
            .accepted()
            .filter(|_| !api.sets_header("accept"))
            .map(|kind| ("Accept".to_owned(), Template::fixed(kind)));
        let body = plan.body.as_ref().map(|sending| match placed(Place::Body).next() {
            Some(whole) if sending.is_raw => Body::Raw(slot(whole)),
            Some(whole) => Body::Text(Template::of(slot(whole))),
            None => Body::Spread(Spread {
                fields: named(Place::Field).collect(),
                parameters: sending
                    .others
                    .as_ref()
                    .map(|_| plan.inputs.iter().map(|input| input.name.clone()).collect()),
                is_required: sending.is_required,
            }),
        });
        let stated = || plan.body.as_ref()?.media_type.clone().map(Template::fixed);
        Endpoint {
            method: match self.route.method {
                "get" => Method::Get,
                "head" => Method::Head,
                "put" => Method::Put,
                "patch" => Method::Patch,
                "delete" => Method::Delete,
                "options" => Method::Options,
                _ => Method::Post,
            },
            base: self.located().map(|located| api.base(located)),
            url: Template {
                parts: pieces(&self.route.path).into_iter().flatten().filter_map(in_path).collect(),
            },
            query: named(Place::Query)
                .chain(api.query.iter().map(fixed))
                .map(|(name, value)| QueryEntry::of(&name, value))
                .collect(),
            headers: api.headers.iter().map(fixed).chain(accept).chain(named(Place::Header)).collect(),
            cookies: placed(Place::Cookie).map(|input| (input.sent_as.clone(), slot(input))).collect(),
            body,
            media_type: named(Place::MediaType).map(|(_, chosen)| chosen).next().or_else(stated),
            syntax: plan.body.as_ref().map_or(Syntax::Json, |sending| sending.syntax),
            fields: plan.body.as_ref().map(|sending| sending.fields.clone()).unwrap_or_default(),
            pick: None,
            service: Arc::clone(&api.service),
        }
    }
}

impl Plan {
    fn has_files(&self) -> bool {
        let of_fields = self.body.iter().flat_map(|sending| sending.fields.values());
        self.inputs.iter().map(|input| &input.writing).chain(of_fields).any(|writing| writing.is_file)
    }
}

/// Fills in the kind of patch that a call has left out, and refuses one that its body cannot be.
fn choose_patch(plan: &Plan, arguments: &mut Value) -> Result<()> {
    let name = |place| plan.inputs.iter().find(|input| input.place == place).map(|input| input.name.as_str());
    let (Some(kind), Some(body), Some(sending)) = (name(Place::MediaType), name(Place::Body), &plan.body)
    else {
        return Ok(());
    };
    let is_list = arguments[body].is_array();
    let suits = |patch: &str| (patch == JSON_PATCH) == is_list;
    match arguments[kind].as_str() {
        Some(chosen) if suits(chosen) || arguments[body].is_null() => {}
        Some(chosen) => {
            let form = if is_list { "an object" } else { "a list of operations" };
            return Err(Error::invalid_arguments(format!("under `{chosen}`, `{body}` has to be {form}")));
        }
        None => {
            arguments[kind] =
                json!(sending.patches.iter().find(|patch| suits(patch)).or(sending.patches.first()))
        }
    }
    Ok(())
}

impl Generated for Operation {
    fn schema(&self) -> Result<&Arc<Value>, &str> {
        self.plan().map(|plan| &plan.schema)
    }

    fn types(&self, part: &Value) -> SharedTypes {
        self.api.types.needed_by(part)
    }

    fn parameters_called(&self, name: &str) -> Vec<&str> {
        let inputs = self.plan().into_iter().flat_map(|plan| &plan.inputs);
        inputs
            .filter(|input| input.sent_as.eq_ignore_ascii_case(name))
            .map(|input| input.name.as_str())
            .collect()
    }

    fn holder_of(&self, name: &str) -> Option<&str> {
        let plan = self.plan().ok()?;
        let body = plan.inputs.iter().find(|input| input.place == Place::Body)?;
        self.api.types.has_field(&plan.schema["properties"][&body.name], name).then_some(&body.name)
    }

    fn returned_at(&self, path: &str) -> Returned<'_> {
        replies::look_up(self.located().map(replies::schemas).unwrap_or_default(), path)
    }

    /// A parameter is listed only if it is not sent as its schema and the route suggest, since one that comes or goes
    /// is reported as that.
    fn record(&self) -> Value {
        let Ok(plan) = self.plan() else { return Value::Null };
        let mut sent = BTreeMap::new();
        for Input { name, sent_as, place, writing, default, .. } in &plan.inputs {
            let (style, explode) =
                if *place == Place::Path { (Style::Simple, false) } else { (Style::Form, true) };
            let usual = Writing { style: Some(style), explode: Some(explode), ..Writing::default() };
            let is_usual = match place {
                Place::Path => *writing == usual,
                Place::Query => *writing == usual && plan.body.is_none(),
                Place::Field | Place::Body | Place::MediaType => *writing == Writing::default(),
                Place::Header | Place::Cookie => false,
            };
            if !is_usual || name != sent_as || default.is_some() {
                let mut record = json!({ "in": place });
                let others =
                    [("as", (name != sent_as).then(|| json!(sent_as))), ("default", default.clone())];
                let written = json!(writing).as_object().cloned().unwrap_or_default();
                for (key, value) in others
                    .into_iter()
                    .filter_map(|(key, value)| Some((key.to_owned(), value?)))
                    .chain(written)
                {
                    record[key] = value;
                }
                sent.insert(name, record);
            }
        }
        let body = plan.body.as_ref().map(|sending| body_record(sending, plan));
        let server = self.located().and_then(servers::own);
        json!({ "request": self.route.to_string(), "server": server, "accept": self.accepted(), "body": body, "sent": sent })
    }

    fn provenance(&self) -> (Origin, String) {
        let place = self.route.locate(&self.api.types.document).map(|found| found.operation.origin());
        (place.unwrap_or_else(|broken| broken.origin), format!("the operation `{}`", self.route))
    }

    fn run<'a>(self: Arc<Self>, text: &'a str, ctx: &'a Context) -> BoxFuture<'a, Handled> {
        Box::pin(async move {
            let (endpoint, arguments) = self.read(text).map_err(Failure::Refused)?;
            declared::run(endpoint, &arguments, ctx).await
        })
    }
}

fn body_record(sending: &Sending, plan: &Plan) -> Value {
    let is_whole = plan.inputs.iter().any(|input| input.place == Place::Body);
    let mut record = json!({ "type": sending.media_type, "required": sending.is_required });
    if is_whole {
        record["whole"] = if sending.is_raw { "raw".into() } else { json!(sending.fields) };
    }
    record
}
