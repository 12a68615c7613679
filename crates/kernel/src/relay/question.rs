//! What a client may ask of its server. None of it writes.

use std::borrow::Cow;

use assize_ledger::{Query, Sealed};
use assize_record::body::{Body, Judgment, Receipt};
use assize_record::{Case, Hash, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Sender;
use crate::Result;
use crate::journal::tag_on;
use crate::session::withheld::{WITHHELD, reveal};

/// Entries in one answer.
pub(super) const PAGE: usize = 256;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Question {
    /// The name that goes with the token.
    Agent,
    Size,
    Head,
    Entry(String),
    Find(Query),
    Attachment(u64, String),
    Holds,
    /// The claims that have fallen since then, as notices for this workspace.
    Falls(String, Timestamp),
    /// This case, with what the ledger would add to it.
    Forecast {
        case: Box<Case>,
        project: Option<String>,
        verdict: Option<Hash>,
    },
}

impl Question {
    pub(super) const NAME: &'static str = "ask";

    pub(super) fn answer(self, from: &Sender<'_>) -> Result<Value> {
        let (kernel, sight) = (from.kernel, from.sight());
        Ok(match self {
            Self::Agent => json!(from.agent),
            Self::Size => json!(from.journal().0.size()?),
            Self::Head => json!(kernel.head()?),
            Self::Entry(id) => json!(sight.by_id(&id)?.map(readable).transpose()?),
            Self::Find(query) => {
                let tag = query.tag.map(|tag| tag_on(&from.machine, tag));
                let limit = Some(query.limit.unwrap_or(PAGE).min(PAGE));
                let found = sight.find(Query { tag, limit, ..query })?.into_iter().map(readable);
                json!(found.collect::<Result<Vec<_>>>()?)
            }
            Self::Attachment(seq, name) => {
                // Those of other kinds are served by the verb that knows who may read them.
                let of_action =
                    |it: &Sealed| [Judgment::KIND, Receipt::KIND].contains(&&*it.entry.kind);
                match from.journal().0.at(seq)?.filter(of_action) {
                    Some(sealed) if sight.sees(&sealed)? => {
                        json!(from.journal().attachment(seq, &name)?)
                    }
                    _ => Value::Null,
                }
            }
            Self::Holds => json!(sight.holds()?),
            Self::Falls(workspace, since) => json!(kernel.falls(&workspace, since)?),
            Self::Forecast { mut case, project, verdict } => {
                from.vet_case(&mut case)?;
                let verdict = verdict.map(|id| from.own_verdict(id)).transpose()?;
                kernel.forecast(
                    &mut case,
                    &kernel.constitution_with(project)?,
                    verdict.as_ref(),
                )?;
                json!(case)
            }
        })
    }
}

/// An entry with its real body, since what a session withholds lies in the server's home.
fn readable(sealed: Sealed) -> Result<Sealed> {
    let Some(mut plain) = reveal(Cow::Borrowed(&sealed))?.map(Cow::into_owned) else {
        return Ok(sealed);
    };
    plain.entry.tags.retain(|tag| tag != WITHHELD);
    Ok(plain)
}
