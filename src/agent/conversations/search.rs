//! Finds and ranks the conversations that match a query.
//!
//! FTS5's own ranking visits every match, so a common word would cost as much as the store is large.
//! This search takes the matches by age, stops at a fixed number of them, and ranks only those.

use std::collections::BTreeMap;
use std::ops::Range;

use rusqlite::Connection;

use super::index::{self, Keys, MessageId, Partition};
use super::{Conversation, Conversations, Query, Role, listing};
use crate::agent::sqlite::{SqlResult, StoreResult, first};

/// One scan of the index stops at this many conversations, or at this many messages.
const MAX_CONVERSATIONS: usize = 200;
const MAX_MESSAGES: usize = 20_000;

const SPOKEN_ROLES: &[Role] = &[Role::User, Role::Assistant, Role::Summary];
const ALL_ROLES: &[Role] = &[Role::User, Role::Assistant, Role::Summary, Role::Tool];

/// What a search that names no roles tries, in turn.
const DEFAULT_ATTEMPTS: &[(Reach, &[Role])] =
    &[(Reach::AsAsked, SPOKEN_ROLES), (Reach::ToolResults, &[Role::Tool]), (Reach::SomeWords, ALL_ROLES)];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Best,
    /// This and `Oldest` go by when the conversation began.
    Newest,
    Oldest,
}

pub(crate) struct Search<'a> {
    pub(crate) query: &'a Query,
    /// The roles to search. If it is empty, the results of tools are searched only when nothing else has all
    /// the words.
    pub(crate) roles: &'a [Role],
    pub(crate) order: Order,
    /// The id of the only conversation to look in. Each of its messages is then a hit of its own.
    pub(crate) within: Option<&'a str>,
    /// The whole id of a conversation to leave out.
    pub(crate) except: Option<&'a str>,
    /// Which of the hits to give.
    pub(crate) positions: Range<usize>,
}

/// How far a search had to go to find anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Reach {
    #[default]
    AsAsked,
    ToolResults,
    SomeWords,
}

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) hits: Vec<Hit>,
    /// How many hits were ranked.
    pub(crate) total: usize,
    /// Whether there were too many matches to rank them all.
    pub(crate) is_capped: bool,
    pub(crate) reach: Reach,
}

pub(crate) struct Hit {
    pub(crate) conversation: Conversation,
    /// The number of the message that matches best.
    pub(crate) number: u32,
    pub(crate) role: Role,
    pub(crate) passage: String,
    /// How many more messages match.
    pub(crate) others: usize,
}

/// How well a conversation matches, and how well each of its matching messages does.
#[derive(Default)]
struct Score {
    weight: f32,
    messages: BTreeMap<u32, f32>,
}

impl Score {
    /// A match in the first prompt counts for more than any number of others.
    fn total(&self) -> f32 {
        let is_topic = f32::from(self.messages.contains_key(&1));
        self.weight + 0.5 * is_topic + 0.04 * (self.messages.len() as f32).ln()
    }
}

/// The scores of conversations, by their keys.
type Scores = BTreeMap<i64, Score>;

/// The numbers of the matching messages, by the keys of their conversations.
type Matches = BTreeMap<i64, Vec<u32>>;

struct Searcher<'a> {
    sql: &'a Connection,
    search: &'a Search<'a>,
    scope: i64,
    keys: Keys,
    except: Option<i64>,
    is_capped: bool,
}

impl Conversations {
    pub(crate) fn search(&self, search: &Search<'_>) -> StoreResult<Found> {
        let within = search.within.map(|id| self.find(id)).transpose()?;
        if search.query.is_empty() {
            return Ok(Found::default());
        }
        self.with_database(index::catch_up)?;
        self.read(|sql, scope| {
            let except = first(sql, "SELECT key FROM conversations WHERE id = ?", [search.except])?;
            let keys = within.as_ref().map_or(index::EVERYWHERE, |(key, _)| *key..=*key);
            let except = except.filter(|_| within.is_none());
            Searcher { sql, search, scope, keys, except, is_capped: false }.run()
        })
    }
}

impl Searcher<'_> {
    fn run(mut self) -> SqlResult<Found> {
        let Search { query, roles, .. } = *self.search;
        let attempts = [(Reach::AsAsked, roles), (Reach::SomeWords, roles)];
        let attempts = if roles.is_empty() { DEFAULT_ATTEMPTS } else { &attempts };
        let literal = query.literal();
        for &(reach, roles) in attempts {
            for query in literal.iter().filter(|_| reach != Reach::SomeWords).chain([query]) {
                let mut ranked = Vec::new();
                for is_cron in [false, true] {
                    let partitions: Vec<_> =
                        roles.iter().map(|&role| Partition { scope: self.scope, role, is_cron }).collect();
                    let scores = self.score(query, &partitions, reach)?;
                    ranked.extend(self.rank(scores));
                }
                if !ranked.is_empty() {
                    let Range { start, end } = self.search.positions;
                    let shown = ranked.iter().take(end).skip(start);
                    let hits = shown.filter_map(|&(id, others)| self.hit(query, id, others).transpose());
                    let hits = hits.collect::<Result<_, _>>()?;
                    return Ok(Found { hits, total: ranked.len(), is_capped: self.is_capped, reach });
                }
            }
        }
        Ok(Found::default())
    }

    fn score(&mut self, query: &Query, partitions: &[Partition], reach: Reach) -> SqlResult<Scores> {
        let mut scores = Scores::new();
        let mut credit = |matches: Matches, weight: f32| {
            for (key, numbers) in matches {
                let score = scores.entry(key).or_default();
                score.weight += weight;
                for number in numbers {
                    *score.messages.entry(number).or_default() += weight;
                }
            }
        };
        if reach == Reach::SomeWords {
            for part in query.parts() {
                let matches = self.scan(&part, partitions, self.keys.clone())?;
                let rarity = (1.0 + MAX_CONVERSATIONS as f32 / matches.len().max(1) as f32).ln();
                credit(matches, rarity);
            }
        } else {
            let matches = self.scan(query, partitions, self.keys.clone())?;
            let span =
                matches.keys().next().zip(matches.keys().next_back()).map(|(first, last)| *first..=*last);
            credit(matches, 1.0);
            if let Some((phrase, span)) = query.phrase().zip(span) {
                credit(self.scan(&phrase, partitions, span)?, 1.0);
            }
        }
        Ok(scores)
    }

    fn scan(&mut self, query: &Query, partitions: &[Partition], keys: Keys) -> SqlResult<Matches> {
        let each: Vec<_> =
            partitions.iter().map(|partition| format!("({})", query.expression(*partition))).collect();
        let mut matches = Matches::new();
        let mut count = 0;
        let visit = |MessageId { conversation, number }| {
            if Some(conversation) == self.except {
                return true;
            }
            let has_room = matches.len() < MAX_CONVERSATIONS || matches.contains_key(&conversation);
            if count == MAX_MESSAGES || !has_room {
                self.is_capped = true;
                return false;
            }
            count += 1;
            matches.entry(conversation).or_default().push(number);
            true
        };
        index::scan(self.sql, &each.join(" OR "), &keys, self.search.order == Order::Oldest, visit)?;
        Ok(matches)
    }

    /// Gives the hits in order, each with the count of its conversation's other matches.
    fn rank(&self, scores: Scores) -> Vec<(MessageId, usize)> {
        let mut ranked = Vec::new();
        for (conversation, score) in scores {
            let id = |number: &u32| MessageId { conversation, number: *number };
            if self.search.within.is_some() {
                ranked.extend(score.messages.iter().map(|(number, weight)| (*weight, id(number), 0)));
            } else if let Some((number, _)) = score.messages.iter().rev().max_by(|a, b| a.1.total_cmp(b.1)) {
                ranked.push((score.total(), id(number), score.messages.len() - 1));
            }
        }
        if self.search.order != Order::Oldest {
            ranked.reverse();
        }
        if self.search.order == Order::Best {
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        }
        ranked.into_iter().map(|(_, id, others)| (id, others)).collect()
    }

    /// Gives `None` for a word that outlived its message, as one can when Unicode gives a character a new
    /// meaning.
    fn hit(&self, query: &Query, id: MessageId, others: usize) -> SqlResult<Option<Hit>> {
        let MessageId { conversation: key, number } = id;
        let Some(message) = listing::messages(self.sql, key, number..=number)?.pop() else { return Ok(None) };
        let conversation = listing::describe(self.sql, key)?;
        let passage = query.passage(&index::text_of(&message));
        Ok(Some(Hit { conversation, number, role: message.role, passage, others }))
    }
}
