//! Chooses a page's main content. dom_smoothie says where the article is, but it finds one in every page,
//! and would cut a forum down to one post. Lost text is worse than a menu that stays, so its choice removes
//! prose only from a page that calls itself an article, and only links from any other page.

use dom_query::{Document, Node, NodeId};
use dom_smoothie::{Config, ParsePolicy, Readability};
use foldhash::HashSet;

use super::code;
use super::dom::{Edge, NodeExt, is, remove_all};
use super::measure::{Measure, Measures};
use super::table::Table;

/// A cookie notice or a footer has fewer bytes of text than this.
const MAX_NOTICE: usize = 600;

/// A page with fewer bytes of prose than this consists of its links.
const MIN_PROSE: usize = 200;

/// Prose outside the content is noted if it has more characters than this.
const MAX_UNNOTED: usize = 300;

/// dom_smoothie recurses, so it is not given a deeper page.
const MAX_DEPTH: usize = 128;

/// dom_smoothie reads each subtree again for every ancestor, and cannot be cancelled. This bounds that work,
/// counted as in `is_affordable`.
const MAX_WORK: usize = 50_000_000;

const MENU_WORDS: [&str; 8] =
    ["mainmenu", "menu", "nav", "navbar", "navigation", "share", "sidebar", "subnav"];
const COOKIE_WORDS: [&str; 5] = ["cookie", "cookies", "consent", "gdpr", "onetrust"];
const NOTICE_WORDS: [&str; 6] = ["banner", "bar", "consent", "modal", "notice", "popup"];

/// Removes the boilerplate from the document, and returns the nodes to write.
pub(super) fn choose(document: &Document, is_article: bool) -> Vec<Node<'_>> {
    let root = document.root();
    remove_marked_boilerplate(root);
    let measures = Measures::of(root);
    let mains = root.outermost(|node| measures[node].has_main && is!(node, "main, [role=main]"));
    let prose: usize = mains.iter().map(|&main| measures[main].prose()).sum();
    let has_text = mains.iter().any(|&main| measures[main].text > 0);
    let mut content = if has_text && prose * 4 >= measures[root].prose() { mains } else { vec![root] };
    if let [scope] = &mut content[..]
        && (is_article || scope.id == root.id)
        && measures[*scope].prose() > MIN_PROSE
        && let Some(article) = Article::find(document, &measures)
        && article.nodes.contains(&scope.id)
    {
        let narrowed = article.narrow(*scope, is_article);
        // Prose that is too short to get a note is kept, since it may be a correction or the one answer.
        if prose_outside(*scope, &[narrowed]) > MAX_UNNOTED {
            *scope = narrowed;
        }
    }
    if !content.iter().any(|&node| measures[node].has_title) {
        let titles = root.outermost(|node| node.has_name("h1"));
        let is_title = |&node: &Node| !measures[node].is_mostly_links() && !measures[node].has_main;
        content.splice(..0, titles.into_iter().find(is_title));
    }
    content
}

/// Returns a note on the prose outside `content`, such as comments, if there is much of it.
pub(super) fn note_on_omitted_prose(root: Node, content: &[Node]) -> Option<String> {
    let count = prose_outside(root, content);
    (count > MAX_UNNOTED)
        .then(|| format!("about {count} characters of prose outside its main content were left out"))
}

/// Counts the characters of prose that are under `root` and outside `content`.
fn prose_outside(root: Node, content: &[Node]) -> usize {
    if content.iter().any(|node| node.id == root.id) {
        return 0;
    }
    let content: HashSet<NodeId> = content.iter().map(|node| node.id).collect();
    let leaves =
        root.outermost(|node| node.is_text() || content.contains(&node.id) || is!(node, "select, a[href]"));
    let mut count = 0;
    for text in leaves.iter().filter(|node| node.is_text()).map(Node::text) {
        count += text.split_whitespace().map(|word| word.chars().count() + 1).sum::<usize>();
    }
    count
}

/// Removes what the markup itself calls navigation, a banner, a footer, a sidebar or a permalink.
fn remove_marked_boilerplate(root: Node) {
    let measures = Measures::of(root);
    let page = &measures[root];
    let found = root.outermost(|node| {
        let measure = &measures[node];
        // A tag that was never closed can hold the rest of the page.
        let is_most = measure.prose() > MAX_NOTICE && measure.prose() * 2 > page.prose();
        !is_most && !measure.has_main && measure.listings == 0 && is_boilerplate(node, measure)
    });
    // A page that is nothing but navigation is a table of contents.
    if found.iter().map(|&node| measures[node].text).sum::<usize>() < page.text {
        remove_all(found);
    }
}

fn is_boilerplate(node: Node, measure: &Measure) -> bool {
    let is_outside_content = || !is!(node, ":is(main, [role=main], article, section, blockquote, figure) *");
    match (&*node.tag(), &*node.attr_or("role", "")) {
        ("", _) => false,
        ("nav", _) | (_, "navigation" | "search" | "contentinfo") => true,
        ("a", _) => is_permalink(node, measure),
        ("button", _) => is!(node, "[class*=copy], [class*=clipboard]"),
        _ if measure.has_title || !node.is_block() => false,
        ("footer" | "aside", _) | (_, "banner" | "complementary") if is_outside_content() => true,
        ("header", _) if is_outside_content() => measure.headings == 0 || measure.is_mostly_links(),
        // A name alone proves nothing: a manual has sections called `navigation`, `footer` and `cookies`.
        _ if measure.is_mostly_links() && is_named(node, &[&MENU_WORDS]) && is_outside_content() => true,
        _ if measure.text >= MAX_NOTICE => false,
        _ if is_named(node, &[&COOKIE_WORDS, &NOTICE_WORDS]) => measure.headings == 0 || is_outside_content(),
        _ if measure.headings > 0 => false,
        _ if is!(node, ".breadcrumb, .breadcrumbs, .navigation, .pagination") => {
            measure.linked >= measure.prose()
        }
        _ => is!(node, "#footer, .footer, .navfooter, .navheader, .page-footer, .site-footer, #titlearea"),
    }
}

/// Tells whether one class or id has a word of each list, as `cookie-banner` has `cookie` and `banner`.
fn is_named(node: Node, lists: &[&[&str]]) -> bool {
    let names = format!("{} {}", node.attr_or("class", ""), node.attr_or("id", "")).to_ascii_lowercase();
    let has_one_of = |name: &str, words: &[&str]| name.split(['-', '_']).any(|word| words.contains(&word));
    names.split_ascii_whitespace().any(|name| lists.iter().all(|words| has_one_of(name, words)))
}

fn is_permalink(link: Node, measure: &Measure) -> bool {
    is!(link, "[href*='#']")
        && !measure.has_block
        && (link.has_class("headerlink") && measure.text < 32
            || measure.text <= 4 && matches!(&*link.line(), "¶" | "#" | "§" | "🔗" | "◆" | "\u{200b}"))
}

/// The part of a page that dom_smoothie keeps.
struct Article<'a> {
    /// The text nodes that dom_smoothie keeps, and their ancestors.
    nodes: HashSet<NodeId>,
    measures: &'a Measures,
}

impl<'a> Article<'a> {
    /// Runs dom_smoothie on a copy, because it also renames headings and removes controls and notes from
    /// the article. A node has the same id in the copy as in the original.
    fn find(document: &Document, measures: &'a Measures) -> Option<Self> {
        if !is_affordable(document.root(), measures) {
            return None;
        }
        let config = Config { keep_classes: true, ..Config::default() };
        let mut readability = Readability::with_document(document.clone(), None, Some(config)).ok()?;
        // The default policy removes elements for their names alone, and so loses some sections of manuals.
        readability.parse_with_policy(ParsePolicy::Moderate).ok()?;
        let result = *readability.doc.select_single("#readability-page-1").nodes().first()?;
        let mut nodes = HashSet::default();
        for text in result.descendants_it().filter(Node::is_nonempty_text) {
            let mut next = document.tree.get(&text.id);
            while let Some(node) = next.filter(|node| nodes.insert(node.id)) {
                next = node.parent();
            }
        }
        Some(Self { nodes, measures })
    }

    /// Follows the containers of the article down from `scope`, and removes the menus beside them. Returns
    /// the innermost container that is known to be the content.
    fn narrow<'n>(&self, scope: Node<'n>, is_article: bool) -> Node<'n> {
        let whole = &self.measures[scope];
        let mut content = scope;
        let mut container = scope;
        let mut may_drop_prose = true;
        let mut is_in_text = false;
        while let Some(child) = self.only_child(container) {
            let part = &self.measures[child];
            let percent = part.prose() * 100 / whole.prose();
            // All of an `article` element is content: its byline and its corrections too.
            may_drop_prose &= !container.has_name("article");
            may_drop_prose &= part.listings == whole.listings && !self.is_one_of_a_series(child);
            if may_drop_prose && (is_article && percent >= 33 || child.has_name("article") && percent >= 50) {
                content = child;
            }
            is_in_text |= !is_article && self.is_text(container);
            for sibling in container.children() {
                if sibling.id != child.id && !is_in_text {
                    remove_all(self.menus(sibling, part.prose(), is_article));
                }
            }
            container = child;
        }
        content
    }

    /// Returns the child that holds all of the article, if one does.
    fn only_child<'n>(&self, parent: Node<'n>) -> Option<Node<'n>> {
        let mut children = parent.children_it(false).filter(|child| self.nodes.contains(&child.id));
        children.next().filter(|child| child.is_element() && children.next().is_none())
    }

    /// Tells whether a sibling with the same tag and first class has prose too, as the posts of a forum do.
    fn is_one_of_a_series(&self, node: Node) -> bool {
        let first_class = |node: Node| node.class()?.split_ascii_whitespace().next().map(str::to_owned);
        let class = first_class(node);
        let is_alike =
            |other: Node| other.id != node.id && other.tag() == node.tag() && first_class(other) == class;
        let mut siblings = node.parent().into_iter().flat_map(|parent| parent.children_it(false));
        (class.is_some() || is!(node, "article, section, li, tr"))
            && siblings.any(|other| is_alike(other) && self.measures[other].prose() > 0)
    }

    /// Returns the clusters of links in a node outside the article. `prose` is the size of the article.
    fn menus<'n>(&self, outside: Node<'n>, prose: usize, is_article: bool) -> Vec<Node<'n>> {
        let is_cluster = |node: Node| self.measures[node].linked > 3 * self.measures[node].prose();
        let mut found = outside.outermost(|node| is_cluster(node) || self.is_text(node));
        found.retain(|&node| {
            let measure = &self.measures[node];
            // On another kind of page, a long or titled cluster can be the list that the page is for.
            let is_minor = measure.text < prose && measure.headings == 0;
            is_cluster(node)
                && is!(node, "div, ul, table, tr, td, section")
                && measure.listings == 0
                && (is_article && !measure.has_title || is_minor)
        });
        found
    }

    /// Tells whether a node is running text, code or a table of data. The links in these are no menu.
    fn is_text(&self, node: Node) -> bool {
        let is_paragraph = |child: Node| child.has_name("p") || child.heading_level().is_some();
        node.children_it(false).any(|child| is_paragraph(child) && self.measures[child].prose() > 0)
            || code::is_listing(node)
            || node.has_name("table") && Table::of(node, self.measures).is_some()
    }
}

/// Tells whether dom_smoothie can read the page within `MAX_DEPTH` and `MAX_WORK`.
fn is_affordable(root: Node, measures: &Measures) -> bool {
    /// Visiting a node costs about as much as reading this many bytes of text.
    const NODE_WORK: usize = 32;
    let mut depth = 0;
    let mut work = 0;
    root.edges().all(|edge| {
        match edge {
            Edge::Open(node) => {
                depth += 1;
                work += depth * NODE_WORK + measures[node].text;
            }
            Edge::Close(_) => depth -= 1,
        }
        depth <= MAX_DEPTH && work <= MAX_WORK
    })
}
