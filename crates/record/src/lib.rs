//! The vocabulary of Assize: what is proposed, what it would do, what was decided, and the bytes
//! in which all of that is sealed. No I/O and no clock.

/// Shows an enum's variant by the name that serde gives it.
macro_rules! display_as_stored {
    ($name:ty) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    };
}

pub mod act;
mod action;
pub mod body;
pub mod canonical;
mod case;
pub mod custody;
mod destination;
pub mod drift;
mod effect;
mod entry;
pub mod error;
mod facts;
pub mod folders;
mod grant;
mod ground;
mod hash;
pub mod identity;
pub mod json;
mod kinds;
pub mod limits;
pub mod memory;
pub mod observation;
pub mod organ;
pub mod passkey;
pub mod plan;
pub mod programs;
mod receipt;
pub mod report;
pub mod shell;
pub mod test_runs;
pub mod text;
pub mod upkeep;
mod verdict;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use action::{Action, ActionError, Needs, Step};
pub use case::{
    Case, Circumstances, Consent, Executor, Form, Observed, Veto, Waiver, may_reach_servers,
    placed, unplaced,
};
pub use destination::{
    Address, Destination, GitAddress, GitLookup, GitPush, GitStage, Running, Stake,
    without_credentials,
};
pub use effect::{
    Cause, Effect, GitPart, NEW_CONTAINER, PROJECT_DATABASE, SOME_DATABASE, Target, Verb,
};
pub use entry::{AttachmentRef, Entry, FORMAT};
pub use facts::{Facts, Kind, Loss, Lost, Place, Role};
pub use grant::Lifted;
pub use ground::{Ground, Standing};
pub use hash::Hash;
pub use jiff::Timestamp;
pub use kinds::erasable_fields;
pub use receipt::{Allowance, Change, ChangeKind, Ending, Enforced, Fate, Network, Uncovered, Why};
pub use verdict::{Floor, Reason, Verdict};

/// Locks `mutex`, even if a thread panicked with it: one failed call must not fail all later ones.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lets serde leave out a field that has its default, which keeps entries small.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
