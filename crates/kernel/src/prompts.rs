//! What people asked of their agents.

use assize_ledger::Query;
use assize_record::error::Result;
use assize_record::upkeep::Prompt;
use assize_record::{Hash, Timestamp};
use serde::Serialize;

use crate::journal::{Filed, Journal, Tag, tagged};

/// The attachment with a prompt's words.
pub(crate) const WORDS: &str = "prompt";

/// One prompt.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Asked {
    /// Its entry.
    pub id: Hash,
    /// When it was given.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Its words, masked.
    pub text: String,
}

impl Journal<'_> {
    fn asked(self, Filed { id, seq, time, .. }: Filed<Prompt>) -> Result<Option<Asked>> {
        Ok(self.attachment(seq, WORDS)?.map(|text| Asked { id, time, text }))
    }

    /// The prompt on which a session worked at the entry `seq`, unless its words are erased.
    pub fn prompt_at(self, session: &str, seq: u64) -> Result<Option<Asked>> {
        let query =
            Query { before: Some(seq), limit: Some(1), ..tagged(Some(Tag::Session(session))) };
        self.find(query)?.pop().map_or(Ok(None), |prompt| self.asked(prompt))
    }

    /// The first line of that prompt.
    pub fn title_at(self, session: &str, seq: u64) -> Result<Option<String>> {
        let text = self.prompt_at(session, seq)?.map(|it| it.text);
        Ok(text.and_then(|it| Some(it.trim().lines().next()?.into())))
    }
}
