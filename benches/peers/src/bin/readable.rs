//! Converts pages with dom_smoothie and htmd, for `score_pages.py`.
//!
//! Each line of input is a JSON array of a setup, a page's URL and its path. Each line of output is the
//! Markdown as a JSON string.

use anyhow::{Result, bail};
use dom_smoothie::{CandidateSelectMode, Config, ParsePolicy, Readability};
use htmd::HtmlToMarkdown;
use htmd::options::Options;

fn main() -> Result<()> {
    let options = Options { bare_pre_as_code_block: true, ..Options::default() };
    let htmd = HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(vec!["head", "script", "style", "noscript"])
        .build();
    for line in std::io::stdin().lines() {
        let [setup, url, path]: [String; 3] = serde_json::from_str(&line?)?;
        let html = std::fs::read_to_string(path)?;
        // A user of the two crates would fall back on the whole page when no article is found.
        let content = article(&html, &url, &setup)?.unwrap_or(html);
        println!("{}", serde_json::to_string(&htmd.convert(&content)?)?);
    }
    Ok(())
}

/// Returns the main content as HTML, under the title that dom_smoothie takes out of it.
fn article(html: &str, url: &str, setup: &str) -> Result<Option<String>> {
    let (candidate_select_mode, policy) = match setup.split_once('/') {
        Some(("readability", policy)) => (CandidateSelectMode::Readability, policy),
        Some(("smoothie", policy)) => (CandidateSelectMode::DomSmoothie, policy),
        _ => bail!("`{setup}` is no setup"),
    };
    // htmd finds the language of a code block in its classes.
    let config = Config { candidate_select_mode, keep_classes: true, ..Config::default() };
    let mut readability = Readability::new(html, Some(url), Some(config))?;
    let article = match policy {
        "default" => readability.parse(),
        "moderate" => readability.parse_with_policy(ParsePolicy::Moderate),
        "clean" => readability.parse_with_policy(ParsePolicy::Clean),
        "raw" => readability.parse_with_policy(ParsePolicy::Raw),
        _ => bail!("`{policy}` is no policy"),
    };
    Ok(article.ok().map(|found| format!("<h1>{}</h1>{}", found.title.replace('<', "&lt;"), found.content)))
}
