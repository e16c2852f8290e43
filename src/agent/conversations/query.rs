//! Reads any text as a query. FTS5 gets only quoted words, and operators and brackets that fit together.

use super::index::Shelf;
use super::words;

/// The words of a query that are used.
pub(crate) const MAX_WORDS: usize = 64;
const MAX_DEPTH: usize = 4;
/// A shorter start, with `*` after it, would take in a good part of the index.
const MIN_PREFIX: usize = 2;
/// The bytes of a passage before its first match, and from there on.
const PASSAGE: (usize, usize) = (80, 240);

/// Words that must stand next to each other.
#[derive(Clone, Default, PartialEq)]
struct Term {
    words: Vec<String>,
    /// Whether the last is only the start of a word.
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

/// What to look for. Without words it is empty, and cannot be run.
#[derive(Clone, Default)]
pub(crate) struct Query {
    pieces: Vec<Piece>,
    is_cut: bool,
}

/// The stretches of `text` between spaces and commas, or whole where it has quotes, and whether it has.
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
struct Reader {
    query: Query,
    words: usize,
    /// What is waiting for a term to follow it: an operator as it was written, and brackets.
    operator: Option<(Piece, &'static str)>,
    opening: usize,
    /// For each open bracket, whether what it holds is excluded.
    open: Vec<bool>,
}

impl Reader {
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
        // With nothing after it, it is a word like any other.
        if let Some((_, word)) = self.operator.take() {
            self.add(word, false);
        }
        self.query.pieces.extend(self.open.iter().map(|_| Piece::Close));
        self.query
    }
}

impl Query {
    pub(crate) fn new(text: &str) -> Self {
        let mut reader = Reader::default();
        chunks(text).for_each(|(chunk, is_quoted)| reader.read(chunk, is_quoted));
        reader.finish()
    }

    fn of(pieces: Vec<Piece>) -> Self {
        Self { pieces, is_cut: false }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Whether it had more than [`MAX_WORDS`].
    pub(crate) fn is_cut(&self) -> bool {
        self.is_cut
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.pieces.iter().filter_map(|piece| if let Piece::Term(term) = piece { Some(term) } else { None })
    }

    /// The query with each `NOT` as a word between its neighbours, as in `404 NOT FOUND`, if it has one.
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

    /// All of it as one phrase, if it is several terms that are all wanted.
    pub(super) fn phrase(&self) -> Option<Self> {
        let is_plain = !self.pieces.iter().any(|piece| matches!(piece, Piece::Or | Piece::Not));
        let words = self.terms().flat_map(|term| term.words.clone()).collect();
        (is_plain && self.terms().count() > 1)
            .then(|| Self::of(vec![Piece::Term(Term { words, ..Term::default() })]))
    }

    /// A query for each wanted term, which still excludes what this one does.
    pub(super) fn parts(&self) -> Vec<Self> {
        let excluded = self.terms().filter(|term| term.is_excluded);
        let excluded: Vec<_> = excluded.flat_map(|term| [Piece::Not, Piece::Term(term.clone())]).collect();
        let part = |term| Self::of([Piece::Term(term)].into_iter().chain(excluded.clone()).collect());
        self.wanted().into_iter().map(part).collect()
    }

    /// The wanted terms. Nothing tells where a Chinese word ends, so such text counts pair by pair.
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

    /// In FTS5's syntax, for the messages of one shelf.
    pub(super) fn expression(&self, shelf: Shelf) -> String {
        let write = |piece: &Piece| match piece {
            Piece::Term(Term { words, is_prefix, .. }) => {
                let words: Vec<_> = words.iter().map(|word| format!("{shelf}{word}")).collect();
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

    /// The stretch of `text` that has the most of the query, on one line.
    pub(super) fn passage(&self, text: &str) -> String {
        let (mut words, mut starts) = (Vec::new(), Vec::new());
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
            let near =
                matches[*index..].iter().take_while(|(start, _)| *start < matches[*index].0 + PASSAGE.1 / 2);
            near.fold(0u64, |seen, (_, term)| seen | 1 << (term % 64)).count_ones()
        };
        let best = (0..matches.len()).rev().max_by_key(terms_near).map_or(0, |index| matches[index].0);
        let start = text.floor_char_boundary(best.saturating_sub(PASSAGE.0));
        let end = text.ceil_char_boundary(best + PASSAGE.1);
        let dots = |is_cut| if is_cut { "…" } else { "" };
        let passage = text[start..end].split_whitespace().collect::<Vec<_>>().join(" ");
        format!("{}{passage}{}", dots(start > 0), dots(end < text.len()))
    }
}

impl Term {
    /// Whether `text` starts with it.
    fn starts(&self, text: &[String]) -> bool {
        let fits = |(index, (ours, theirs)): (usize, (&String, &String))| {
            ours == theirs || self.is_prefix && index + 1 == self.words.len() && theirs.starts_with(ours)
        };
        text.len() >= self.words.len() && self.words.iter().zip(text).enumerate().all(fits)
    }
}
