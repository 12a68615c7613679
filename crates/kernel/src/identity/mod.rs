//! Who is who: operators and their passkeys, agents and their tokens, actors and their keys.

mod actor_keys;
mod agent;
mod operator;
mod passkey;
mod recovery;
mod roster;

pub use actor_keys::signs;
pub use agent::{Agent, TOKEN_VARIABLE, new_session_id};
pub(crate) use operator::OPERATOR_KEYS;
pub use operator::{SHORTEST_PASSPHRASE, Signer, check_seen};
pub use passkey::EnrolledPasskey;
pub use roster::{Operator, Roster};
