use std::io::Write;
use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use super::{Mock, call, content, json_response, path_of, response};
use crate::support::Sandbox;

pub(super) const HTML: &str = "200 OK\ncontent-type: text/html";
const TEXT: &str = "200 OK\ncontent-type: text/plain";

/// It may reach `mock`, and has these settings.
pub(super) fn allowing(mock: &Mock, settings: Value) -> Sandbox {
    let tools = json!({ "network": { "allow_hosts": [mock.host, "site.test"] }, "tools": { "web_extract": { "settings": settings } } });
    Sandbox::configured(&tools.to_string(), "")
}

fn extract(sandbox: &Sandbox, urls: &[String]) -> Value {
    call(sandbox, "web_extract", &json!({ "urls": urls }))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn with_no_key_an_article_comes_back_with_its_headings_links_and_table() {
    let page = b"<title>Tea</title><nav><a href=/>Home</a></nav><main><h1>Th\xe9</h1><p>See <a href='../kinds'>the kinds</a>.</p>\
        <table><tr><th>Kind<th>Heat<tr><td>Green<td>80</table></main>";
    let mock = Mock::new(|_, request| match path_of(request) {
        "/old" => response("301 X\nlocation: /guide/tea", ""),
        _ => response(&format!("{HTML}; charset=windows-1252\ncontent-encoding: gzip"), gzip(page)),
    });
    let outcome = extract(&allowing(&mock, json!({})), &[mock.url("/old")]);
    let text = content(&outcome).replace(&mock.url(""), "URL");
    for part in [
        "[1 of 1: URL/old]\n[title: Tea]\n[redirected to URL/guide/tea]",
        "# Thé",
        "[the kinds](URL/kinds)",
        "| Green | 80 |",
    ] {
        assert!(text.contains(part) && !text.contains("Home"), "no {part:?} in {text}");
    }
}

#[test]
fn a_first_page_says_where_the_next_one_is() {
    let mock = Mock::new(|_, request| {
        let link = match path_of(request) {
            "/head" => "<link rel=next href='?page=2'>",
            "/menu" => "<a rel=next href=#slide>More</a><nav><a rel='nofollow Next' href=/2>Next</a></nav>",
            _ => "<link rel=next href=/last><link rel=prev href=/1><a rel=next href=javascript:go()>Go</a>",
        };
        response(HTML, format!("{link}<p>Text"))
    });
    let outcome =
        extract(&allowing(&mock, json!({})), &["/head", "/menu", "/last"].map(|path| mock.url(path)));
    let text = content(&outcome).replace(&mock.url(""), "URL");
    let notes: Vec<_> = text.lines().filter(|line| line.contains("next page")).collect();
    assert_eq!(
        notes,
        ["[there is more: its next page is URL/head?page=2]", "[there is more: its next page is URL/2]"]
    );
}

#[test]
fn a_link_header_says_once_that_there_is_more() {
    let mock = Mock::new(|_, request| match path_of(request) {
        "/rows" => response(
            "200 OK\ncontent-type: application/json\nlink: </0>; rel=prev\nlink: <?page=2>; rel=\"next\"",
            "[1]",
        ),
        "/both" => response(&format!("{HTML}\nlink: </2>; rel=next"), "<link rel=next href=2><p>Text"),
        _ => response(&format!("{TEXT}\nlink: </1>; rel=prev"), "Text"),
    });
    let outcome =
        extract(&allowing(&mock, json!({})), &["/rows", "/both", "/last"].map(|path| mock.url(path)));
    let text = content(&outcome).replace(&mock.url(""), "URL");
    let notes: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("[there is more: ")).collect();
    assert_eq!(notes, ["its next page is URL/rows?page=2]", "its next page is URL/2]"]);
}

#[test]
fn pages_are_fetched_side_by_side_and_each_keeps_its_place() {
    // No page is sent until all have been asked for.
    let all = Arc::new(Barrier::new(7));
    let mock = Mock::new(move |_, request| {
        all.wait();
        if path_of(request) == "/3" {
            response("404 X", "")
        } else {
            response(TEXT, format!("page {}", path_of(request)))
        }
    });
    let mut urls: Vec<_> = (1..=7).map(|number| mock.url(&format!("/{number}"))).collect();
    urls.push("file:///notes.txt".into());
    let outcome = extract(&allowing(&mock, json!({})), &urls);
    let bodies: Vec<_> =
        content(&outcome).split("\n\n").map(|section| section.lines().last().unwrap()).collect();
    assert_eq!(outcome["status"], "ok");
    assert_eq!(bodies[..4], ["page /1", "page /2", "[failed: the server answered 404 Not Found]", "page /4"]);
    assert_eq!(bodies[6..], ["page /7", "[failed: only http and https are allowed, and this is file]"]);
}

#[test]
fn a_long_page_keeps_its_ends_and_the_way_to_the_rest() {
    let page = format!("start {} end", "é".repeat(9000));
    let mock = Mock::new({
        let page = page.clone();
        move |_, _| response(TEXT, &page)
    });
    let sandbox = allowing(&mock, json!({}));
    assert!(content(&extract(&sandbox, &[mock.url("/")])).ends_with(&page));
    let outcome = call(&sandbox, "web_extract", &json!({ "urls": mock.url("/"), "char_limit": 2000 }));
    let text = content(&outcome);
    assert!(
        text.contains("start é")
            && text.ends_with("é end")
            && (1900..=2000).contains(&text.matches('é').count()),
        "{text}"
    );
    assert_eq!(
        sandbox.read(text.split_once("The whole output is in ").unwrap().1.split_once(']').unwrap().0),
        page
    );
}

#[test]
fn size_after_decompression_time_and_redirects_have_limits() {
    let mock = Mock::new(|_, request| match path_of(request) {
        "/bomb" => response(&format!("{TEXT}\ncontent-encoding: gzip"), gzip(&vec![b' '; 3 << 20])),
        "/loop" => response("302 X\nlocation: /loop", ""),
        "/cut" => response(TEXT, "the whole page").split_last().unwrap().1.into(),
        "/odd" => response(&format!("{TEXT}\ncontent-encoding: zstd"), "x"),
        _ => loop {
            std::thread::park();
        },
    });
    let urls = ["/bomb", "/loop", "/cut", "/odd", "/never"].map(|path| mock.url(path));
    let outcome = extract(&allowing(&mock, json!({ "max_mib": 2, "timeout": 3 })), &urls);
    assert_eq!(outcome["status"], "error");
    for why in ["larger than 2 MiB", "more than 10 times", "broke off", "compressed as `zstd`", "within 3s"] {
        assert!(content(&outcome).contains(why), "no {why:?} in {outcome}");
    }
}

#[test]
fn a_host_that_is_not_allowed_is_never_reached_directly_or_by_a_redirect() {
    let private = Mock::new(|_, _| response(TEXT, "private"));
    let target = private.url("/");
    let mock = Mock::new(move |_, _| response(&format!("302 X\nlocation: {target}"), ""));
    let sandbox = allowing(&mock, json!({}));

    let direct = extract(&sandbox, &[private.url("/")]);
    assert!(
        direct["status"] == "denied" && direct["content"].as_str().unwrap().contains("allow_hosts"),
        "{direct}"
    );
    assert!(
        content(&extract(&sandbox, &[mock.url("/")]))
            .contains("it redirects to a URL that is refused: 127.0.0.1 is")
    );
    assert!(private.requests().is_empty());
}

#[test]
fn a_url_that_holds_a_secret_is_not_fetched() {
    let mock = Mock::new(|_, _| response(TEXT, "thanks"));
    let sandbox = allowing(&mock, json!({})).with_var("EXA_API_KEY", "made-up-7Kq2mXw9Lp");
    assert_eq!(extract(&sandbox, &[mock.url("/?k=made%2Dup%2D7Kq2mXw9Lp")])["status"], "denied");
    assert!(mock.requests().is_empty());
}

#[test]
fn the_proxy_variables_count_but_not_for_this_machine() {
    let (proxy, local) =
        (Mock::new(|_, _| response(TEXT, "proxied")), Mock::new(|_, _| response(TEXT, "direct")));
    let sandbox =
        allowing(&local, json!({})).with_var("HTTP_PROXY", &format!("http://me:word@{}", proxy.host));
    let outcome = extract(&sandbox, &["http://site.test/a".into(), local.url("/")]);
    assert!(content(&outcome).contains("proxied") && content(&outcome).ends_with("direct"), "{outcome}");
    let [request] = &proxy.requests()[..] else { panic!("{:?}", proxy.requests()) };
    assert!(
        request.starts_with("GET http://site.test/a ")
            && request.contains("proxy-authorization: Basic bWU6d29yZA=="),
        "{request}"
    );
}

#[test]
fn a_service_reads_the_page_if_one_is_chosen_and_its_failure_inside_a_success_is_told() {
    for (backend, path, found, failed) in [
        (
            "tavily",
            "/extract",
            json!({ "results": [{ "url": "u", "raw_content": "# Tea" }], "failed_results": [] }),
            json!({ "results": [], "failed_results": [{ "url": "u", "error": "404" }] }),
        ),
        (
            "exa",
            "/contents",
            json!({ "results": [{ "url": "u", "text": "# Tea" }], "statuses": [{ "status": "success" }] }),
            json!({ "results": [], "statuses": [{ "status": "error", "error": { "tag": "CRAWL_NOT_FOUND", "httpStatusCode": 404 } }] }),
        ),
        (
            "firecrawl",
            "/v2/scrape",
            json!({ "success": true, "data": { "markdown": "# Tea", "metadata": { "statusCode": 200 } } }),
            json!({ "success": true, "data": { "markdown": "Gone", "metadata": { "statusCode": 404 } } }),
        ),
    ] {
        let mock = Mock::new(move |_, request| {
            json_response("200 OK", if request.contains("site.test/gone") { &failed } else { &found })
        });
        let sandbox = allowing(
            &mock,
            json!({ "backend": backend, backend: { "base_url": mock.url(""), "api_key": "k" } }),
        );
        let outcome = extract(&sandbox, &["http://site.test/tea".into(), "http://site.test/gone".into()]);
        let (first, second) = content(&outcome).split_once("\n\n").unwrap();
        assert!(
            first.ends_with("# Tea") && second.contains("[failed: ") && second.contains("404"),
            "{outcome}"
        );
        assert!(mock.requests().iter().all(|request| path_of(request) == path));
    }
}

#[test]
fn an_entry_of_allow_hosts_that_is_no_host_is_an_error() {
    let sandbox = Sandbox::configured(
        "network: { allow_hosts: ['http://localhost', '10.0.0.0/8', 'a:b', '*', '[::1]:80'] }",
        "",
    );
    assert_eq!(
        sandbox.run(&["check", "--format", "json"]).exits(1).json()["diagnostics"].as_array().unwrap().len(),
        4
    );
}
