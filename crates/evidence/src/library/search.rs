//! Picking the passages that bear on a question, by words and meaning together.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use assize_encoder::Vector;
use assize_record::Hash;
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use super::{Library, bm25, is_served, ranked_text, time};
use crate::database::similarity;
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
        bm25::shares(&*self.db.unchecked_transaction()?, question, texts)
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
            for keys in [bm25::matches(&view, question)?, self.nearest(asked)?] {
                let new = keys.into_iter().filter(|key| seen.insert(*key));
                let served = new.filter_map(|key| self.candidate(key, asked).transpose());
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
        let scores = bm25::scores(&view, question, &texts, inside)?;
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

    /// The first passage with this key whose file is still there.
    fn candidate(&self, key: [u8; 32], asked: &Vector) -> Result<Option<Candidate>, Error> {
        let mut query = self.db.prepare_cached(
            "SELECT path, text, place, hash, captured, headings, vector
             FROM passages JOIN documents ON documents.id = document JOIN vectors USING (key)
             WHERE key = ? ORDER BY path, passages.id",
        )?;
        let mut rows = query.query([key])?;
        while let Some(row) = rows.next()? {
            let source: String = row.get(0)?;
            if is_served(&source) {
                let (text, place, document) = (row.get(1)?, row.get(2)?, Hash(row.get(3)?));
                let passage = Passage { text, source, place, document, captured: time(row, 4)? };
                let ranked = ranked_text(&row.get::<_, String>(5)?, &passage.text);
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
        // Passages that differ in one word or number may contradict each other, so both stay.
        let repeats = |(earlier, first): &(String, Passage)| {
            *earlier == words || (first.source == passage.source && earlier.contains(&words))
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
