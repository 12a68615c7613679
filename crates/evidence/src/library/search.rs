//! Picking the passages that bear on a question, by words and meaning together.
//!
//! SQLite splits, folds and stems the words, and finds the candidates. Their BM25 score is worked out
//! here, so that passages from outside the library are on the same scale.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use assize_encoder::Vector;
use assize_record::Hash;
use assize_record::act::Origin;
use rayon::prelude::*;
use rusqlite::{Connection, OptionalExtension};
use unicode_normalization::UnicodeNormalization;

use super::{FOR_ALL, Library, files, ranked_text, time, visible};
use crate::database::similarity;
use crate::words::{QUESTION_WORDS, TOKENIZER, keywords, rarity, split};
use crate::{Encode, Error, Passage};

/// The library's passages that words put forward, and as many again by meaning.
const CANDIDATES: usize = 100;
/// Passages from outside the library that are encoded: the best by words.
const OTHERS: usize = 48;
/// How many times more meaning weighs than words.
const MEANING: i64 = 3;

struct Candidate {
    passage: Passage,
    /// What is matched and encoded.
    ranked: String,
    /// Its score by words, in millionths of the best.
    words: i64,
    /// Its similarity to the question in millionths, once that is known.
    meaning: Option<i64>,
}

impl Library {
    /// The best `limit` of the library's passages and of `others`, best first, without repeats.
    /// The same library and arguments give the same answer.
    pub fn search(
        &self,
        question: &str,
        others: Vec<Passage>,
        encoder: &dyn Encode,
        limit: usize,
    ) -> Result<Vec<Passage>, Error> {
        Ok(best(self.candidates(question, true, others, Some(encoder), limit)?, limit))
    }

    /// The same of `others` alone. With no encoder, only words count.
    pub fn rank(
        &self,
        question: &str,
        others: Vec<Passage>,
        encoder: Option<&dyn Encode>,
        limit: usize,
    ) -> Result<Vec<Passage>, Error> {
        Ok(best(self.candidates(question, false, others, encoder, limit)?, limit))
    }

    /// For each text, the share of the question's telling words that it has, in any inflection.
    pub fn shares(&self, question: &str, texts: &[&str]) -> Result<Vec<f64>, Error> {
        shares(&*self.db.unchecked_transaction()?, question, texts)
    }

    fn candidates(
        &self,
        question: &str,
        stored: bool,
        others: Vec<Passage>,
        encoder: Option<&dyn Encode>,
        limit: usize,
    ) -> Result<Vec<Candidate>, Error> {
        let question: &str = &question.nfc().collect::<String>();
        let asked = encoder.map(|encoder| encoder.vector(question)).transpose()?;
        // One view of the library, whatever other processes write. Dropping it rolls it back.
        let view = self.db.unchecked_transaction()?;
        let (mut pool, mut seen) = (Vec::new(), BTreeSet::new());
        if let (true, Some(asked)) = (stored, &asked) {
            let mut current = BTreeMap::new();
            for keys in [matches(&view, question)?, self.nearest(asked)?] {
                let new = keys.into_iter().filter(|key| seen.insert(*key));
                let served =
                    new.filter_map(|key| self.candidate(key, asked, &mut current).transpose());
                pool.extend(served.take(CANDIDATES.max(limit)).collect::<Result<Vec<_>, _>>()?);
            }
        }
        let inside = pool.len();
        pool.extend(others.into_iter().map(|passage| Candidate {
            ranked: passage.text.clone(),
            passage,
            words: 0,
            meaning: None,
        }));
        let texts: Vec<_> = pool.iter().map(|candidate| candidate.ranked.as_str()).collect();
        let scores = scores(&view, question, &texts, inside)?;
        drop(view);
        pool.iter_mut().zip(scores).for_each(|(candidate, score)| candidate.words = score);

        let mut others = pool.split_off(inside);
        others.sort_by_key(|other| Reverse(other.words));
        let mut seen = BTreeSet::new();
        others.retain(|other| seen.insert(Hash::of(&other.ranked)));
        others.truncate(OTHERS.max(limit));
        if let Some((encoder, asked)) = encoder.zip(asked) {
            others.par_iter_mut().try_for_each(|other| {
                other.meaning = Some(encoder.vector(&other.ranked)?.similarity(&asked).into());
                Ok::<_, Error>(())
            })?;
        }
        pool.extend(others);
        Ok(pool)
    }

    /// The keys of all vectors, the most similar first.
    fn nearest(&self, asked: &Vector) -> Result<Vec<[u8; 32]>, Error> {
        let mut query = self.db.prepare_cached("SELECT key, vector FROM vectors")?;
        let rows =
            query.query_map([], |row| Ok((Reverse(similarity(row, 1, asked)?), row.get(0)?)))?;
        let mut all: Vec<(_, [u8; 32])> = rows.collect::<Result<_, _>>()?;
        all.sort_unstable();
        Ok(all.into_iter().map(|(_, key)| key).collect())
    }

    /// The first passage with this key that the project sees, and whose file is as it was read.
    /// `current` keeps that answer for each file.
    fn candidate(
        &self,
        key: [u8; 32],
        asked: &Vector,
        current: &mut BTreeMap<String, bool>,
    ) -> Result<Option<Candidate>, Error> {
        let mut query = self.db.prepare_cached(&format!(
            "SELECT path, text, place, hash, captured, headings, vector, stamp, {FOR_ALL}
             FROM passages JOIN documents ON documents.id = document JOIN vectors USING (key)
             WHERE {} AND key = :key ORDER BY path, passages.id",
            visible()
        ))?;
        let mut rows = query.query((&self.project, key))?;
        while let Some(row) = rows.next()? {
            let (source, document): (String, _) = (row.get(0)?, Hash(row.get(3)?));
            let stamp = row.get::<_, Option<[u8; 32]>>(7)?.map(Hash);
            if *current
                .entry(source.clone())
                .or_insert_with(|| files::is_current(&source, stamp, document))
            {
                let project = (!row.get::<_, bool>(8)?).then(|| self.project.clone());
                let (heading, modified) = (row.get(5)?, files::modified(&source));
                let origin = Origin { heading, modified, project, ..Origin::default() };
                let (text, place, captured) = (row.get(1)?, row.get(2)?, time(row, 4)?);
                let passage = Passage { text, source, place, document, captured, origin };
                let ranked = ranked_text(&passage.origin.heading, &passage.text);
                let meaning = Some(similarity(row, 6, asked)?);
                return Ok(Some(Candidate { passage, ranked, words: 0, meaning }));
            }
        }
        Ok(None)
    }
}

fn best(mut pool: Vec<Candidate>, limit: usize) -> Vec<Passage> {
    let score = |c: &Candidate| c.words + MEANING * c.meaning.unwrap_or(0);
    pool.sort_by_cached_key(|c| (Reverse(score(c)), c.passage.source.clone(), c.ranked.clone()));
    let mut chosen: Vec<(String, Passage)> = Vec::new();
    for Candidate { passage, .. } in pool {
        let words = bare(&passage.text);
        // Passages that differ in one word or number may contradict each other, so both stay. So
        // does one line under two headings.
        let repeats = |(earlier, first): &(String, Passage)| {
            let is_apart =
                first.source == passage.source && first.origin.heading != passage.origin.heading;
            !is_apart
                && (*earlier == words
                    || (first.source == passage.source && earlier.contains(&words)))
        };
        if chosen.len() < limit && !chosen.iter().any(repeats) {
            chosen.push((words, passage));
        }
    }
    chosen.into_iter().map(|(_, passage)| passage).collect()
}

/// The words of `text` between spaces, without case, quotes, emphasis or closing punctuation.
fn bare(text: &str) -> String {
    let words = text.split_whitespace().map(|word| {
        let word = word.trim_start_matches(['"', '“', '‘', '*', '`', '…']);
        word.trim_end_matches(['"', '”', '’', '*', '`', '…', '.', ',', ';', ':', '!'])
    });
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    format!(" {} ", words.join(" ").to_lowercase())
}

/// BM25's usual constants: how soon a repeated word stops counting, and how much length matters.
const K1: f64 = 1.2;
const B: f64 = 0.75;

/// Creates the index, which follows the passages.
pub(super) fn create(db: &Connection) -> Result<(), Error> {
    Ok(db.execute_batch(&format!(
        "CREATE VIRTUAL TABLE words USING fts5 (headings, text, content = passages, {TOKENIZER});
         CREATE TRIGGER indexed AFTER INSERT ON passages BEGIN
             INSERT INTO words (rowid, headings, text) VALUES (new.id, new.headings, new.text);
         END;
         CREATE TRIGGER unindexed AFTER DELETE ON passages BEGIN
             INSERT INTO words (words, rowid, headings, text)
             VALUES ('delete', old.id, old.headings, old.text);
         END;"
    ))?)
}

/// Creates the tables that one connection scores with.
pub(super) fn prepare(db: &Connection) -> Result<(), Error> {
    Ok(db.execute_batch(&format!(
        "CREATE VIRTUAL TABLE temp.known USING fts5vocab (main, words, row);
         CREATE VIRTUAL TABLE temp.pool USING fts5 (text, content = '', {TOKENIZER});
         CREATE VIRTUAL TABLE temp.pooled USING fts5vocab (temp, pool, instance);"
    ))?)
}

/// The keys of the passages that share a word with `question`, best first.
fn matches(db: &Connection, question: &str) -> Result<Vec<[u8; 32]>, Error> {
    let quoted: Vec<_> =
        split(question).take(QUESTION_WORDS).map(|word| format!("\"{word}\"")).collect();
    if quoted.is_empty() {
        return Ok(Vec::new());
    }
    let mut query = db.prepare_cached(
        "SELECT key FROM words JOIN passages ON passages.id = words.rowid
         WHERE words MATCH ? ORDER BY bm25(words), key",
    )?;
    let keys = query.query_map([quoted.join(" OR ")], |row| row.get(0))?;
    Ok(keys.collect::<Result<_, _>>()?)
}

/// The share of the question's keywords in each text. Call it in a transaction that is rolled back.
fn shares(db: &Connection, question: &str, texts: &[&str]) -> Result<Vec<f64>, Error> {
    let terms = pool(db, &keywords(question).join(" "), texts)?;
    let mut shares = vec![0.0; texts.len()];
    let mut query = db.prepare_cached("SELECT DISTINCT doc FROM pooled WHERE term = ?")?;
    for term in &terms {
        for text in query.query_map([term], |row| row.get::<_, usize>(0))? {
            if let Some(share) = shares.get_mut(text?) {
                *share += 1.0 / terms.len() as f64;
            }
        }
    }
    Ok(shares)
}

/// Puts the texts in the pool, and after them the question. Returns the question's terms.
fn pool(db: &Connection, question: &str, texts: &[&str]) -> Result<Vec<String>, Error> {
    let mut insert = db.prepare_cached("INSERT INTO pool (rowid, text) VALUES (?, ?)")?;
    for row in texts.iter().chain([&question]).enumerate() {
        insert.execute(row)?;
    }
    let mut query = db.prepare_cached("SELECT DISTINCT term FROM pooled WHERE doc = ?")?;
    Ok(query.query_map([texts.len()], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// The BM25 score of each text, in millionths of the best one. The first `inside` of them are in
/// the library. Call it in a transaction that is rolled back.
fn scores(
    db: &Connection,
    question: &str,
    texts: &[&str],
    inside: usize,
) -> Result<Vec<i64>, Error> {
    let terms = pool(db, question, texts)?;
    let mut query = db.prepare_cached("SELECT doc, count(*) FROM pooled GROUP BY doc")?;
    let lengths: BTreeMap<usize, f64> =
        query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let usual = lengths.values().sum::<f64>() / lengths.len() as f64;
    let stored: usize = db.query_row("SELECT count(*) FROM passages", [], |row| row.get(0))?;
    let all = stored + texts.len() - inside;

    let mut uses = db.prepare_cached(
        "SELECT doc, count(*) FROM pooled WHERE term = ? AND doc < ? GROUP BY doc",
    )?;
    let mut known = db.prepare_cached("SELECT doc FROM known WHERE term = ?")?;
    let mut scores = vec![0.0; texts.len()];
    for term in &terms {
        let counts: BTreeMap<usize, f64> =
            uses.query_map((term, texts.len()), |row| row.try_into())?.collect::<Result<_, _>>()?;
        let stored: usize = known.query_row([term], |row| row.get(0)).optional()?.unwrap_or(0);
        let rarity = rarity(all, stored + counts.range(inside..).count());
        for (text, count) in counts {
            if let (Some(score), Some(length)) = (scores.get_mut(text), lengths.get(&text)) {
                *score += rarity * count / (count + K1 * (1.0 - B + B * length / usual));
            }
        }
    }
    let best = scores.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    Ok(scores.into_iter().map(|score| (score / best * 1e6).round() as i64).collect())
}
