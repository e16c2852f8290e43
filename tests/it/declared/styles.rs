//! A parameter's `style`, `explode` and `allow_slash`.

use serde_json::{Value, json};

use super::service::Service;
use super::{assert_clean, assert_found};
use crate::support::assert_has;

const LIST: &str = "items: { type: string }";
const OBJECT: &str = "type: object";

const IN_PATH: &str = "url: '${BASE}/x/{{ p }}'";
const IN_QUERY: &str = "url: '${BASE}/x', query: { p: '{{ p }}' }";
const IN_HEADER: &str = "url: '${BASE}/x', headers: { X-P: '{{ p }}' }";
const IN_FORM: &str = "method: POST, url: '${BASE}/x', body: { p: '{{ p }}' }, \
                       headers: { Content-Type: application/x-www-form-urlencoded }";
const IN_JSON: &str = "method: POST, url: '${BASE}/x', body: { p: '{{ p }}' }";

/// A tool whose one parameter, `p`, has these `keys`.
fn tool(keys: &str, http: &str) -> String {
    format!("parameters: {{ p: {{ {keys} }} }}, http: {{ {http} }}")
}

#[test]
fn each_style_is_written_as_openapi_has_it() {
    let (list, object) = (json!(["a", "b&c"]), json!({ "k": "a", "n": 2 }));
    for (http, style, of_list, of_object) in [
        (IN_PATH, "style: simple", "/x/a,b%26c ", "/x/k,a,n,2 "),
        (IN_PATH, "explode: true", "/x/a,b%26c ", "/x/k=a,n=2 "),
        (IN_PATH, "style: label", "/x/.a,b%26c ", "/x/.k,a,n,2 "),
        (IN_PATH, "style: label, explode: true", "/x/.a.b%26c ", "/x/.k=a.n=2 "),
        (IN_PATH, "style: matrix", "/x/;p=a,b%26c ", "/x/;p=k,a,n,2 "),
        (IN_PATH, "style: matrix, explode: true", "/x/;p=a;p=b%26c ", "/x/;k=a;n=2 "),
        (IN_QUERY, "style: form", "?p=a&p=b%26c ", "?k=a&n=2 "),
        (IN_QUERY, "explode: false", "?p=a,b%26c ", "?p=k,a,n,2 "),
        (IN_QUERY, "style: spaceDelimited", "?p=a%20b%26c ", "?p=k%20a%20n%202 "),
        (IN_QUERY, "style: pipeDelimited", "?p=a%7Cb%26c ", "?p=k%7Ca%7Cn%7C2 "),
        (IN_QUERY, "style: deepObject", "?p%5B0%5D=a&p%5B1%5D=b%26c ", "?p%5Bk%5D=a&p%5Bn%5D=2 "),
        (IN_HEADER, "style: simple", "x-p: a,b&c\r", "x-p: k,a,n,2\r"),
        (IN_HEADER, "explode: true", "x-p: a,b&c\r", "x-p: k=a,n=2\r"),
        (IN_FORM, "explode: false", "\np=a,b%26c", "\np=k,a,n,2"),
        (IN_FORM, "style: deepObject", "\np%5B0%5D=a&p%5B1%5D=b%26c", "\np%5Bk%5D=a&p%5Bn%5D=2"),
    ] {
        for (kind, value, written) in [(LIST, &list, of_list), (OBJECT, &object, of_object)] {
            let keys = tool(&format!("{kind}, {style}"), http);
            assert_clean(&keys);
            assert_has(Service::agreeing(&keys).sent(json!({ "p": value })), written);
        }
    }
}

#[test]
fn a_value_that_would_become_syntax_or_another_parameter_is_refused() {
    let beside = "url: '${BASE}/x?team=ours', query: { p: '{{ p }}', limit: '5' }, \
                  auth: { query: { name: key, value: '${BASE}' } }";
    let cases: [(&str, &str, &str, &[Value]); 6] = [
        (LIST, "style: pipeDelimited", IN_QUERY, &[json!(["a|b"])]),
        (LIST, "style: simple", IN_HEADER, &[json!(["a,b"]), json!(["a\r\nx-admin: 1"])]),
        (LIST, "style: label", IN_PATH, &[json!(["."]), json!([""])]),
        (OBJECT, "style: simple", IN_HEADER, &[json!({ "a\nb": 1 })]),
        (OBJECT, "style: deepObject", IN_QUERY, &[json!({ "a][b": 1 }), json!({ "": 1 })]),
        (
            OBJECT,
            "explode: true",
            beside,
            &[json!({ "team": 1 }), json!({ "LIMIT[]": 9 }), json!({ "key": 1 })],
        ),
    ];
    for (kind, style, http, values) in cases {
        let service = Service::agreeing(&tool(&format!("{kind}, {style}"), http));
        values.iter().for_each(|value| service.assert_refuses(json!({ "p": value })));
    }
}

#[test]
fn allow_slash_lets_a_value_be_several_segments_that_all_lead_down() {
    let http = "url: '${BASE}/x/{{ p }}/raw'";
    assert_has(
        Service::agreeing(&tool("type: string", http)).sent(json!({ "p": "a/b" })),
        "GET /x/a%2Fb/raw ",
    );
    let service = Service::agreeing(&tool("allow_slash: true", http));
    for (value, written) in
        [("src/a b.rs", "src/a%20b.rs"), ("a/..b/.c", "a/..b/.c"), ("a%2Fb/c?d#e", "a%252Fb/c%3Fd%23e")]
    {
        assert_has(service.sent(json!({ "p": value })), &format!("GET /x/{written}/raw "));
    }
    for value in
        ["", "/", "/a", "a/", "a//b", "..", "../a", "a/..", "a/./b", "a/%2e%2E/b", r"a/..\b", "a/..;/b"]
    {
        service.assert_refuses(json!({ "p": value }));
    }
}

#[test]
fn a_style_that_its_place_cannot_have_is_an_error() {
    let among_words = "url: '${BASE}/x', query: { p: 'id:{{ p }}' }";
    for (style, http, help) in [
        ("style: form", IN_PATH, "use `simple`, `label` or `matrix`"),
        ("style: matrix", IN_HEADER, "use `simple`"),
        ("style: label", IN_QUERY, "use `form`"),
        ("style: simple", IN_FORM, "use `form`"),
        ("explode: false", among_words, "make it the whole value"),
        ("style: deepobject", IN_QUERY, "deepObject"),
    ] {
        assert_found(&tool(&format!("{LIST}, {style}"), http), "error", help);
    }
}

#[test]
fn a_key_that_nothing_goes_by_is_warned_of() {
    for keys in [
        tool("allow_slash: true", IN_QUERY),
        tool(&format!("{LIST}, style: form"), IN_JSON),
        tool(&format!("{LIST}, explode: false"), IN_JSON),
        tool("format: binary", IN_QUERY),
        "parameters: { p: { allow_slash: true } }, command: [cat]".into(),
        "parameters: { p: { format: binary } }, command: [cat]".into(),
        format!("parameters: {{ p: {{ {LIST}, style: form }} }}, command: [cat]"),
    ] {
        assert_found(&keys, "warning no-effect", "remove it");
    }
}
