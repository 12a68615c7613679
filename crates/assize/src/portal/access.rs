//! Signing in and out, and the guard before every other route.
//!
//! Who is signed in is kept in this process alone, so nothing in the store, which an agent on the
//! same account might read, opens a page. Being signed in signs nothing.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use assize_kernel::{Kernel, Signer, offset, random};
use assize_record::error::Error;
use assize_record::passkey::Assertion;
use assize_record::{Hash, Timestamp, lock};
use axum::Json;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{ApiError, Result};
use super::html::{Page, href, shell};
use super::route::{ApiCall, Body, Nothing, Reach, Reply, Route, lend, query};
use super::{Portal, signing};
use crate::node::bearer_token;

/// Either a name and a passphrase, or a ticket and a passkey's assertion.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Credentials {
    /// The operator's name.
    operator: Option<String>,
    /// Their passphrase.
    passphrase: Option<String>,
    /// From `/login/challenge`.
    ticket: Option<String>,
    /// The answer to that ticket's challenge.
    assertion: Option<Assertion>,
}

#[derive(Serialize, JsonSchema)]
struct SignedIn {
    /// The bearer token.
    token: String,
    operator: String,
    /// When the token lapses.
    #[schemars(with = "String")]
    expires: Timestamp,
}

#[derive(Serialize, JsonSchema)]
struct Challenge {
    /// To send back with the assertion.
    ticket: String,
    #[serde(flatten)]
    request: signing::PasskeyRequest,
}

#[derive(Default, Deserialize)]
struct Onward {
    next: Option<String>,
}

pub fn routes() -> Vec<Route> {
    let sign_in = Route::new::<Credentials, SignedIn>(("post", "/login"), "Sign in", post(sign_in));
    let summary = "Get a challenge, to sign in with a passkey";
    let challenge =
        Route::new::<Nothing, Challenge>(("post", "/login/challenge"), summary, post(challenge));
    let sign_out =
        Route::new::<Nothing, Reply>(("post", "/api/logout"), "Sign out", post(sign_out));
    let open = |route| Route { reach: Reach::Anyone, ..route };
    vec![open(sign_in), open(challenge), sign_out]
}

/// Lets only a signed-in operator through, by their token. There is no cookie, since a browser gives
/// one to every port of a host, an agent's web server too. So a browser that follows a link gets the
/// shell, whose script asks again with the token.
pub async fn guard(State(portal): State<Portal>, mut request: Request, next: Next) -> Response {
    let is_api = request.uri().path().starts_with("/api");
    let token = request.headers().get_all(AUTHORIZATION).into_iter().find_map(bearer_token);
    if token.is_none() && !is_api {
        return shell().into_response();
    }
    match visit(&portal, token).await {
        Ok(visit) => {
            request.extensions_mut().insert(visit);
            next.run(request).await
        }
        Err(fault) if is_api => fault.into_response(),
        Err(ApiError { status: StatusCode::UNAUTHORIZED, .. }) => {
            let wanted = request.uri().path_and_query().map_or("/", |it| it.as_str());
            Redirect::to(&href("/login", [("next", wanted)])).into_response()
        }
        Err(fault) => fault.page(None),
    }
}

async fn visit(portal: &Portal, token: Option<String>) -> Result<Visit> {
    let stranger = || {
        let fault = "sign in as an operator, with POST /login; an agent's token opens nothing here";
        ApiError::new(StatusCode::UNAUTHORIZED, fault)
    };
    let token = token.ok_or_else(stranger)?;
    let visit = lend(portal, move |runner, it| it.sign_ins.visit(runner.kernel(), &token));
    visit.await?.ok_or_else(stranger)
}

async fn sign_in(
    State(portal): State<Portal>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    body: Body,
) -> Result<Response> {
    let Credentials { operator, passphrase, ticket, assertion } = body.read()?;
    let admitted = lend(&portal, move |runner, portal| {
        let (sign_ins, kernel) = (&portal.sign_ins, runner.kernel());
        let neither = "give `operator` and `passphrase`, or `ticket` and `assertion`";
        Ok(match (operator.zip(passphrase), ticket.zip(assertion)) {
            (Some((name, passphrase)), None) => {
                let signer = sign_ins.unlock(kernel, peer.ip(), name.trim(), &passphrase)?;
                sign_ins.open(signer.name(), None)?
            }
            (None, Some((ticket, answer))) => {
                sign_ins.admit_by_passkey(kernel, &ticket, &answer)?
            }
            _ => return Err(ApiError::input(neither)),
        })
    });
    let (token, Visit { operator, expires, .. }) = admitted.await.map_err(|mut fault| {
        if matches!(fault.status, StatusCode::FORBIDDEN | StatusCode::CONFLICT) {
            fault.status = StatusCode::UNAUTHORIZED;
        }
        fault
    })?;
    Ok(Json(SignedIn { token, operator, expires }).into_response())
}

async fn challenge(State(portal): State<Portal>) -> Result<Response> {
    lend(&portal, |runner, shared| {
        let (ticket, challenge) = shared.sign_ins.challenge()?;
        let request = signing::request(shared, challenge, shared.passkeys(runner.kernel(), None)?);
        Ok(Json(Challenge { ticket, request }).into_response())
    })
    .await
}

async fn sign_out(ApiCall { portal, visit, .. }: ApiCall) -> Reply {
    portal.sign_ins.leave(&visit);
    Reply::new("Signed out.").page("/login")
}

pub async fn page(State(portal): State<Portal>, uri: Uri) -> Response {
    // Only the path is kept, so that no link leads from here to another site.
    let next = query::<Onward>(&uri).unwrap_or_default().next;
    let next = next.and_then(|next| portal.node.url.join(&next).ok());
    let next = next.map(|url| {
        let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
        format!("/{}{query}", url.path().trim_start_matches(['/', '\\']))
    });
    let body = lend(&portal, move |runner, portal| {
        if runner.kernel().operators()?.is_empty() {
            return Ok(first_steps());
        }
        let passkeys = portal.passkeys(runner.kernel(), None)?;
        Ok(form(next.as_deref().unwrap_or("/"), !passkeys.is_empty()))
    });
    match body.await {
        Ok(body) => Page::new("Sign in", body).framed(None).into_response(),
        Err(fault) => fault.page(None),
    }
}

fn first_steps() -> Markup {
    html! {
        p { "There is no operator yet. Become the first at your own terminal:" }
        pre { "assize operator add" }
        p { "Then come back, sign in with that passphrase, and add a passkey." }
        p { a.button.primary href="/login" { "I have done that" } }
    }
}

fn form(next: &str, passkeys: bool) -> Markup {
    html! {
        @if passkeys {
            form method="post" action="/login" data-next=(next) data-passkey="get" {
                button.primary.wide autofocus { "Sign in with a passkey" }
            }
            p.or { "or" }
        }
        form.stack method="post" action="/login" data-next=(next) {
            label { "Operator" input name="operator" autocomplete="username" autocapitalize="none" required autofocus[!passkeys]; }
            label { "Passphrase" input type="password" name="passphrase" autocomplete="current-password" required; }
            button.wide.primary[!passkeys] { "Sign in" }
        }
    }
}

/// How long a sign-in lasts.
const VISIT_SECONDS: u32 = 12 * 60 * 60;
/// How long a challenge can be answered.
pub const CHALLENGE_SECONDS: u32 = 120;
/// For how long a wrong passphrase counts.
const WINDOW: Duration = Duration::from_secs(5 * 60);
/// Wrong passphrases in that time: from one address, for one name, and in all.
const FROM_ONE_ADDRESS: usize = 5;
const FOR_ONE_NAME: usize = 20;
const IN_ALL: usize = 1_000;

/// An operator who is signed in.
#[derive(Clone, Debug)]
pub struct Visit {
    /// The hash of their token.
    pub id: Hash,
    pub operator: String,
    pub expires: Timestamp,
    /// The passkey that opened it, with whose removal it ends.
    passkey: Option<String>,
}

/// The sign-ins of one server.
#[derive(Default)]
pub struct SignIns {
    secret: OnceLock<Hash>,
    state: Mutex<SignInState>,
}

#[derive(Default)]
struct SignInState {
    visits: HashMap<Hash, Visit>,
    /// Oldest first.
    guesses: Vec<Guess>,
    /// The challenges that were answered, until they lapse.
    answered: HashMap<Hash, Timestamp>,
}

#[derive(Clone, Copy, PartialEq)]
struct Guess {
    time: Instant,
    address: IpAddr,
    name: Hash,
}

impl SignIns {
    /// Unlocks an operator's key, within the limits on guessing.
    pub fn unlock(
        &self,
        kernel: &Kernel,
        address: IpAddr,
        name: &str,
        passphrase: &str,
    ) -> Result<Signer> {
        // It counts before it is checked, so that guesses in parallel gain nothing.
        let guess = Guess { time: Instant::now(), address, name: Hash::of(name) };
        lock(&self.state).count(guess)?;
        let wrong = "that name and passphrase do not match";
        let signer = kernel.unlock(name, passphrase).map_err(|error| match error {
            Error::Input(_) | Error::Refused(_) => ApiError::new(StatusCode::FORBIDDEN, wrong),
            other => other.into(),
        })?;
        lock(&self.state).guesses.retain(|other| *other != guess);
        Ok(signer)
    }

    /// A ticket, and the challenge that follows from it. Nothing is kept until it is answered.
    pub fn challenge(&self) -> Result<(String, Hash)> {
        let ticket = format!("{} {}", offset(Timestamp::now(), CHALLENGE_SECONDS)?, random()?);
        let challenge = self.challenge_of(&ticket)?;
        Ok((ticket, challenge))
    }

    /// Signs in the operator whose passkey answered the challenge of `ticket`, once.
    fn admit_by_passkey(
        &self,
        kernel: &Kernel,
        ticket: &str,
        assertion: &Assertion,
    ) -> Result<(String, Visit)> {
        let (now, challenge) = (Timestamp::now(), self.challenge_of(ticket)?);
        let over = || Error::Refused("that challenge is used or has lapsed; try again".into());
        let lapses = ticket.split(' ').next().and_then(|time| time.parse::<Timestamp>().ok());
        let lapses = lapses.filter(|lapses| *lapses > now).ok_or_else(over)?;
        let roster = kernel.journal().roster()?;
        let passkey = roster.passkey(&assertion.credential_id)?;
        passkey.check(assertion, challenge)?;
        lock(&self.state).answered.retain(|_, lapses| *lapses > now);
        if lock(&self.state).answered.insert(challenge, lapses).is_some() {
            return Err(over().into());
        }
        self.open(&passkey.operator, Some(passkey.id().into()))
    }

    /// Whose token this is, if anyone's.
    pub fn visit(&self, kernel: &Kernel, token: &str) -> Result<Option<Visit>> {
        let visit = lock(&self.state).visits.get(&Hash::of(token)).cloned();
        let visit = visit.filter(|visit| visit.expires > Timestamp::now());
        let Some(visit) = visit else { return Ok(None) };
        let roster = kernel.journal().roster()?;
        let enrolled = visit.passkey.as_ref().is_none_or(|passkey| roster.passkey(passkey).is_ok());
        Ok((enrolled && !roster.has_removed(&visit.operator)).then_some(visit))
    }

    /// Signs out.
    pub fn leave(&self, visit: &Visit) {
        lock(&self.state).visits.remove(&visit.id);
    }

    /// Signs in an operator who has proved who they are. Returns their token.
    pub fn open(&self, operator: &str, passkey: Option<String>) -> Result<(String, Visit)> {
        let (token, now) = (format!("assize_op_{}", random()?), Timestamp::now());
        let (id, expires) = (Hash::of(&token), offset(now, VISIT_SECONDS)?);
        let visit = Visit { id, operator: operator.into(), expires, passkey };
        let visits = &mut lock(&self.state).visits;
        visits.retain(|_, visit| visit.expires > now);
        visits.insert(id, visit.clone());
        Ok((token, visit))
    }

    fn challenge_of(&self, ticket: &str) -> Result<Hash> {
        let fresh = random()?;
        Ok(Hash::of_parts(&[&self.secret.get_or_init(|| fresh).0, &Hash::of(ticket).0]))
    }
}

impl SignInState {
    fn count(&mut self, guess: Guess) -> Result<()> {
        self.guesses.retain(|other| other.time.elapsed() < WINDOW);
        let wait = |limit: usize, alike: &dyn Fn(&&Guess) -> bool| {
            let decisive = self.guesses.iter().rev().filter(alike).nth(limit - 1)?;
            Some(WINDOW.saturating_sub(decisive.time.elapsed()).as_secs() + 1)
        };
        let wait = wait(FROM_ONE_ADDRESS, &|other| other.address == guess.address)
            .max(wait(FOR_ONE_NAME, &|other| other.name == guess.name))
            .max(wait(IN_ALL, &|_| true));
        if let Some(seconds) = wait {
            let fault = format!(
                "too many wrong passphrases; use a passkey, or try again in {seconds} seconds"
            );
            return Err(ApiError {
                retry_after: wait,
                ..ApiError::new(StatusCode::TOO_MANY_REQUESTS, fault)
            });
        }
        self.guesses.push(guess);
        Ok(())
    }
}
