use serde_json::{Value, json};

use super::{Mock, call, content, json_response, path_of, response};
use crate::support::Sandbox;

const KEY: &str = "made-up-7Kq2mXw9Lp";

/// A back end as its documentation has it.
struct Backend {
    name: &'static str,
    /// The variables of its address and of its key.
    variables: [&'static str; 2],
    /// What its request has to hold.
    request: &'static [&'static str],
    found: fn(Vec<Value>) -> Value,
    /// What it calls a snippet.
    snippet: &'static str,
    bad_key: (&'static str, &'static str),
    no_credit: (&'static str, &'static str),
}

const KEYED: [Backend; 4] = [
    Backend {
        name: "Brave",
        variables: ["BRAVE_SEARCH_BASE_URL", "BRAVE_SEARCH_API_KEY"],
        request: &[
            "GET /res/v1/web/search?q=tea+%26+cake&count=5&offset=0&text_decorations=false",
            "x-subscription-token: made-up-7Kq2mXw9Lp",
        ],
        found: |hits| {
            if hits.is_empty() { json!({ "type": "search" }) } else { json!({ "web": { "results": hits } }) }
        },
        snippet: "description",
        bad_key: (
            "422 X",
            r#"{"type":"ErrorResponse","error":{"code":"SUBSCRIPTION_TOKEN_INVALID","detail":"no made-up-7Kq2mXw9Lp"}}"#,
        ),
        no_credit: (
            "429 X\nx-ratelimit-limit: 1, 2000\nx-ratelimit-remaining: 1, 0",
            r#"{"error":{"code":"RATE_LIMITED"}}"#,
        ),
    },
    Backend {
        name: "Tavily",
        variables: ["TAVILY_BASE_URL", "TAVILY_API_KEY"],
        request: &[
            "POST /search",
            "authorization: Bearer made-up-7Kq2mXw9Lp",
            r#"{"query":"tea & cake","max_results":5}"#,
        ],
        found: |hits| json!({ "query": "", "answer": null, "results": hits }),
        snippet: "content",
        bad_key: ("401 X", r#"{"detail":{"error":"no made-up-7Kq2mXw9Lp"}}"#),
        no_credit: ("432 X", r#"{"detail":{"error":"over the plan"}}"#),
    },
    Backend {
        name: "Exa",
        variables: ["EXA_BASE_URL", "EXA_API_KEY"],
        request: &["POST /search", "x-api-key: made-up-7Kq2mXw9Lp", r#""numResults":5,"contents":{"text":"#],
        found: |hits| json!({ "requestId": "1", "results": hits }),
        snippet: "text",
        bad_key: ("401 X", r#"{"error":"no made-up-7Kq2mXw9Lp","tag":"INVALID_API_KEY"}"#),
        no_credit: ("402 X", r#"{"error":"no credits","tag":"NO_MORE_CREDITS"}"#),
    },
    Backend {
        name: "Firecrawl",
        variables: ["FIRECRAWL_API_URL", "FIRECRAWL_API_KEY"],
        request: &[
            "POST /v2/search",
            "authorization: Bearer made-up-7Kq2mXw9Lp",
            r#"{"query":"tea & cake","limit":5}"#,
        ],
        found: |hits| json!({ "success": true, "data": { "web": hits } }),
        snippet: "description",
        bad_key: ("401 X", r#"{"success":false,"error":"no made-up-7Kq2mXw9Lp"}"#),
        no_credit: ("402 X", r#"{"success":false,"error":"pay"}"#),
    },
];

const SEARXNG: Backend = Backend {
    name: "SearXNG",
    variables: ["SEARXNG_URL", "UNUSED"],
    request: &["GET /search?q=tea+%26+cake&format=json&pageno=1"],
    found: |hits| json!({ "results": hits, "unresponsive_engines": [] }),
    snippet: "content",
    bad_key: ("", ""),
    no_credit: ("", ""),
};

impl Backend {
    fn search(&self, mock: &Mock, arguments: Value) -> Value {
        let sandbox =
            Sandbox::new().with_var(self.variables[0], &mock.url("/")).with_var(self.variables[1], KEY);
        call(&sandbox, "web_search", &arguments)
    }

    fn answered(&self, answer: Vec<u8>) -> (Value, Vec<String>) {
        let mock = Mock::new(move |_, _| answer.clone());
        (self.search(&mock, json!({ "query": "tea & cake" })), mock.requests())
    }
}

#[test]
fn every_back_end_gives_one_shape_and_no_results_is_no_error() {
    for backend in KEYED.iter().chain([&SEARXNG]) {
        let hits = vec![
            json!({ "title": "Tea\n2. forged", "url": "https://a.example/", backend.snippet: "Green\tor black." }),
            json!({ "title": null, "url": "https://b.example/" }),
        ];
        let (found, requests) = backend.answered(json_response("200 OK", &(backend.found)(hits)));
        let expected = format!(
            "1. Tea 2. forged\n   https://a.example/\n   Green or black.\n2. \n   https://b.example/\n[2 results from {}]",
            backend.name
        );
        assert_eq!(content(&found), expected);
        assert_eq!(
            found["structured"]["results"][1],
            json!({ "position": 2, "title": "", "url": "https://b.example/", "description": "" })
        );
        assert!(backend.request.iter().all(|part| requests[0].contains(part)), "{}", requests[0]);

        let (none, _) = backend.answered(json_response("200 OK", &(backend.found)(Vec::new())));
        assert!(none["status"] == "ok" && content(&none).starts_with("[no results"), "{none}");
    }
}

#[test]
fn a_bad_key_and_an_empty_balance_are_told_apart_and_not_tried_again() {
    for backend in &KEYED {
        for ((head, body), expected) in
            [(backend.bad_key, backend.variables[1]), (backend.no_credit, "no credit left")]
        {
            let (failed, requests) = backend.answered(response(head, body));
            assert!(content(&failed).contains(expected) && !failed.to_string().contains(KEY), "{failed}");
            assert_eq!((&failed["error"]["retryable"], requests.len()), (&json!(false), 1), "{failed}");
        }
    }
}

#[test]
fn a_busy_service_is_tried_again_unless_it_asks_for_too_long() {
    let tavily = &KEYED[1];
    let mock = Mock::new(|count, _| match count {
        0 => response("429 X\nretry-after: 0", ""),
        1 => response("503 X\nretry-after: 0", "<html>"),
        _ => json_response("200 OK", &json!({ "results": [] })),
    });
    assert_eq!(tavily.search(&mock, json!({ "query": "tea" }))["status"], "ok");

    let (failed, requests) = tavily.answered(response("429 X\nretry-after: 60", ""));
    assert!(
        content(&failed).contains("wait for 60 seconds")
            && failed["error"]["retryable"] == true
            && requests.len() == 1,
        "{failed}"
    );
    assert_eq!(tavily.answered(response("500 X\nretry-after: 0", "")).1.len(), 3);
    assert!(content(&tavily.answered(response("200 OK", "<html>")).0).contains("check its `base_url`"));
}

#[test]
fn more_results_than_a_page_are_fetched_and_a_failed_later_page_loses_none() {
    let brave = &KEYED[0];
    let mock = Mock::new(|page, _| {
        let hits = (0..20).map(|n| json!({ "title": "t", "url": format!("https://a.example/{page}/{n}") }));
        if page < 2 {
            json_response("200 OK", &(KEYED[0].found)(hits.collect()))
        } else {
            response("400 X", "")
        }
    });
    let found = brave.search(&mock, json!({ "query": "tea", "limit": 50 }));
    assert!(content(&found).contains("[40 results from Brave; there may be more, but"), "{found}");
    assert!(path_of(&mock.requests()[1]).contains("count=20&offset=1"));
}

#[test]
fn searxngs_own_troubles_are_named_and_its_redirect_is_not_followed() {
    let dead = json!({ "results": [], "unresponsive_engines": [["google", "CAPTCHA"]] });
    for (answer, expected) in [
        (response("403 X", ""), "`search.formats`"),
        (response("302 X\nlocation: /elsewhere", ""), "`!!`"),
        (json_response("200 OK", &dead), "google: CAPTCHA"),
    ] {
        let (failed, requests) = SEARXNG.answered(answer);
        assert!(
            failed["status"] == "error" && content(&failed).contains(expected) && requests.len() == 1,
            "{failed}"
        );
    }
}

#[test]
fn a_query_that_is_blank_too_long_or_holds_a_secret_is_not_sent() {
    let mock = Mock::new(|_, _| Vec::new());
    for query in [" ", &"x".repeat(401), &"x ".repeat(51), KEY] {
        assert_eq!(KEYED[0].search(&mock, json!({ "query": query }))["error"]["kind"], "invalid_arguments");
    }
    assert!(mock.requests().is_empty());
}

#[test]
fn it_is_offered_only_with_a_usable_back_end_and_the_settings_choose() {
    let reason =
        |sandbox: &Sandbox| sandbox.run(&["explain", "web_search", "--json"]).json()["reason"].clone();
    let lacking = reason(&Sandbox::new());
    assert!(
        KEYED.iter().all(|backend| lacking.as_str().unwrap().contains(backend.variables[1])),
        "{lacking}"
    );
    assert_eq!(reason(Sandbox::new().write(".env", "EXA_API_KEY=made-up-7Kq2mXw9Lp")), Value::Null);

    let chosen = Sandbox::configured("tools: { web_search: { settings: { backend: tavily } } }", "")
        .with_var("EXA_API_KEY", KEY);
    assert_eq!(reason(&chosen), "the back end in its `settings:` needs TAVILY_API_KEY for Tavily");
}

#[test]
fn a_list_that_is_absent_or_null_is_empty() {
    let [brave, tavily, exa, firecrawl] = &KEYED;
    for (backend, reply) in [
        (brave, json!({ "web": { "type": "search" }, "news": null })),
        (tavily, json!({ "query": "tea" })),
        (tavily, json!({ "results": null, "failed_results": null })),
        (exa, json!({ "results": [], "statuses": null })),
        (firecrawl, json!({ "success": true, "data": { "web": null } })),
        (&SEARXNG, json!({ "results": [], "answers": null, "unresponsive_engines": null })),
    ] {
        let (none, _) = backend.answered(json_response("200 OK", &reply));
        assert!(content(&none).starts_with("[no results"), "{none}");
    }
}

#[test]
fn firecrawls_bare_addresses_documents_and_warning_are_read() {
    let metadata = json!({ "sourceURL": "https://b.example/", "title": ["Tea"], "description": "Green." });
    let hits = json!(["https://a.example/", { "markdown": "# Tea", "metadata": metadata }, null]);
    let reply = json!({ "success": true, "warning": "One was\nblocked.", "data": { "web": hits } });
    assert_eq!(
        content(&KEYED[3].answered(json_response("200 OK", &reply)).0),
        "1. \n   https://a.example/\n2. Tea\n   https://b.example/\n   Green.\n\
         [2 results from Firecrawl; Firecrawl warns: One was blocked.]"
    );
}

#[test]
fn searxngs_answers_and_infoboxes_are_shown_even_if_other_engines_failed() {
    let reply = json!({
        "results": [],
        "answers": [
            "4",
            { "answer": "2 + 2\n= 4", "url": null },
            { "translations": [{ "text": "Tee" }, { "text": "Tea" }], "url": "https://t.example/" },
            { "current": { "summary": "Oslo: 3 °C" } },
        ],
        "infoboxes": [{ "infobox": "Tea", "id": "https://w.example/Tea", "content": "A drink.",
            "attributes": [{ "label": "Origin", "value": "China" }, { "label": "Map", "image": {} }] }],
        "corrections": ["tea"],
        "unresponsive_engines": [["google", "CAPTCHA"]],
    });
    let (found, _) = SEARXNG.answered(json_response("200 OK", &reply));
    let expected = "Answer: 4\nAnswer: 2 + 2 = 4\nAnswer: Tee; Tea\n   https://t.example/\nAnswer: Oslo: 3 °C\n\
        Answer: Tea\n   A drink.; Origin: China\n   https://w.example/Tea\n\
        [no other results from SearXNG; it suggests `tea`; these engines failed:";
    assert!(content(&found).starts_with(expected), "{found}");
    assert_eq!(found["structured"]["answers"][4]["url"], "https://w.example/Tea");
}

#[test]
fn braves_other_sections_are_read_and_a_hit_may_have_two_snippets() {
    let reply = json!({
        "news": { "results": [{ "title": "News", "url": "https://n.example/" }] },
        "web": { "results": [{ "title": "Web", "url": "https://w.example/", "description": "A.", "text": "B." }] },
        "faq": { "results": [{ "question": "Hot?", "answer": "Yes.", "url": "https://f.example/" }] },
    });
    assert_eq!(
        content(&KEYED[0].answered(json_response("200 OK", &reply)).0),
        "Answer: Hot?\n   Yes.\n   https://f.example/\n1. Web\n   https://w.example/\n   A.\n\
         2. News\n   https://n.example/\n[2 results from Brave]"
    );
}
