//! Reads any text as a query. FTS5 gets only quoted words, and operators and brackets that fit together.

use super::index::Partition;
use super::words;

/// The most words of a query that are used.
pub(crate) const MAX_WORDS: usize = 64;
const MAX_DEPTH: usize = 4;
/// The fewest characters before a `*`. A shorter prefix would match a good part of the index.
const MIN_PREFIX: usize = 2;
/// How many bytes a passage shows before its first match.
const PASSAGE_BEFORE: usize = 80;
/// How many bytes a passage shows from its first match on.
const PASSAGE_AFTER: usize = 240;

/// Words that must stand next to each other.
#[derive(Clone, Default, PartialEq)]
struct Term {
    words: Vec<String>,
    /// Whether the last of `words` is only the start of a word.
    is_prefix: bool,
    is_quoted: bool,
    is_excluded: bool,
}

#[derive(Clone, PartialEq)]
enum Piece {
    Term(Term),
    And,
    Or,
    Not,
    Open,
    Close,
}

/// What to look for. A query without words is empty, and cannot be run.
#[derive(Clone, Default)]
pub(crate) struct Query {
    pieces: Vec<Piece>,
    is_cut: bool,
}

/// Splits `text` at spaces and commas, but not inside quotes. Each chunk comes with whether it was quoted.
fn chunks(text: &str) -> impl Iterator<Item = (&str, bool)> {
    const QUOTES: [char; 3] = ['"', '“', '”'];
    let quotes = text.matches(QUOTES).count();
    text.split(QUOTES).enumerate().flat_map(move |(index, part)| {
        // A quote that is never closed is only punctuation.
        let is_quoted = index % 2 == 1 && index < quotes;
        let parts = part.split(move |c: char| !is_quoted && (c.is_whitespace() || ",;，、。".contains(c)));
        parts.filter(|chunk| !chunk.is_empty()).map(move |chunk| (chunk, is_quoted))
    })
}

/// Builds a query that is well formed after every term, but for its open brackets.
#[derive(Default)]
struct QueryParser {
    query: Query,
    words: usize,
    /// An operator that waits for a term to follow it, with the word that it is if none does.
    operator: Option<(Piece, &'static str)>,
    /// How many opening brackets wait for a term to follow them.
    opening: usize,
    /// For each open bracket, whether what it holds is excluded.
    open: Vec<bool>,
}

impl QueryParser {
    fn read(&mut self, chunk: &str, is_quoted: bool) {
        let may_join = !is_quoted && self.words > 0 && self.opening == 0;
        match (chunk, &self.operator) {
            ("AND", None) if may_join => self.operator = Some((Piece::And, "and")),
            ("OR", None) if may_join => self.operator = Some((Piece::Or, "or")),
            ("NOT", None | Some((Piece::And, _))) if may_join => self.operator = Some((Piece::Not, "not")),
            _ if is_quoted => self.add(chunk, true),
            _ => {
                self.opening += chunk.matches('(').count().saturating_sub(chunk.matches(')').count());
                self.add(chunk, false);
                for _ in chunk.matches('(').count()..chunk.matches(')').count() {
                    self.close();
                }
            }
        }
    }

    fn add(&mut self, text: &str, is_quoted: bool) {
        let mut term = Term { is_quoted, ..Term::default() };
        words::each(text, |word, span| {
            self.query.is_cut |= self.words + term.words.len() == MAX_WORDS;
            if !self.query.is_cut {
                term.words.push(word.into());
                term.is_prefix = text[span.end..].starts_with('*') && word.chars().count() >= MIN_PREFIX;
            }
        });
        if term.words.is_empty() {
            return;
        }
        let operator = self.operator.take().map_or(Piece::And, |(operator, _)| operator);
        term.is_excluded = operator == Piece::Not || self.open.contains(&true);
        self.query.pieces.extend((self.words > 0).then_some(operator));
        for _ in 0..std::mem::take(&mut self.opening).min(MAX_DEPTH - self.open.len()) {
            self.open.push(term.is_excluded);
            self.query.pieces.push(Piece::Open);
        }
        self.words += term.words.len();
        self.query.pieces.push(Piece::Term(term));
    }

    fn close(&mut self) {
        match self.opening {
            0 => self.query.pieces.extend(self.open.pop().map(|_| Piece::Close)),
            _ => self.opening -= 1,
        }
    }

    fn finish(mut self) -> Query {
        // An operator with nothing after it is a word like any other.
        if let Some((_, word)) = self.operator.take() {
            self.add(word, false);
        }
        self.query.pieces.extend(self.open.iter().map(|_| Piece::Close));
        self.query
    }
}

impl Query {
    pub(crate) fn new(text: &str) -> Self {
        let mut parser = QueryParser::default();
        for (chunk, is_quoted) in chunks(text) {
            parser.read(chunk, is_quoted);
        }
        parser.finish()
    }

    fn of(pieces: Vec<Piece>) -> Self {
        Self { pieces, is_cut: false }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Whether the text had more than [`MAX_WORDS`] words.
    pub(crate) fn is_cut(&self) -> bool {
        self.is_cut
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.pieces.iter().filter_map(|piece| if let Piece::Term(term) = piece { Some(term) } else { None })
    }

    /// Reads each `NOT` as a word between its neighbours, as in `404 NOT FOUND`. Gives `None` if there is no
    /// `NOT`.
    pub(super) fn literal(&self) -> Option<Self> {
        let mut pieces = Vec::new();
        for piece in &self.pieces {
            match (&mut pieces[..], piece) {
                ([.., Piece::Term(before), Piece::Not], Piece::Term(after)) => {
                    before.words.push("not".into());
                    before.words.extend_from_slice(&after.words);
                    before.is_prefix = after.is_prefix;
                    pieces.pop();
                }
                _ => pieces.push(piece.clone()),
            }
        }
        (pieces.len() < self.pieces.len()).then(|| Self::of(pieces))
    }

    /// Gives the whole query as one phrase, if it has several terms that are all wanted.
    pub(super) fn phrase(&self) -> Option<Self> {
        let is_plain = !self.pieces.iter().any(|piece| matches!(piece, Piece::Or | Piece::Not));
        let words = self.terms().flat_map(|term| term.words.clone()).collect();
        (is_plain && self.terms().count() > 1)
            .then(|| Self::of(vec![Piece::Term(Term { words, ..Term::default() })]))
    }

    /// Gives a query for each wanted term. Each still excludes what this query does.
    pub(super) fn parts(&self) -> Vec<Self> {
        let excluded = self.terms().filter(|term| term.is_excluded);
        let excluded: Vec<_> = excluded.flat_map(|term| [Piece::Not, Piece::Term(term.clone())]).collect();
        let part = |term| Self::of([Piece::Term(term)].into_iter().chain(excluded.clone()).collect());
        self.wanted().into_iter().map(part).collect()
    }

    /// Gives the terms that are not excluded. Nothing tells where a Chinese word ends, so such text becomes a
    /// term for each pair of characters.
    fn wanted(&self) -> Vec<Term> {
        let is_unspaced = |word: &String| word.starts_with(words::is_unspaced);
        let mut wanted = Vec::new();
        for term in self.terms().filter(|term| !term.is_excluded) {
            let runs = term.words.chunk_by(|a, b| is_unspaced(a) == is_unspaced(b));
            let parts = runs
                .flat_map(|run| run.windows(if is_unspaced(&run[0]) { run.len().min(2) } else { run.len() }));
            let parts = match term.is_quoted || !term.words.iter().any(is_unspaced) {
                true => vec![term.clone()],
                false => parts.map(|words| Term { words: words.into(), ..Term::default() }).collect(),
            };
            for part in parts {
                if !wanted.contains(&part) {
                    wanted.push(part);
                }
            }
        }
        wanted
    }

    /// Writes the query in FTS5's syntax, for the messages of one partition.
    pub(super) fn expression(&self, partition: Partition) -> String {
        let write = |piece: &Piece| match piece {
            Piece::Term(Term { words, is_prefix, .. }) => {
                let words: Vec<_> = words.iter().map(|word| format!("{partition}{word}")).collect();
                format!("\"{}\"{}", words.join(" "), if *is_prefix { "*" } else { "" })
            }
            Piece::And => " AND ".into(),
            Piece::Or => " OR ".into(),
            Piece::Not => " NOT ".into(),
            Piece::Open => "(".into(),
            Piece::Close => ")".into(),
        };
        self.pieces.iter().map(write).collect()
    }

    /// Gives the stretch of `text` that has the most of the query, on one line.
    pub(super) fn passage(&self, text: &str) -> String {
        let mut words = Vec::new();
        let mut starts = Vec::new();
        words::each(text, |word, span| {
            words.push(word.to_owned());
            starts.push(span.start);
        });
        let wanted = self.wanted();
        let mut matches = Vec::new();
        for (index, start) in starts.into_iter().enumerate() {
            let here = wanted.iter().enumerate().filter(|(_, term)| term.starts(&words[index..]));
            matches.extend(here.map(|(term, _)| (start, term)));
        }
        let terms_near = |index: &usize| {
            let end = matches[*index].0 + PASSAGE_AFTER / 2;
            let near = matches[*index..].iter().take_while(|(start, _)| *start < end);
            near.fold(0u64, |seen, (_, term)| seen | 1 << (term % 64)).count_ones()
        };
        let best = (0..matches.len()).rev().max_by_key(terms_near).map_or(0, |index| matches[index].0);
        let start = text.floor_char_boundary(best.saturating_sub(PASSAGE_BEFORE));
        let end = text.ceil_char_boundary(best + PASSAGE_AFTER);
        let dots = |is_cut| if is_cut { "…" } else { "" };
        let passage = text[start..end].split_whitespace().collect::<Vec<_>>().join(" ");
        format!("{}{passage}{}", dots(start > 0), dots(end < text.len()))
    }
}

impl Term {
    /// Whether `text` starts with this term.
    fn starts(&self, text: &[String]) -> bool {
        let fits = |(index, (ours, theirs)): (usize, (&String, &String))| {
            ours == theirs || self.is_prefix && index + 1 == self.words.len() && theirs.starts_with(ours)
        };
        text.len() >= self.words.len() && self.words.iter().zip(text).enumerate().all(fits)
    }
}
