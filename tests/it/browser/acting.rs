//! Reading pages and acting on them.

use serde_json::json;

use super::{Surfer, reference};
use crate::support::assert_has_all;

const SIGN_IN: &str = r#"<title>Sign in</title><h1>Tea shop</h1>
<form method=post action=/sign-in>
  <label>User <input name=user value=guest></label>
  <label for=p>Password</label> <input id=p name=password type=password>
  <button>Enter</button>
</form>"#;

const ACCOUNT: &str = r#"<title>Account</title><body style="background:#0a0"><h1>Welcome, Ada</h1>
<form id=order>
  <label>Tea <select name=tea><option>Assam<option>Sencha</select></label>
  <label>Day <input name=day type=date></label>
  <label><input name=gift type=checkbox> Gift</label>
  <textarea name=note aria-label=Note></textarea>
  <button>Order</button>
</form><p id=result></p>
<script>order.onsubmit = async (event) => {
  event.preventDefault();
  if (!confirm("Place the order?")) return;
  const reply = await fetch("/echo", { method: "POST", body: new URLSearchParams(new FormData(order)) });
  result.textContent = "Ordered: " + await reply.text();
}</script>"#;

impl Surfer {
    /// The size of a screenshot and the colour at its lower right, as the browser itself decodes it.
    async fn look(&self, annotate: bool) -> String {
        use base64::prelude::*;
        let outcome =
            self.call("vision", json!({ "question": "What is shown?", "annotate": annotate })).await;
        assert_has_all(outcome.content(), &["What is shown?"]);
        let image = &outcome.media()[0];
        let url = format!("data:{};base64,{}", image.mime_type(), BASE64_STANDARD.encode(image.data()));
        self.evaluate(&format!(
            "fetch({url:?}).then((reply) => reply.blob()).then(createImageBitmap).then((image) => {{
                const canvas = new OffscreenCanvas(1, 1).getContext('2d');
                canvas.drawImage(image, 1 - image.width, 1 - image.height);
                return `${{image.width}}x${{image.height}} ${{canvas.getImageData(0, 0, 1, 1).data}}`;
            }})"
        ))
        .await
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn it_signs_in_fills_a_form_answers_a_dialog_and_reads_the_result() {
    let surfer = Surfer::new(&[("/", SIGN_IN), ("/account", ACCOUNT)]).await;
    assert_has_all(&surfer.open("/account").await, &["<untrusted", "[HTTP 403]", "Sign in first"]);
    let first = surfer.open("/").await;
    assert_has_all(&surfer.look(false).await, &["1280x800 255,255,255"]);
    assert_has_all(&surfer.fill(&first, "User", "ada").await, &[r#""User" = "ada""#]);
    let typed = surfer.fill(&first, "Password", "open sesame").await;
    assert!(typed.contains("(hidden)") && !typed.contains("sesame"), "{typed}");
    let page = surfer.ok("press", json!({ "key": "Enter" })).await;
    assert_has_all(&page, &["h1 Welcome, Ada", "Assam | Sencha"]);
    assert_has_all(&surfer.fails("click", json!({ "ref": reference(&first, "Enter") })).await, &["stale"]);

    let tea = reference(&page, "Tea");
    assert_has_all(&surfer.fails("click", json!({ "ref": tea })).await, &["select box", "browser_type"]);
    assert_has_all(&surfer.fails("type", json!({ "ref": tea, "text": "Cocoa" })).await, &["no such option"]);
    surfer.ok("type", json!({ "ref": &tea[1..], "text": "sencha" })).await;
    assert_has_all(
        &surfer.fails("type", json!({ "ref": reference(&page, "Day"), "text": "soon" })).await,
        &["2030-12-31"],
    );
    surfer.fill(&page, "Day", "2031-05-04").await;
    surfer.fill(&page, "Note", "a\"\né").await;
    assert_has_all(&surfer.click(&page, "Gift").await, &["checked"]);

    assert_has_all(&surfer.click(&page, "Order").await, &["confirm", "Place the order?"]);
    assert_has_all(&surfer.fails("snapshot", json!({})).await, &["browser_dialog"]);
    assert_has_all(&surfer.ok("dialog", json!({ "action": "dismiss" })).await, &["did not change"]);
    surfer.click(&page, "Order").await;
    let result = surfer.ok("dialog", json!({ "action": "accept" })).await;
    assert_has_all(&result, &["+ Ordered: tea=Sencha&day=2031-05-04&gift=on&note=a%22%0A%C3%A9"]);
    assert_has_all(&surfer.fails("dialog", json!({ "action": "accept" })).await, &["no dialog"]);
    assert_has_all(&surfer.look(true).await, &["1280x800 0,170,0"]);
    assert_has_all(&surfer.ok("back", json!({})).await, &["Tea shop"]);
}

const PARTS: &str = r#"<title>Parts</title>
<table><tr><th>Tea<th>Price<tr><td>Assam<td>4</table><p hidden>Unseen</p>
<x-open><b>Slotted</b></x-open><x-shut></x-shut>
<div style="cursor:pointer" onclick="this.textContent = 'Card ' + event.isTrusted">Card</div>
<input aria-label=Keys onkeydown="document.title = event.key + event.isTrusted">
<img alt=Leaf src="data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='3' height='2'/>">
<iframe src="/inner?Near"></iframe><div style="height:9000px"></div>
<iframe src="http://localhost:PORT/inner?Far" style="margin-left:300px;border:9px solid"></iframe>
<script>
for (const [name, mode, label] of [["x-open", "open", "<slot></slot>"], ["x-shut", "closed", "Shut"]])
  customElements.define(name, class extends HTMLElement { connectedCallback() {
    this.attachShadow({ mode }).innerHTML = `<button onclick="this.append(' pressed')">${label}</button>`;
  } });
console.log("ready", { cups: 2 }, "\ud83d"); missing();
</script>"#;

const INNER: &str = r#"<button id=b onclick="this.append(' pressed')"></button>
<script>b.textContent = location.search.slice(1)</script>"#;

#[tokio::test]
#[ignore = "needs Chromium"]
async fn frames_and_shadow_roots_are_read_and_take_real_input() {
    let surfer = Surfer::new(&[("/", PARTS), ("/inner", INNER)]).await;
    let page = surfer.open("/").await;
    assert_has_all(&page, &["Tea | Price\n Assam | 4\n", "img \"Leaf\""]);
    assert!(!page.contains("Unseen"));
    assert_has_all(&surfer.ok("scroll", json!({ "direction": "up" })).await, &["this is the top"]);
    assert_has_all(&surfer.ok("scroll", json!({ "direction": "down" })).await, &["to 640 of"]);
    for name in ["Far", "Slotted", "Shut", "Near"] {
        assert_has_all(&surfer.click(&page, name).await, &[&format!("\"{name} pressed\"")]);
    }
    assert_has_all(&surfer.click(&page, "Card").await, &["Card true"]);
    assert_has_all(&surfer.fill(&page, "Keys", "Q").await, &["Qtrue"]);
    surfer.ok("press", json!({ "key": "Control+a" })).await;
    assert_has_all(&surfer.ok("press", json!({ "key": "+" })).await, &[r#"= "+""#]);
    assert_has_all(&surfer.ok("press", json!({ "key": "Shift+Tab" })).await, &["The focus is on"]);
    assert_has_all(&surfer.fails("press", json!({ "key": "Entre" })).await, &["no key", "Enter"]);

    assert_has_all(&surfer.ok("get_images", json!({})).await, &["3x2 \"Leaf\""]);
    assert_has_all(&surfer.look(false).await, &["1280x7900"]);
    let console = surfer.ok("console", json!({ "clear": true })).await;
    assert_has_all(&console, &["log: ready {cups: 2}", "uncaught: ReferenceError: missing"]);
    assert_has_all(&surfer.ok("console", json!({})).await, &["empty"]);
    assert_has_all(&surfer.evaluate("({ a: [1, null] })").await, &[r#"{"a":[1,null]}"#]);
    assert_has_all(&surfer.fails("console", json!({ "expression": "nothing" })).await, &["ReferenceError"]);
    assert_has_all(&surfer.ok("cdp", json!({ "method": "Browser.getVersion" })).await, &["product"]);
    assert_has_all(&surfer.fails("cdp", json!({ "method": "No.such" })).await, &["No.such"]);
}

const OBSTACLES: &str = r#"<title>Obstacles</title>
<button id=a>Vanishing</button><button id=b>Hiding</button><button disabled>Off</button>
<button onclick="a.remove(); b.hidden = true">Change</button>
<div style="position:relative"><button>Under</button><div style="position:absolute;inset:0">Banner</div></div>
<a href=/other target=_blank>Tab</a> <a href=/download>Report</a> <a href=#end>Anchor</a>
<button onclick="window.open('/closing')">Popup</button>
<button onclick="document.title = prompt('Name?')">Ask</button>
<button onclick="onbeforeunload = (event) => event.preventDefault()">Hold</button>"#;

#[tokio::test]
#[ignore = "needs Chromium"]
async fn obstacles_tabs_downloads_and_dialogs_each_have_a_result() {
    let long = format!("<h1>Other</h1><p>{}end", "word ".repeat(200));
    let surfer = Surfer::new(&[
        ("/", OBSTACLES),
        ("/other", &long),
        ("/closing", "<button onclick=window.close()>Close</button>"),
        ("/nagging", "<script>for (;;) alert('Stay')</script>"),
    ])
    .await;
    let page = surfer.open("/").await;
    assert_has_all(&surfer.fails("back", json!({})).await, &["no earlier page"]);
    assert_has_all(&surfer.click(&page, "Change").await, &["- button"]);
    for (name, why) in
        [("Vanishing", "stale"), ("Hiding", "hidden"), ("Off", "disabled"), ("Under", "Banner")]
    {
        assert_has_all(&surfer.fails("click", json!({ "ref": reference(&page, name) })).await, &[why]);
    }
    assert_has_all(&surfer.fails("click", json!({ "ref": "@e999" })).await, &["not a reference"]);
    assert_has_all(
        &surfer.fails("type", json!({ "ref": reference(&page, "Ask"), "text": "a" })).await,
        &["takes no text"],
    );
    assert_has_all(&surfer.click(&page, "Anchor").await, &["/#end"]);

    assert_has_all(&surfer.click(&page, "Tab").await, &["h1 Other", "a new tab", "are cut"]);
    assert_has_all(&surfer.ok("snapshot", json!({ "full": true })).await, &["word end"]);
    assert_has_all(&surfer.ok("back", json!({})).await, &["Obstacles"]);
    let popup = surfer.click(&page, "Popup").await;
    let closed = surfer.click(&popup, "Close").await + &surfer.ok("snapshot", json!({})).await;
    assert_has_all(&closed, &["the tab closed", "Obstacles"]);
    assert_has_all(&surfer.click(&page, "Report").await, &["report.csv", "denied"]);

    surfer.click(&page, "Ask").await;
    assert_has_all(
        &surfer.ok("dialog", json!({ "action": "accept", "prompt_text": "Ada" })).await,
        &["\"Ada\" http"],
    );
    surfer.click(&page, "Hold").await;
    assert_has_all(&surfer.open("/other").await, &["beforeunload"]);
    assert_has_all(&surfer.ok("dialog", json!({ "action": "accept" })).await, &["h1 Other"]);
    assert_has_all(&surfer.open("/nagging").await, &["Stay"]);
    assert_has_all(&surfer.open("/other").await, &["h1 Other", "stuck"]);
}
