//! Ranking memories by words and meaning. A memory is seldom complete alone: "Yes, on Friday" says
//! what it does only after the question. So each also gets credit for those stored next to it.
//!
//! The tables of words are English; in another language they do nothing.

use assize_encoder::Vector;
use assize_record::{Hash, Timestamp};
use rusqlite::Row;

use super::{Index, key};
use crate::Error;
use crate::database::similarity;
use crate::words::{lists, rarity, split, telling_words};

// Words and meaning are counted in standard deviations among the memories that are searched.

/// The weight of the question's words that stand in a memory or right by it.
const WORDS: f64 = 0.6;
/// What a word counts for a memory that comes this many places after the one that has it.
const NEAR: [(isize, f64); 5] = [(-2, 0.5), (-1, 0.5), (0, 1.0), (1, 0.7), (2, 0.5)];
/// The weight of the words that stand within `PASSAGE` places, which tell the topic.
const TOPIC: f64 = 0.4;
const PASSAGE: isize = 8;
/// The weight of the meaning of the memory that is this many places away.
const MEANING: [(isize, f64); 3] = [(-2, 0.2), (0, 0.7), (1, 0.2)];
/// The weight of the meaning of a question that the memory follows.
const ANSWERS: f64 = 0.5;
/// For a label that the question names.
const LABELLED: f64 = 2.0;
/// For saying when, if the question asks when.
const DATED: f64 = 2.0;
/// The weight of the logarithm of its length, up to `FULL` words: a mere "Thanks!" tells nothing.
const SUBSTANCE: f64 = 0.6;
const FULL: u32 = 40;

/// What to look for, and where.
pub struct Search<'a> {
    /// The question.
    pub question: &'a str,
    /// Its meaning. With none, only memories that share a word with it are found.
    pub meaning: Option<&'a Vector>,
    /// The shelves that the reader may see.
    pub shelves: &'a [String],
    /// Only this tier.
    pub tier: Option<u8>,
    /// The time.
    pub now: Timestamp,
}

struct Candidate {
    place: u64,
    thread: i64,
    asks: bool,
    /// What its own wording earns.
    wording: f64,
    meaning: Option<f64>,
}

/// The memories that are searched, thread by thread, each thread in order.
struct Pool(Vec<Candidate>);

impl Index {
    /// The memories that the reader may see, best first. Of two equals the newer comes first.
    pub fn search(
        &self,
        search: &Search<'_>,
    ) -> Result<impl Iterator<Item = Result<Hash, Error>> + use<'_>, Error> {
        let question = Question::of(search.question);
        // One view of the index, whatever other processes write.
        let view = self.db.unchecked_transaction()?;
        let pool = self.pool(search, &question)?;
        let mut by_place: Vec<_> = pool.0.iter().map(|one| one.place).zip(0..).collect();
        by_place.sort_unstable();
        let mut query = view.prepare_cached("SELECT rowid FROM words WHERE words MATCH ?")?;
        let mut having = Vec::new();
        for term in &question.terms {
            let mut found: Vec<usize> = Vec::new();
            for place in query.query_map([format!("\"{term}\"")], |row| row.get::<_, u64>(0))? {
                let at = by_place.binary_search_by_key(&place?, |&(place, _)| place).ok();
                found.extend(at.and_then(|at| Some(by_place.get(at)?.1)));
            }
            having.push(found);
        }
        drop(query);
        let mut ranked: Vec<_> = pool.scores(&having).zip(pool.0.iter().map(|c| c.place)).collect();
        if search.meaning.is_none() {
            ranked = distinct(having.concat()).filter_map(|at| ranked.get(at).copied()).collect();
        }
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        Ok(ranked.into_iter().map(move |(_, place)| {
            let mut query = view.prepare_cached("SELECT id FROM memories WHERE place = ?")?;
            Ok(Hash(query.query_row([place], |row| row.get(0))?))
        }))
    }

    fn pool(&self, search: &Search<'_>, question: &Question) -> Result<Pool, Error> {
        let shelves: Vec<_> = search.shelves.iter().map(|shelf| key(shelf).to_string()).collect();
        let named: Vec<i64> = question.terms.iter().map(|term| key(term)).collect();
        let mut query = self.db.prepare(&format!(
            "SELECT place, thread, asks, length, dated, label, vector FROM memories
             WHERE shelf IN ({}) AND (?1 IS NULL OR tier = ?1) AND (until IS NULL OR until >= ?2)",
            shelves.join(", ")
        ))?;
        let candidate = |row: &Row<'_>| {
            let length = row.get::<_, u32>(3)?.clamp(1, FULL);
            let dated = question.asks_time && row.get(4)?;
            let labelled = row.get::<_, Option<i64>>(5)?.is_some_and(|word| named.contains(&word));
            let encoded = row.get_ref(6)? != rusqlite::types::ValueRef::Null;
            let meaning = search.meaning.filter(|_| encoded).map(|asked| similarity(row, 6, asked));
            Ok(Candidate {
                place: row.get(0)?,
                thread: row.get(1)?,
                asks: row.get(2)?,
                wording: SUBSTANCE * f64::from(length).ln()
                    + DATED * f64::from(dated)
                    + LABELLED * f64::from(labelled),
                meaning: meaning.transpose()?.map(|millionths| millionths as f64),
            })
        };
        let rows = query.query_map((search.tier, search.now.as_second()), candidate)?;
        let mut pool: Vec<_> = rows.collect::<Result<_, _>>()?;
        pool.sort_by_key(|candidate| (candidate.thread, candidate.place));
        Ok(Pool(pool))
    }
}

impl Pool {
    /// Each memory's score. `having` lists, for each word of the question, those that have it.
    fn scores(&self, having: &[Vec<usize>]) -> impl Iterator<Item = f64> {
        let passage: Vec<_> = (-PASSAGE..=PASSAGE).map(|step| (step, 1.0)).collect();
        let (words, topic) = (self.coverage(having, &NEAR), self.coverage(having, &passage));
        let meanings = standardised(self.0.iter().map(|candidate| candidate.meaning));
        let closest = self.closest(having, &meanings);
        (0..).zip(&self.0).zip(words).zip(topic).map(move |(((at, candidate), words), topic)| {
            if Some(at) == closest {
                return f64::INFINITY;
            }
            let meaning = |of: Option<usize>| of.and_then(|of| meanings.get(of)).unwrap_or(&0.0);
            let around =
                MEANING.iter().map(|&(step, weight)| weight * meaning(self.step(at, step)));
            let asked = self.step(at, -1).filter(|&of| self.0.get(of).is_some_and(|of| of.asks));
            let meaning = around.sum::<f64>() + ANSWERS * meaning(asked);
            WORDS * words + TOPIC * topic + meaning + candidate.wording
        })
    }

    /// The memory that fits best by its own words and meaning. It comes first, since a short fact
    /// among unrelated ones earns nothing by its neighbours or its length.
    fn closest(&self, having: &[Vec<usize>], meanings: &[f64]) -> Option<usize> {
        let own = self.coverage(having, &[(0, 1.0)]).into_iter().zip(meanings);
        let own = own.map(|(words, meaning)| WORDS * words + meaning).zip(&self.0).enumerate();
        let best = own.max_by(|(_, a), (_, b)| a.0.total_cmp(&b.0).then(a.1.place.cmp(&b.1.place)));
        best.map(|(at, _)| at)
    }

    /// How much of the question each memory covers. A word counts once, where it counts most.
    fn coverage(&self, having: &[Vec<usize>], reach: &[(isize, f64)]) -> Vec<f64> {
        let mut covered = vec![0.0; self.0.len()];
        for having in having {
            let mut shares = vec![0.0_f64; self.0.len()];
            for (&at, &(step, share)) in
                having.iter().flat_map(|at| reach.iter().map(move |r| (at, r)))
            {
                if let Some(best) = self.step(at, step).and_then(|near| shares.get_mut(near)) {
                    *best = best.max(share);
                }
            }
            let rarity = rarity(self.0.len(), having.len());
            covered.iter_mut().zip(shares).for_each(|(sum, share)| *sum += rarity * share);
        }
        standardised(covered.into_iter().map(Some))
    }

    /// The memory that is `step` places from the one `at`, if its thread is that long.
    fn step(&self, at: usize, step: isize) -> Option<usize> {
        let other = at.checked_add_signed(step)?;
        (self.0.get(at)?.thread == self.0.get(other)?.thread).then_some(other)
    }
}

/// Each value's distance from the mean, in standard deviations. A missing one counts as the mean.
fn standardised(values: impl Iterator<Item = Option<f64>> + Clone) -> Vec<f64> {
    let known = values.clone().flatten();
    let count = known.clone().count() as f64;
    let mean = known.clone().sum::<f64>() / count;
    let spread = (known.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
    // Equal values differ from their mean by rounding alone.
    let differ = spread > 1e-9;
    values.map(|value| value.filter(|_| differ).map_or(0.0, |v| (v - mean) / spread)).collect()
}

fn distinct(mut places: Vec<usize>) -> impl Iterator<Item = usize> {
    places.sort_unstable();
    places.dedup();
    places.into_iter()
}

/// Words that any question may have, whatever it is about.
const COMMON: &str = "a about an and any are as at be been by can could did do does for from had \
    has have he her him his how i if in into is it its me my of on or our s she should so some t \
    that the their them there these they this those to us was we were what when where which who \
    whom whose why will with would you your";
/// Words that place something in time.
const TIMES: &str = "yesterday today tomorrow tonight ago last next since recently day days week \
    weeks weekend month months year years morning night monday tuesday wednesday thursday friday \
    saturday sunday january february march april june july august september october november \
    december";
/// How a question asks for a time, besides opening with "when".
const ASKS_TIME: [[&str; 2]; 5] =
    [["how", "long"], ["what", "year"], ["what", "month"], ["what", "day"], ["what", "date"]];

/// What is kept of a memory's wording.
pub(super) struct Traits {
    /// Its words.
    pub length: usize,
    /// It asks something, so the next memory may be the answer.
    pub asks: bool,
    /// It says when.
    pub dated: bool,
    /// The word before an opening colon: who speaks, or the topic.
    pub label: Option<i64>,
}

impl Traits {
    pub fn of(text: &str) -> Self {
        let text = text.to_lowercase();
        let year = |word: &str| matches!(word.parse(), Ok(1900..2100));
        let head = text.split_once(": ").map(|(head, _)| head);
        Self {
            length: split(&text).count(),
            asks: text.contains('?'),
            dated: split(&text).any(|word| year(word) || lists(TIMES, word)),
            label: head.filter(|head| head.chars().all(char::is_alphanumeric)).map(key),
        }
    }
}

/// What a question asks for.
struct Question {
    /// The words that tell what it is about, each once.
    pub terms: Vec<String>,
    /// It asks when.
    pub asks_time: bool,
}

impl Question {
    pub fn of(text: &str) -> Self {
        let text = text.to_lowercase();
        let words: Vec<&str> = split(&text).collect();
        let mut terms = Vec::from_iter(telling_words(&text, COMMON).into_iter().map(String::from));
        terms.sort();
        terms.dedup();
        let asks_time = words.first() == Some(&"when")
            || words.array_windows().any(|pair| ASKS_TIME.contains(pair));
        Self { terms, asks_time }
    }
}
