//! What a proposal rests on, and how that stands now.

use std::collections::BTreeSet;

use assize_record::act::{Act, LIST_ITEMS};
use assize_record::{Ground, Standing, text};
use serde_json::Value;

use crate::journal::Journal;
use crate::{Error, Filed, Kernel, Machine, Result};

impl Journal<'_> {
    /// The committed act whose id starts with `id`, if there is just one.
    pub fn act(self, id: &str) -> Result<Option<Filed<Act>>> {
        use assize_ledger::Error::{Ambiguous, Invalid};
        match self.entry(id) {
            Ok(sealed) => Filed::if_kind(&sealed),
            Err(Error::Input(_) | Error::Ledger(Invalid(_) | Ambiguous(_))) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The whole id of a committed act or claim, since a short one may come to mean two.
    pub fn whole_id(self, id: &str) -> Result<Option<String>> {
        let Some((act, name)) = id.trim().split_once('#') else {
            return Ok(self.act(id)?.map(|act| act.id.to_string()));
        };
        let has = |act: &Filed<Act>| act.body.reasoning.completion.finding(name).is_some();
        Ok(self.act(act)?.filter(has).map(|act| format!("{}#{name}", act.id)))
    }

    /// The strings in a caller's evidence that name a committed act, or claim to be of one.
    fn cited_in<'v>(self, evidence: &'v Value, cited: &mut Vec<&'v str>) -> Result<()> {
        match evidence {
            Value::String(id) if self.act(id.split('#').next().unwrap_or(id))?.is_some() => {
                cited.push(id);
                Ok(())
            }
            Value::Array(items) => items.iter().try_for_each(|item| self.cited_in(item, cited)),
            Value::Object(fields) => fields.values().try_for_each(|it| self.cited_in(it, cited)),
            _ => Ok(()),
        }
    }
}

impl Kernel {
    /// How an act or a claim stands, and what else is known of it. None if there is no such thing.
    pub fn ground(&self, id: &str) -> Result<Option<Ground>> {
        let Some(id) = self.journal().whole_id(id)? else { return Ok(None) };
        Ok(self.machine.weigh(self.journal(), &[id])?.pop())
    }

    /// How an act or a claim stands. None if there is no such thing.
    pub fn standing(&self, id: &str) -> Result<Option<Standing>> {
        Ok(self.ground(id)?.map(|ground| ground.standing))
    }

    /// The grounds of a proposal: all of `because`, and the acts and claims among its `evidence`.
    pub(crate) fn grounds(
        &self,
        because: &[String],
        evidence: Option<&Value>,
    ) -> Result<Vec<Ground>> {
        let (journal, mut cited) = (self.journal(), because.iter().map(String::as_str).collect());
        evidence.map(|evidence| journal.cited_in(evidence, &mut cited)).transpose()?;
        let whole = |id: &str| journal.whole_id(id)?.ok_or_else(|| unknown(id));
        let ids = cited.into_iter().map(whole).collect::<Result<BTreeSet<_>>>()?;
        if ids.len() > LIST_ITEMS {
            return Err(Error::Input(format!("cite at most {LIST_ITEMS} acts and claims")));
        }
        self.machine.weigh(journal, &Vec::from_iter(ids))
    }
}

impl Machine {
    /// How the acts and claims with these whole ids stand. With none, the index is not opened.
    pub(crate) fn weigh(&self, journal: Journal<'_>, ids: &[String]) -> Result<Vec<Ground>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        self.with_graph(journal, |index| {
            let weigh = |id: &String| {
                let (act, name) = Ground::parse(id).ok_or_else(|| unknown(id))?;
                index.act(act)?.ground(name).ok_or_else(|| unknown(id))
            };
            ids.iter().map(weigh).collect()
        })
    }

    /// Brings grounds up to date. Call it in the transaction that acts on them.
    pub(crate) fn reweigh(&self, journal: Journal<'_>, grounds: &mut Vec<Ground>) -> Result<()> {
        *grounds = self.weigh(journal, &Vec::from_iter(grounds.iter().map(|it| it.id.clone())))?;
        Ok(())
    }
}

pub(super) fn unknown(id: &str) -> Error {
    let id = text::clip(id, 100);
    Error::Input(format!("`{id}` is no committed act or claim; `assize graph` lists them"))
}
