use proptest::prelude::*;

use crate::tools::web::convert::Page;
use crate::tools::web::convert::tests::read;

fn page(html: &str) -> Page {
    read("text/html", html).unwrap()
}

fn markdown(html: &str) -> String {
    page(html).markdown
}

fn prose() -> String {
    "Words of the article. ".repeat(40).trim_end().to_owned()
}

#[test]
fn the_frame_around_a_landmark_is_dropped() {
    let page = page(
        "<title> The\ntitle </title><header>Site</header><nav>Menu</nav><aside>Ads</aside><h1>Top</h1>\
         <main><h2>Part<a href=#p>¶</a></h2><p>Text<p hidden>No<p style='display: none'>No</p>\
         <script>no()</script><aside>Footnote</aside><div class=cookie-banner>Accept</div></main>\
         <footer>Legal</footer>",
    );
    assert_eq!((&*page.title, &*page.markdown), ("The title", "# Top\n\n## Part\n\nText\n\nFootnote"));
    assert!(page.notes.is_empty());
}

#[test]
fn without_landmarks_links_beside_the_prose_are_dropped() {
    assert_eq!(markdown(&format!("<div><a href=a>Home</a></div><div><p>{}</div>", prose())), prose());
}

#[test]
fn content_that_only_looks_like_a_frame_is_kept() {
    assert!(markdown(&format!("<main>Teaser</main><p>{}", prose())).contains(&prose()));
    assert!(markdown(&format!("<p>Top</p><nav><p>{}", prose())).contains(&prose()));
    assert!(markdown("<p>A</p><div id=footer><h2>Footer</h2>How to set one</div>").contains("How to"));
    assert!(markdown("<nav><a href=a>Chapter</a></nav>").contains("Chapter"));
    assert!(markdown("<p>A<div role=tabpanel hidden>In Rust</div>").contains("In Rust"));
}

#[test]
fn links_among_paragraphs_and_the_labels_of_a_drawing_are_kept() {
    let downloads = format!("<h2>Get</h2><ul><li><a href=a>Linux</a></ul><div>{}", prose());
    assert!(markdown(&downloads).contains("Linux"));
    let drawing = "<hr><svg><desc>No</desc><text>A</text><text>B</text></svg><hr>C<hr>";
    assert_eq!(markdown(drawing), "A B\n\n---\n\nC");
}

/// Returns a story with a teaser beside it that is not marked as boilerplate.
fn story(head: &str, neighbour: &str) -> String {
    let teaser = "Another story, which the editors hope that you will read next. ".repeat(6);
    format!(
        "{head}<div><div class=story><p>{0}<p>{0}<p>{0}</div></div><div class={neighbour}><div><b>{teaser}</b></div></div>",
        prose()
    )
}

#[test]
fn an_article_loses_the_prose_around_it_with_a_note() {
    let page = page(&story("<meta property=og:type content=article>", "promo"));
    assert_eq!(page.markdown, [prose(), prose(), prose()].join("\n\n"));
    assert_eq!(page.notes, ["about 378 characters of prose outside its main content were left out"]);
}

#[test]
fn an_article_keeps_its_own_header_and_footer() {
    let open = "<article><header><h1>Bridge</h1><p>By Ana</header>";
    let close = "<footer><p>Correction</footer></article>";
    let html = format!(
        "{open}<div class=body><p>{0}<p>{0}</div>{close}<div><p>{1}</div>",
        prose().repeat(3),
        "Buy. ".repeat(70)
    );
    let markdown = markdown(&format!("<meta property=og:type content=article>{html}"));
    assert!(markdown.contains("By Ana") && markdown.contains("Correction"), "{markdown}");
}

#[test]
fn prose_that_is_too_short_for_a_note_is_kept() {
    for (head, tag) in [("<meta property=og:type content=article>", "div"), ("", "article")] {
        let question = format!("<{tag} id=question><p>{0}<p>{0}<p>{0}</{tag}>", prose());
        let html = format!(
            "{head}{question}<div id=answers><div class=answer><p>Replace the capacitor.</div></div>"
        );
        assert!(markdown(&html).ends_with("Replace the capacitor."), "{tag}");
    }
}

#[test]
fn a_page_that_is_no_article_keeps_all_its_prose() {
    assert!(markdown(&story("", "promo")).contains("Another story"));
}

#[test]
fn a_forum_that_calls_itself_an_article_keeps_its_short_replies() {
    let posts = format!(
        "<div class='post odd'><div><p>{0}<p>{0}</div></div><div class=post><div>Try a reboot</div></div>",
        prose()
    );
    assert!(markdown(&format!("<meta property=og:type content=article>{posts}")).ends_with("Try a reboot"));
}

#[test]
fn a_list_of_links_that_outweighs_its_introduction_is_kept() {
    let links = "<li><a href=a>The title of one of the many results</a>".repeat(60);
    let markdown = markdown(&format!("<div><div><p>{}</div></div><div><ul>{links}</ul></div>", prose()));
    assert_eq!(markdown.matches("results").count(), 60);
}

#[test]
fn row_headers_and_the_numbers_of_a_list_are_kept() {
    let table = "<a href=/a><table><tr><th>Tea<td>3<tr><th>Milk<td>4</table></a>";
    assert_eq!(markdown(table), "|  |  |\n| --- | --- |\n| [Tea](https://example.com/a) | 3 |\n| Milk | 4 |");
    assert!(markdown("<table><tr><th>A<tr><td>B<ul><li><p>c<li>d</table>").ends_with("| B<br>- c<br>- d |"));
    assert_eq!(markdown("<ol start=0><li>a<li value=7><s>b</s><li>c</ol>"), "0. a\n7. ~~b~~\n8. c");
}

#[test]
fn a_page_that_is_mostly_hidden_says_so() {
    let partly = page(&format!("<p>Shown<div hidden>{}", prose()));
    assert!(partly.markdown == "Shown" && partly.notes[0].contains("left out"));
    let wholly = page(&format!("<div hidden>{}", prose()));
    assert!(wholly.markdown == prose() && wholly.notes[0].contains("hidden"));
}

#[test]
fn urls_become_absolute() {
    assert_eq!(
        markdown(
            "<base href=/v2/><a href='a (1)'>A [1]</a> <img src=i.png alt=I> <img src='data:,AAAA' alt=D> \
             <a href='javascript:go()'>Go</a>"
        ),
        "[A \\[1\\]](https://example.com/v2/a%20%281%29) ![I](https://example.com/v2/i.png) ![D](data:…) Go"
    );
}

#[test]
fn a_link_around_blocks_is_written_once() {
    assert_eq!(markdown("<a href=/a><h2>A</h2><p>B</p></a>"), "## [A](https://example.com/a)\n\nB");
}

#[test]
fn code_keeps_its_spaces_and_language_and_loses_its_gutter() {
    let html = "<div class=highlight-python><table><tr><td class=linenos><pre>1\n2</pre><td><pre>\
                if a:\n\n    b = '```'\n</pre></table></div>";
    assert_eq!(markdown(html), "````python\nif a:\n\n    b = '```'\n````");
    assert_eq!(markdown("<pre><code class=language-c> a<br>b</code></pre>"), "```c\n a\nb\n```");
    assert_eq!(markdown("<div class=fragment><div>a</div>\n<div> b</div></div>"), "```\na\n b\n```");
    assert_eq!(markdown("<code>a</code><code>*b</code> <code>`</code>"), "`a*b` `` ` ``");
}

#[test]
fn tables_keep_their_columns_through_spans() {
    let html = "<table><tr><th>A<th>B<th>C<tr><td rowspan=2>a|b<td colspan=2><p>c<p>d<tr><td>e<td>f</table>";
    assert_eq!(markdown(html), "| A | B | C |\n| --- | --- | --- |\n| a\\|b | c<br>d |  |\n|  | e | f |");
}

#[test]
fn layout_tables_are_unwrapped() {
    assert_eq!(markdown("<table><tr><td><h1>A</h1><td>B<tr><td>C<td>D</table>"), "# A\n\nB\n\nC D");
}

#[test]
fn lists_definitions_and_quotes_nest() {
    let html = "<ol start=9><li><p>a</p><pre>x</pre><li>b<ul><li>c</ul></ol>\
                <blockquote><p>d<p>e</blockquote><dl><dt>f<dd><p>g</dl>";
    assert_eq!(markdown(html), "9. a\n\n   ```\n   x\n   ```\n\n10. b\n    - c\n\n> d\n>\n> e\n\nf\n: g");
}

#[test]
fn only_what_would_become_markup_is_escaped() {
    assert_eq!(markdown("snake_case 2 * 3 a[0] #1 a &lt; b R&amp;D"), "snake_case 2 * 3 a[0] #1 a < b R&D");
    assert_eq!(markdown("# *a* &lt;b><br>1. [a](b)"), "\\# \\*a\\* \\<b>\n1\\. [a\\](b)");
    assert_eq!(markdown("a<b> b </b><i></i>10<sup>2</sup>"), "a **b** 10^2");
}

#[test]
fn a_formula_keeps_its_value() {
    for (math, expected) in [
        ("<mn>3</mn><mfrac><mn>1</mn> <mn>2</mn></mfrac>", r"$3\frac{1}{2}$"),
        ("<msqrt><mi>y</mi></msqrt><mo>+</mo><msup><mn>2</mn><mn>3</mn></msup>", r"$\sqrt{y}+2^{3}$"),
        ("<mroot><mn>8</mn><mn>3</mn></mroot>", r"$\sqrt[3]{8}$"),
        ("<mfrac linethickness=0px><mn>5</mn><mn>2</mn></mfrac>", r"${5 \atop 2}$"),
        ("<mmultiscripts><mi>C</mi><mprescripts/><mn>6</mn><mn>14</mn></mmultiscripts>", "${}_{6}^{14}C$"),
        ("<mtable><mtr><mtd>1</mtd><mtd>2</mtd></mtr></mtable>", r"$\begin{matrix}1 & 2\end{matrix}$"),
        ("<mfenced><mn>1</mn><mn>2</mn></mfenced><mn>3</mn><mn>4</mn>", "(1,2)3 4"),
        ("<semantics><mi>a</mi><annotation encoding=application/x-tex>b</annotation></semantics>", "$b$"),
    ] {
        assert_eq!(markdown(&format!("<math alttext=''>{math}</math>")), expected);
    }
    assert_eq!(markdown("<span class=mwe-math-mathml-a11y style=display:none><math alttext=a^2>"), "$a^2$");
}

#[test]
fn numbers_that_stand_apart_are_not_joined() {
    let blocks = "<span style='display:block'>10</span><span style='DISPLAY: block !important'>20</span>";
    assert_eq!(markdown(blocks), "10\n20");
    assert_eq!(markdown(&format!("<pre>{blocks}</pre>")), "```\n10\n20\n```");
    assert_eq!(markdown("<div style=display:flex><span>10</span><span>20</span></div>"), "10 20");
    let scripts = "101<sub>2</sub> H<sub>2</sub>O 2<sup>n+1</sup> 2<sup>-1</sup>";
    assert_eq!(markdown(scripts), "101_2 H2O 2^(n+1) 2^-1");
}

#[test]
fn an_icon_gives_its_label() {
    let html = "<table><tr><th>A<th>B<th>C<tr><td><svg aria-label=No></svg><td><svg><title>Yes</title></svg>\
                <td><i title=Soon></i></table><button><svg aria-label=Copy></svg></button>";
    assert_eq!(markdown(html), "| A | B | C |\n| --- | --- | --- |\n| No | Yes | *Soon* |");
}

#[test]
fn a_select_gives_its_options() {
    let html = "Size<select><optgroup label=Tea><option>Small $5<option>Large $9</select>";
    assert_eq!(markdown(html), "Size (options: Tea: Small $5; Large $9)");
    assert!(markdown(&format!("<select>{}", "<option>a".repeat(130))).ends_with("a; and 30 more)"));
}

#[test]
fn what_a_click_unfolds_is_kept() {
    for html in [
        "<button aria-controls='x a'>Q</button><p hidden>No<p id=a style=display:none>A",
        "<div><button aria-expanded=false>Q</button></div> <p hidden>A<p hidden>No",
        "Q<p hidden=until-found aria-hidden=true>A",
        "<button aria-controls=m>Q</button><div id=m role=menu hidden>No</div><p>A",
    ] {
        assert_eq!(markdown(html), "Q\n\nA", "{html}");
    }
}

#[test]
fn much_prose_outside_the_main_content_is_noted() {
    let commented = page(&format!("<main>{0}</main><section>{0}</section>", prose()));
    assert_eq!(commented.notes, ["about 880 characters of prose outside its main content were left out"]);
    assert!(page(&format!("<main>{}</main><p>Back to the top", prose())).notes.is_empty());
}

#[test]
fn a_page_that_needs_scripts_or_moves_on_says_so() {
    let shell = page("<div id=root></div><script src=a.js></script><p>Loading the application, please wait");
    assert!(shell.notes[0].contains("JavaScript"));
    assert!(page(&format!("<script></script><p>{}", prose())).notes.is_empty());
    let moved = page("<meta http-equiv=Refresh content='0; URL=/new?a=b'>");
    assert!(moved.notes[0].contains("https://example.com/new?a=b"));
}

#[test]
fn input_that_would_be_quadratic_is_cut_with_a_note() {
    let attributes: String = (0..50_000).map(|n| format!(" a{n}='>'")).collect();
    let unclosed: String = (0..200).map(|n| format!("<b id={n}>")).collect();
    for (html, why) in [
        ("<div>".repeat(100_000), "nested"),
        ("<b><i><div></b>".repeat(50_000), "nested"),
        (format!("<p{attributes}>"), "attributes"),
        (format!("<p>{unclosed}{}", "<p>x".repeat(50_000)), "unclosed"),
    ] {
        let page = page(&format!("<p>Start</p>{html}"));
        assert!(page.markdown.starts_with("Start") && page.notes[0].contains(why), "{:?}", page.notes);
    }
}

#[test]
fn a_long_attribute_or_comment_is_no_reason_to_stop() {
    let words = "1 2 ".repeat(20_000);
    assert_eq!(markdown(&format!("<p title='{words}'>A<!-- {words} -->B")), "AB");
}

#[test]
fn deep_nesting_keeps_its_text_within_a_small_stack() {
    for tags in ["<blockquote>", "<span>", "<ol><li>", "<h1><div>", "<table><tr><th>"] {
        let html = format!("{}deep", tags.repeat(400 / tags.matches('<').count() * 3 / 4));
        let reading = std::thread::Builder::new().stack_size(512 << 10).spawn(move || markdown(&html));
        assert!(reading.unwrap().join().unwrap().contains("deep"), "{tags}");
    }
}

#[test]
fn output_stays_in_proportion_to_input() {
    let base = format!("<base href=/{}/>{}", "a".repeat(50_000), "<a href=b>c</a>".repeat(5000));
    let spans = "<td colspan=99999 rowspan=99999>a".repeat(2000);
    for html in [base, format!("<table><tr>{spans}{}", "<tr><td>b".repeat(2000))] {
        assert!(markdown(&html).len() < 12 * html.len());
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_visible_word_of_the_main_content_is_lost(tags in prop::collection::vec(
        "</?(a href=x|b|i|p|div|h1|h2|ul|ol|li|dl|dt|dd|pre|code|blockquote|table|caption|tr|th|td|\
         td colspan=3 rowspan=2|br|hr|sup|section|math|button|img src=y)>",
        0..80,
    )) {
        let html: String = tags.iter().enumerate().map(|(n, tag)| format!("{tag}w{n}w ")).collect();
        let markdown = markdown(&format!("<main>{html}"));
        for word in (0..tags.len()).map(|n| format!("w{n}w")) {
            prop_assert_eq!(markdown.matches(&word).count(), 1, "{} in {}", word, markdown);
        }
    }
}
