//! The standing of claims: what a proposal rests on, and how that stands now.

mod index;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use assize_record::act::{Act, LIST_ITEMS};
use assize_record::error::{Error, Result};
use assize_record::{Ground, text};
use serde_json::Value;

use crate::handle::Kernel;
use crate::journal::{Filed, Journal};

pub use index::{GraphIndex, INDEXED_WORDS, topic};

/// How many hex digits can be an entry's id.
const ID_DIGITS: RangeInclusive<usize> = 6..=64;

impl Kernel {
    /// The grounds of a proposal: all of `because`, and the acts and claims among its `evidence`.
    pub fn grounds(&self, because: &[String], evidence: Option<&Value>) -> Result<Vec<Ground>> {
        self.weigh_afresh(&self.journal().cited(because, evidence)?)
    }

    /// How these acts and claims stand, once their sources have been looked at. That may seal an
    /// entry, so call it outside a transaction.
    pub fn weigh_afresh(&self, ids: &[String]) -> Result<Vec<Ground>> {
        let acts = Vec::from_iter(ids.iter().filter_map(|id| Some(Ground::parse(id)?.0)));
        if !acts.is_empty() {
            (self.machine.recheck)(self, &acts)?;
        }
        self.journal().weigh(ids)
    }

    /// Has the sources of some grounds looked at, before a transaction weighs them again.
    pub fn recheck(&self, grounds: &[Ground]) -> Result<()> {
        self.weigh_afresh(&Vec::from_iter(grounds.iter().map(|it| it.id.clone()))).map(drop)
    }
}

impl Journal<'_> {
    /// The whole id of a committed act or claim, since a short one may come to mean two.
    pub fn whole_id(self, id: &str) -> Result<Option<String>> {
        let Some((act, name)) = id.trim().split_once('#') else {
            return Ok(self.named::<Act>(id)?.map(|act| act.id.to_string()));
        };
        let has = |act: &Filed<Act>| act.body.reasoning.completion.finding(name).is_some();
        Ok(self.named::<Act>(act)?.filter(has).map(|act| format!("{}#{name}", act.id)))
    }

    /// The whole ids of the acts and claims that a text names. Other hex, such as a commit's hash,
    /// is passed over, unless it has the form of a claim's id.
    pub fn cited_in_text(self, mut text: &str) -> Result<Vec<String>> {
        let mut cited = Vec::new();
        while !text.is_empty() {
            let (gap, rest) = span(text, |c| !c.is_alphanumeric());
            let (word, rest) = span(rest, char::is_alphanumeric);
            text = rest;
            if !ID_DIGITS.contains(&word.len()) || !word.chars().all(|c| c.is_ascii_hexdigit()) {
                continue;
            }
            let tail = rest.strip_prefix('#').filter(|it| it.starts_with(char::is_alphanumeric));
            match (self.named::<Act>(word)?, tail) {
                (act, None) => cited.extend(act.map(|act| act.id.to_string())),
                // The end of a URL's path, and its fragment.
                (None, Some(_)) if gap.ends_with('/') => {}
                (act, Some(tail)) => {
                    let id = format!("{word}#{}", span(tail, char::is_alphanumeric).0);
                    let claim = act.and_then(|act| claim_opening(&act, tail));
                    cited.push(claim.ok_or_else(|| unknown_claim(&id))?);
                }
            }
        }
        Ok(cited)
    }

    /// Adds the acts and claims that are named in any string or key of a caller's evidence.
    fn cited_in(self, evidence: &Value, cited: &mut BTreeSet<String>) -> Result<()> {
        match evidence {
            Value::String(text) => cited.extend(self.cited_in_text(text)?),
            Value::Array(items) => items.iter().try_for_each(|item| self.cited_in(item, cited))?,
            Value::Object(fields) => {
                for (key, value) in fields {
                    cited.extend(self.cited_in_text(key)?);
                    self.cited_in(value, cited)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// How an act or a claim stands, and what else is known of it. None if there is no such thing.
    pub fn ground(self, id: &str) -> Result<Option<Ground>> {
        Ok(self.weigh(self.whole_id(id)?.as_slice())?.pop())
    }

    /// The whole ids of all of `because`, and of the acts and claims among `evidence`.
    fn cited(self, because: &[String], evidence: Option<&Value>) -> Result<Vec<String>> {
        let whole = |id: &String| self.whole_id(id)?.ok_or_else(|| unknown_claim(id));
        let mut ids = because.iter().map(whole).collect::<Result<BTreeSet<_>>>()?;
        evidence.map(|evidence| self.cited_in(evidence, &mut ids)).transpose()?;
        if ids.len() > LIST_ITEMS {
            return Err(Error::Input(format!("cite at most {LIST_ITEMS} acts and claims")));
        }
        Ok(Vec::from_iter(ids))
    }

    /// How the acts and claims with these whole ids stand. With none, the index is not opened.
    pub fn weigh(self, ids: &[String]) -> Result<Vec<Ground>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        self.with_graph(|index| {
            let weigh = |id: &String| {
                let (act, name) = Ground::parse(id).ok_or_else(|| unknown_claim(id))?;
                index.act(act)?.ground(name).ok_or_else(|| unknown_claim(id))
            };
            ids.iter().map(weigh).collect()
        })
    }

    /// Brings grounds up to date. Call it in the transaction that acts on them.
    pub fn reweigh(self, grounds: &mut Vec<Ground>) -> Result<()> {
        *grounds = self.weigh(&Vec::from_iter(grounds.iter().map(|it| it.id.clone())))?;
        Ok(())
    }
}

/// The run of such characters with which `text` opens, and the rest.
fn span(text: &str, such: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !such(c)).unwrap_or(text.len()))
}

/// The whole id of the claim of `act` with whose name `text` opens.
fn claim_opening(act: &Filed<Act>, text: &str) -> Option<String> {
    let names = act.body.reasoning.completion.findings.iter().map(|it| it.sub_question.as_str());
    let opens = |name: &&str| {
        text.strip_prefix(*name).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    names.filter(opens).max_by_key(|name| name.len()).map(|name| format!("{}#{name}", act.id))
}

/// The error for an id that names no act or claim.
pub fn unknown_claim(id: &str) -> Error {
    let id = text::clip(id, 100);
    Error::Input(format!("`{id}` is no committed act or claim; `assize graph` lists them"))
}
