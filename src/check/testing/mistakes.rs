//! Finds what is wrong with a test that fits the format, without running it. Most are ways in which it could not fail.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::file::{Case, TestFile};
use super::json;
use super::keys::{Exchange, Expect, ExpectedRequest, Reply};
use crate::engine::ext::{Catalog, variables};
use crate::sys::json::pointer::step;
use crate::sys::text::name::nearest;
use crate::sys::text::show::excerpt;
use crate::{Code, Diagnostic};

/// How many wrong names get a suggestion. Each costs a pass over all the names.
const MAX_SUGGESTIONS: usize = 200;

/// Returns the mistakes of each test of `file`. Names are judged only if there is a `catalog`.
pub(super) fn of(file: &TestFile, catalog: Option<&Catalog>) -> Vec<Vec<Diagnostic>> {
    let mut first_of_name = HashMap::new();
    let mut suggestions = MAX_SUGGESTIONS;
    let judge = |case| {
        let mut finder = Finder { case, suggestions: &mut suggestions, has_blanks: false, found: Vec::new() };
        finder.name(*first_of_name.entry(case.name()).or_insert(case));
        finder.test();
        if let Some(catalog) = catalog {
            finder.names(catalog);
        }
        finder.found
    };
    file.cases().map(judge).collect()
}

struct Finder<'a> {
    case: Case<'a>,
    suggestions: &'a mut usize,
    /// Whether a key was written with no value, so that its absence is no second mistake.
    has_blanks: bool,
    found: Vec<Diagnostic>,
}

impl Finder<'_> {
    fn error(&mut self, code: Code, pointer: &str, message: impl Into<String>, help: impl Into<String>) {
        self.found.push(Diagnostic::error(code, self.case.at(pointer), message, help));
    }

    fn invalid(&mut self, pointer: &str, message: impl Into<String>, help: impl Into<String>) {
        self.error(Code::InvalidValue, pointer, message, help);
    }

    /// Whether a part at `pointer` has been reported and left out, so that its absence is no second mistake.
    fn is_damaged(&self, pointer: &str) -> bool {
        self.case.file.yaml.is_damaged(&self.case.pointer(pointer))
    }

    /// Reports each of the keys under `parent` that is written with no value. Each comes with whether it has one.
    fn blanks(&mut self, parent: &str, keys: &[(&str, bool)]) {
        for (key, _) in keys.iter().filter(|(_, has_value)| !has_value) {
            let pointer = format!("{parent}/{key}");
            if self.case.file.yaml.find(&self.case.pointer(&pointer)).is_some() && !self.is_damaged(&pointer)
            {
                self.invalid(&pointer, format!("`{key}` has no value"), "give it one, or remove it");
                self.has_blanks = true;
            }
        }
    }

    /// `first` is the first test of the file that has this one's name.
    fn name(&mut self, first: Case<'_>) {
        if self.case.name().trim().is_empty() {
            if !self.is_damaged("") {
                self.invalid(
                    "/name",
                    "the test has no name",
                    "add `name`, and say there what the test shows",
                );
            }
        } else if first.index != self.case.index {
            let message = format!("the test on line {} has this name too", first.at("").line);
            self.invalid("/name", message, "give each test a name of its own");
        }
    }

    fn test(&mut self) {
        let test = self.case.test;
        self.blanks("", &[("toolsets", test.toolsets.is_some()), ("call", test.call.is_some())]);
        for (name, value) in test.variables() {
            self.variable(&name, &value);
        }
        for (index, exchange) in test.exchanges().iter().enumerate() {
            self.exchange(&format!("/http/{index}"), exchange);
        }
        if let Some(expect) = &test.expect {
            self.expect(expect);
        }
        if !self.is_damaged("") && !self.has_blanks {
            self.parts_together();
        }
    }

    fn variable(&mut self, name: &str, value: &str) {
        let pointer = format!("/env/{}", step(name));
        if !variables::is_name(name) && variables::file_of(name).is_none() {
            let help = "use ASCII letters, digits and `_`, or `file:PATH` for the text of a file";
            self.invalid(&pointer, format!("`{}` cannot name a variable", excerpt(name)), help);
        } else if variables::required(value).next().is_some() {
            let message = "a test's `env` reads no variable, so this is the value as it is written";
            let help = "write a dummy value, or leave the variable out to get a stand-in";
            self.found.push(Diagnostic::warning(Code::NoEffect, self.case.at(&pointer), message, help));
        }
    }

    fn expect(&mut self, expect: &Expect) {
        let Expect { offered, withheld, verdict, refused, status, json, contains, lacks } = expect;
        let keys = [
            ("offered", offered.is_some()),
            ("withheld", withheld.is_some()),
            ("verdict", verdict.is_some()),
            ("refused", refused.is_some()),
            ("status", status.is_some()),
            ("json", json.is_some()),
            ("contains", contains.is_some()),
            ("lacks", lacks.is_some()),
        ];
        self.blanks("/expect", &keys);
        for (key, texts) in [("contains", contains), ("lacks", lacks)] {
            let Some(texts) = texts.as_ref().map(|texts| texts.all()) else { continue };
            if texts.is_empty() || texts.iter().any(String::is_empty) {
                self.invalid(
                    &format!("/expect/{key}"),
                    format!("`{key}` is empty"),
                    "give the text to look for",
                );
            }
        }
        self.empty_json("/expect", json.as_ref());
        if *refused == Some(true) && verdict.is_some() {
            let message = "a call whose arguments are refused has no verdict";
            self.invalid("/expect/verdict", message, "remove `verdict` or `refused`");
        }
    }

    fn empty_json(&mut self, parent: &str, json: Option<&Value>) {
        if json == Some(&json!({})) {
            self.invalid(
                &format!("{parent}/json"),
                "`{}` is a part of every object",
                "name the keys that matter",
            );
        }
    }

    /// Finds the keys that mean nothing without another.
    fn parts_together(&mut self) {
        let test = self.case.test;
        let needs_call =
            test.expect.as_ref().is_some_and(|expect| expect.needs_verdict() || expect.needs_result());
        let names_tools = test.expect.as_ref().is_some_and(|expect| expect.offers().next().is_some());
        let has_exchanges = !test.exchanges().is_empty();
        if !needs_call && !names_tools {
            let help = "add `expect`, with `offered`, `withheld`, `verdict`, `refused`, `status`, `json`, `contains` or `lacks`";
            self.invalid("/expect", "the test expects nothing", help);
        } else if test.call.is_none() && (needs_call || test.arguments.is_some() || has_exchanges) {
            self.invalid(
                "",
                "the test is about a call, and names no tool",
                "add `call`, with the tool's name",
            );
        } else if test.call.is_some() && !needs_call {
            let help = "expect a `verdict` or a `status`, or remove `call`";
            self.invalid("/call", "the test expects nothing of its call", help);
        } else if has_exchanges && !test.runs_call() {
            let help = "expect a `status` too, or remove `http`";
            self.invalid("/http", "`http` is never used, since nothing runs for a verdict", help);
        } else if has_exchanges && test.live {
            let message = "`http` is never used, since a live test reaches the real service";
            self.invalid("/http", message, "remove `http` or `live`");
        }
    }

    fn exchange(&mut self, pointer: &str, exchange: &Exchange) {
        if let Some(request) = &exchange.request {
            self.request(&format!("{pointer}/request"), request);
        }
        match &exchange.reply {
            Some(reply) => self.reply(&format!("{pointer}/reply"), reply),
            None if self.is_damaged(pointer) => {}
            None => {
                let help = "add `reply`, or remove all of `http` and have `--record` fill it in";
                self.invalid(pointer, "this request has no reply", help);
            }
        }
    }

    fn request(&mut self, pointer: &str, request: &ExpectedRequest) {
        let ExpectedRequest { method, path, json, text, .. } = request;
        let keys = [
            ("method", method.is_some()),
            ("path", path.is_some()),
            ("json", json.is_some()),
            ("text", text.is_some()),
        ];
        self.blanks(pointer, &keys);
        self.empty_json(pointer, json.as_ref());
        if path.as_ref().is_some_and(|path| !path.starts_with(['/', '$']) || path.contains('?')) {
            let help = "start it with `/`, leave out the host, and put the query under `query`";
            self.invalid(&format!("{pointer}/path"), "this is not the path of a URL", help);
        }
        json::each_text(&mut json!(request), &mut |text| {
            if let Err(message) = variables::pieces(text) {
                self.error(Code::InvalidTemplate, pointer, message, variables::HELP);
            }
        });
    }

    fn reply(&mut self, pointer: &str, reply: &Reply) {
        let bodies = [
            ("json", reply.json.is_some()),
            ("text", reply.text.is_some()),
            ("base64", reply.base64.is_some()),
        ];
        self.blanks(pointer, &bodies);
        if bodies.iter().filter(|(_, is_given)| *is_given).count() > 1 {
            self.invalid(
                pointer,
                "the reply has more than one body",
                "keep one of `json`, `text` and `base64`",
            );
        }
        if reply.base64.as_ref().is_some_and(|text| BASE64_STANDARD.decode(text).is_err()) {
            let help = "write it on one line, with its padding";
            self.invalid(&format!("{pointer}/base64"), "this is not Base64", help);
        }
        for (name, value) in reply.headers.iter().flatten() {
            let is_name =
                !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b));
            if !is_name || value.contains(|c: char| c.is_ascii_control() && c != '\t') {
                let message = format!("`{}` cannot be sent as a header", excerpt(name));
                let help = "name it with ASCII letters, digits and `-`, and write its value on one line";
                self.invalid(&format!("{pointer}/headers/{}", step(name)), message, help);
            }
        }
    }

    fn names(&mut self, catalog: &Catalog) {
        let test = self.case.test;
        for (index, name) in test.toolsets.iter().flatten().enumerate() {
            if !catalog.has_toolset(name) {
                let help =
                    self.suggest(name, catalog.toolset_names(), "the `list` command shows the toolsets");
                let message = format!("there is no toolset called `{}`", excerpt(name));
                self.error(Code::UnknownToolset, &format!("/toolsets/{index}"), message, help);
            }
        }
        let offers = test.expect.iter().flat_map(Expect::offers).map(|(name, pointer, _)| (name, pointer));
        let called = test.call.as_deref().map(|name| (name, "/call".to_owned()));
        for (name, pointer) in offers.chain(called) {
            // The tools of a server that the lock file lacks are known only once the test has started it.
            if catalog.knows(name)
                || catalog.server_behind(name).is_some()
                || catalog.why_left_out(name).is_some()
            {
                continue;
            }
            let help = if catalog.has_toolset(name) {
                "that is a toolset: name its tools".to_owned()
            } else {
                self.suggest(
                    name,
                    catalog.tools().map(|tool| tool.name()),
                    "the `list` command shows the tools",
                )
            };
            self.error(
                Code::UnknownTool,
                &pointer,
                format!("there is no tool called `{}`", excerpt(name)),
                help,
            );
        }
    }

    fn suggest<'n>(&mut self, wrong: &str, known: impl Iterator<Item = &'n str>, otherwise: &str) -> String {
        *self.suggestions = self.suggestions.saturating_sub(1);
        let near = (*self.suggestions > 0).then(|| nearest(wrong, known)).flatten();
        near.map_or_else(|| otherwise.to_owned(), |near| format!("did you mean `{near}`?"))
    }
}
