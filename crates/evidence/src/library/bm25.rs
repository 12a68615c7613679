//! Ranking by words. SQLite splits, folds and stems them, and finds the candidates. The score is
//! worked out here, so that passages from outside the library are on the same scale.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension};

use crate::Error;
use crate::words::{QUESTION_WORDS, TOKENIZER, keywords, rarity, split};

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
pub(super) fn matches(db: &Connection, question: &str) -> Result<Vec<[u8; 32]>, Error> {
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
pub(super) fn shares(db: &Connection, question: &str, texts: &[&str]) -> Result<Vec<f64>, Error> {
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
pub(super) fn scores(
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
