//! Who acts in a session, on what terms, and the epochs that bracket its work.

use serde::{Deserialize, Serialize};

use crate::{Hash, is_default};

/// An operator vouches that a key is an actor's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActorKey {
    /// The `actor_id` that it signs for.
    pub actor: String,
    /// Its name among that actor's keys, which is never given again.
    pub key_id: String,
    /// The Ed25519 public key, in base64.
    pub key: String,
}

/// An actor's key stops working. That only tightens, so it needs no signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyRevocation {
    /// What happened, in short.
    pub summary: String,
    /// The entry that registered the key.
    pub key: Hash,
}

/// A session names its actor. What follows in that session is this actor's, until it names another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actor {
    /// The claim, in short.
    pub summary: String,
    /// The session.
    pub session: String,
    /// The name.
    pub actor_id: String,
    /// What stands behind the name.
    pub standing: ActorStanding,
    /// The signature, where there is one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub proof: Option<ActorProof>,
}

/// What a call says of who makes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ActorClaim {
    /// The name. With a signature and no name, it is the agent's.
    pub actor_id: Option<String>,
    /// Base64 Ed25519 over `actor:nonce`.
    pub signature: Option<String>,
    /// The key that made it. With none, any of the actor's.
    pub key_id: Option<String>,
    /// The nonce.
    pub nonce: Option<String>,
}

/// What stands behind an `actor_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ActorStanding {
    /// The caller's word.
    SelfDeclared,
    /// It is the name of the commissioned agent whose token opened the session.
    Commissioned,
    /// A registered key signed for it in this session.
    Signed,
}

display_as_stored!(ActorStanding);

/// A signature that anyone with the ledger can check again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActorProof {
    /// The entry that registered the key.
    pub key: Hash,
    /// That key's name.
    pub key_id: String,
    /// The nonce.
    pub nonce: String,
    /// Base64 Ed25519 over `actor:nonce`.
    pub signature: String,
}

/// The most that a session may do, from the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum SessionAuthority {
    /// Read.
    ObserveOnly,
    /// Also change the workspace and scratch, and run confined code.
    LimitedMutate,
    /// Whatever the gate seals. No session has more, whatever it asks for.
    #[serde(alias = "SOVEREIGN")]
    Full,
}

display_as_stored!(SessionAuthority);

/// A session gives up some of its authority, for good.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Narrowing {
    /// What happened, in short.
    pub summary: String,
    /// The session.
    pub session: String,
    /// What it keeps.
    pub authority: SessionAuthority,
}

/// From here on a session's entries are sealed as salted hashes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OptOut {
    /// What happened, in short.
    pub summary: String,
    /// The session.
    pub session: String,
}

/// What is sealed in place of a body, in a session that opted out.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Veil {
    /// The SHA-256 of a salt and the body.
    pub withheld: Hash,
    /// The session.
    pub session: String,
    /// The body's `verdict`, if it is one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verdict: Option<crate::Verdict>,
}

/// An agent opens a working window, which may outlast its session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Epoch {
    /// What it is for.
    pub summary: String,
    /// The agent.
    pub agent: String,
    /// The session that opened it.
    pub session: String,
    /// The name that the agent gave it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// The signed checkpoint of the log before it.
    pub checkpoint: String,
}

/// A working window ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EpochSeal {
    /// The window, in short.
    pub summary: String,
    /// The entry that opened it.
    pub epoch: Hash,
    /// The `seq` of that entry.
    pub first: u64,
    /// The `seq` of the window's last entry.
    pub last: u64,
    /// The signed checkpoint of the log before the window.
    pub opened: String,
    /// The signed checkpoint of the log up to `last`.
    pub checkpoint: String,
    /// The RFC 6962 proof that the second extends the first.
    pub consistency: Vec<Hash>,
}
