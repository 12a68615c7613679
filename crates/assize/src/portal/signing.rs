//! Getting an operator's signature. With a passkey the command waits at the point where it signs,
//! while the browser answers the challenge, so that what is signed is what is then sealed.

use std::collections::HashMap;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use assize_kernel::Signer;
use assize_record::error::Error;
use assize_record::passkey::Assertion;
use assize_record::{Hash, lock};
use assize_runner::Runner;
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::Shared;
use super::access::CHALLENGE_SECONDS;
use super::error::{ApiError, Result};
use super::route::{ApiCall, Body, Kind, Reply, Route};

/// How an operator signs.
#[derive(Deserialize, JsonSchema)]
pub struct Proof {
    /// The operator's passphrase, to sign with their own key.
    passphrase: Option<String>,
    /// Sign with a passkey instead. The answer is then 202, with a challenge.
    #[serde(default)]
    passkey: bool,
}

impl Proof {
    pub const FIELDS: [&str; 2] = ["passphrase", "passkey"];
}

/// The command that waits for a passkey, for each sign-in. A new one ends the one before.
#[derive(Default)]
pub struct Ceremonies(Mutex<HashMap<Hash, Ceremony>>);

struct Ceremony {
    credential_ids: Vec<String>,
    answers: mpsc::Sender<Assertion>,
    events: UnboundedReceiver<Event>,
}

enum Event {
    Challenge(Hash),
    Done(Result<Response>),
}

pub fn routes() -> Vec<Route> {
    let summary = "Answer the challenge of the command that waits, and get that command's result";
    let route = Route::new::<Assertion, Reply>(("post", "/api/assertion"), summary, post(answer));
    vec![Route { kind: Kind::Signed, ..route }]
}

/// Runs `act` with the signer that `proof` gives.
pub async fn sign(
    call: ApiCall,
    proof: Proof,
    act: impl FnOnce(&mut Runner, &ApiCall, &Signer) -> Result<Response> + Send + 'static,
) -> Result<Response> {
    match (proof.passphrase, proof.passkey) {
        (Some(passphrase), false) => {
            let done = call.runner(move |runner, call| {
                let (sign_ins, name) = (&call.portal.sign_ins, &call.visit.operator);
                let signer = sign_ins.unlock(runner.kernel(), call.address, name, &passphrase)?;
                act(runner, call, &signer)
            });
            done.await
        }
        (None, true) => begin(call, act).await,
        _ => Err(ApiError::input("this takes a signature; give `passphrase`, or set `passkey`")),
    }
}

async fn begin(
    call: ApiCall,
    act: impl FnOnce(&mut Runner, &ApiCall, &Signer) -> Result<Response> + Send + 'static,
) -> Result<Response> {
    let own = |runner: &mut Runner, call: &ApiCall| {
        Ok(call.portal.passkeys(runner.kernel(), Some(&call.visit.operator))?)
    };
    let credential_ids = call.runner(own).await?;
    if credential_ids.is_empty() {
        return Err(ApiError::input("you have no passkey for this address; give `passphrase`"));
    }
    let ((answers, heard), (tell, events)) = (mpsc::channel(), unbounded_channel());
    let (ask, worker) = (tell.clone(), call.clone());
    let signer = Signer::by_passkey(&call.visit.operator, move |challenge| {
        let asked = ask.send(Event::Challenge(challenge)).ok();
        let patience = Duration::from_secs(CHALLENGE_SECONDS.into());
        asked.and_then(|()| heard.recv_timeout(patience).ok()).ok_or_else(unanswered)
    });
    tokio::spawn(async move {
        let done = worker.runner(move |runner, call| act(runner, call, &signer)).await;
        // The browser may have left.
        tell.send(Event::Done(done)).ok();
    });
    advance(&call, Ceremony { credential_ids, answers, events }).await
}

async fn answer(call: ApiCall, body: Body) -> Result<Response> {
    let assertion = body.read()?;
    let ceremony = lock(&call.portal.ceremonies.0).remove(&call.visit.id).ok_or_else(unanswered)?;
    ceremony.answers.send(assertion).map_err(|_| unanswered())?;
    advance(&call, ceremony).await
}

async fn advance(call: &ApiCall, mut ceremony: Ceremony) -> Result<Response> {
    match ceremony.events.recv().await.ok_or_else(unanswered)? {
        Event::Done(done) => done,
        Event::Challenge(challenge) => {
            let request = request(&call.portal, challenge, ceremony.credential_ids.clone());
            let mut waiting = lock(&call.portal.ceremonies.0);
            waiting.retain(|_, other| !other.events.is_closed());
            waiting.insert(call.visit.id, ceremony);
            Ok((StatusCode::ACCEPTED, Json(request)).into_response())
        }
    }
}

/// What a browser needs to have a passkey answer a challenge.
#[derive(Serialize, JsonSchema)]
pub struct PasskeyRequest {
    /// The SHA-256 of the statement to sign, in base64url.
    challenge: String,
    /// The relying party.
    rp_id: String,
    /// The passkeys that can answer.
    credential_ids: Vec<String>,
}

pub(super) fn request(
    portal: &Shared,
    challenge: Hash,
    credential_ids: Vec<String>,
) -> PasskeyRequest {
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(challenge.0);
    PasskeyRequest { challenge, rp_id: portal.rp_id().into(), credential_ids }
}

fn unanswered() -> Error {
    Error::Refused("no command waits for that answer any more; try again".into())
}
