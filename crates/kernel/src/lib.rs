//! The kernel decides, and is the ledger's only writer. It touches no workspace and runs nothing:
//! the runner brings it the facts, as a [`Request`].
//!
//! It keeps no state of its own. Sessions, holds, nonces and spent verdicts are read from the
//! ledger, inside the transaction that acts on them. Its clock comes with the [`Machine`].

mod action;
mod activity;
mod circumstances;
mod custody;
mod grants;
mod handle;
mod history;
mod holds;
mod identity;
mod journal;
mod losses;
mod machine;
mod mask;
mod memory;
mod policy;
mod prompts;
mod relay;
mod request;
mod session;
mod standing;
#[cfg(test)]
mod tests;
mod verdict;

pub use action::{
    BeginHostCall, FinishAction, HostVerdict, LinkAction, NOTICES, NoteUnjudged, StartAction,
    UNJUDGED, host_goes_ahead, unspendable,
};
pub use assize_secrets::MASK;
pub use circumstances::proposal_key;
pub use custody::Rotated;
pub use handle::{Caller, Kernel};
pub use history::{Filter, Head, Line, ScopedLedger, Story};
pub use holds::{Hold, HoldState, OpenHold, Stakes};
pub use identity::{
    Agent, EnrolledPasskey, Operator, Roster, SHORTEST_PASSPHRASE, Signer, TOKEN_VARIABLE,
    check_seen, new_session_id, signs,
};
pub use journal::{
    Chain, Filed, Journal, OnChain, PAGE_ITEMS, Page, STRIDE, Tag, Tx, is_withheld, of_kind,
    offset, tag_on, tagged,
};
pub use losses::NoteWorkspace;
pub use machine::{
    Clock, DATABASE_VARIABLE, KEYS, Machine, random, read_text, remove_if_present, spell,
};
pub use mask::Mask;
pub use memory::Life;
pub use policy::Policy;
pub use prompts::Asked;
pub use relay::{ANSWER_ENTRIES, Envelope, Falls, Question};
pub use request::{AttributeActor, Request, Sender, is_distant};
pub use session::{Opening, SessionState, Ticket};
pub use standing::{GraphIndex, INDEXED_WORDS, topic, unknown_claim};
pub use verdict::{
    CoolAction, JudgeAction, JudgeRequest, Use, check_authority, check_sealed, facts_changed,
    state_hash,
};
