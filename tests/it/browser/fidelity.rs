//! Results say what a person would see, and a click reaches only what it names.

use serde_json::json;

use super::{Surfer, reference};
use crate::support::assert_has_all;

const CONTROLS: &str = r#"<p id=o></p>
<div aria-label=Card onclick="o.textContent = 'opened'">Tea
  <button style="width:100%;height:200px" onclick="event.stopPropagation(); o.textContent = 'deleted'">Delete</button></div>
<div aria-label=Full style="display:flex" onclick=""><a href=/terms style="flex:1">Inner</a></div>
<input id=c type=checkbox style="position:absolute;left:-9999px">
<label for=c>I <a href=/terms>accept the terms of this shop</a></label>
<label><input type=checkbox style="display:none"><span>Gift</span></label>
<input aria-label=Pin type=password maxlength=4>
<button onclick="list.prepend(list.lastChild)">Sort</button><ul id=list><li>a<li>b<li>c</ul>
<button onclick="list.firstChild.remove(); list.append(list.firstChild)">Trim</button>
<div id=fold style="overflow:hidden"><button onclick="fold.style.height = 0">Fold</button></div>"#;

#[tokio::test]
#[ignore = "needs Chromium"]
async fn actions_reach_their_element_and_report_what_came_of_them() {
    let surfer = Surfer::new(&[("/", CONTROLS)]).await;
    let page = surfer.open("/").await;
    assert_has_all(&surfer.click(&page, "Card").await, &["+ opened"]);
    let refusal = surfer.fails("click", json!({ "ref": reference(&page, "Full") })).await;
    assert_has_all(&refusal, &["not clicked", reference(&page, "Inner")]);
    assert_has_all(&surfer.click(&page, "I accept the terms of this shop").await, &["shop\" checked"]);
    assert_has_all(&surfer.click(&page, "Gift").await, &["+ checkbox", "\"Gift\" checked"]);

    let typed = surfer.fill(&page, "Pin", "wxyzwxyz").await;
    assert!(typed.contains("kept only 4 of the 8") && !typed.contains("wxyz"), "{typed}");
    assert_has_all(&surfer.fill(&page, "Pin", "wxyz").await, &["Filled"]);
    assert_has_all(&surfer.click(&page, "Sort").await, &["now read:\n c\n a\n b"]);
    assert_has_all(&surfer.click(&page, "Trim").await, &["- c", "now read:\n b\n a"]);
    assert_has_all(&surfer.click(&page, "Fold").await, &["- button"]);
    assert_has_all(&surfer.fails("click", json!({ "ref": reference(&page, "Fold") })).await, &["is hidden"]);
}

const TEXT: &str = r#"<p>10<sup>2</sup> <del>$20</del> <ins>$10</ins></p><h2>H<sub>2</sub>O</h2>
<pre>if x:
    <b>y</b>()</pre>
<table><tr><td rowspan=2>Mon<td>A<td>Al<tr><td>B<td>Bo<tr><td colspan=2>All<td>Cy</table>
<ol start=4><li>four<li value=9><p>nine</ol><ol reversed type=I><li>two<li>one</ol>
<div style="height:0;overflow:hidden"><p>Folded</p></div>
<div style="height:0;overflow:hidden"><p style="position:fixed">Floating</p></div>"#;

#[tokio::test]
#[ignore = "needs Chromium"]
async fn text_and_values_keep_their_meaning() {
    let surfer = Surfer::new(&[("/", TEXT)]).await;
    let page = surfer.open("/").await;
    assert_has_all(&page, &["10^(2) [struck: $20] [inserted: $10]", "h2 H_(2)O", "if x:\n    y()"]);
    assert_has_all(
        &page,
        &["Mon | A | Al\n ↑ | B | Bo\n All | | Cy", "4. four\n 9. nine", "II. two\n I. one"],
    );
    assert!(page.contains("Floating") && !page.contains("Folded"), "{page}");

    for (expression, value) in [
        ("document.querySelectorAll('sup')", r#"["<sup>2</sup>"]"#),
        ("new Map([[1, new Set([2])]])", "[[1,[2]]]"),
        ("const loop = [NaN]; loop.push(loop); loop", r#"["[NaN]","[circular]"]"#),
        ("await Promise.resolve(40) + 1234", "1274"),
        ("Promise.resolve([7])", "[7]"),
    ] {
        assert_has_all(&surfer.evaluate(expression).await, &[value]);
    }
    assert_has_all(
        &surfer.fails("console", json!({ "expression": "Promise.reject(Error('no tea'))" })).await,
        &["no tea"],
    );
    surfer.evaluate("console.log(new Map([[1, 2]]))").await;
    assert_has_all(&surfer.ok("console", json!({})).await, &["Map(1) {1 => 2}"]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_text_that_the_page_cuts_inside_a_secret_shows_none_of_it() {
    const KEY: &str = "n4Qz8Lw2Xv7Rt1KpB6yHc3Jd9Fg5Ms0A";
    let mut surfer = Surfer::new(&[("/", &format!("<title>{} {KEY}</title>", "a".repeat(180)))]).await;
    surfer.session = surfer.rack.session().root(surfer.place.dir()).secret("KEY", KEY).open().await.unwrap();
    let page = surfer.open("/").await;
    assert!(page.contains("aaa …") && !page.contains(&KEY[..4]), "{page}");
}
