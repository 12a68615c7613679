//! Signing in and out, and the guard before every other route.

use std::net::SocketAddr;

use assize_record::Timestamp;
use assize_record::passkey::Assertion;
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
use super::signin::Visit;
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
    vec![
        Route { reach: Reach::Anyone, ..sign_in },
        Route { reach: Reach::Anyone, ..challenge },
        sign_out,
    ]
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
    let (token, shared) = (token.ok_or_else(stranger)?, portal.clone());
    let visit =
        lend(portal, move |runner| Ok(shared.doorkeeper.visit(runner.kernel(), &token)?)).await?;
    visit.ok_or_else(stranger)
}

async fn sign_in(
    State(portal): State<Portal>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    body: Body,
) -> Result<Response> {
    let (Credentials { operator, passphrase, ticket, assertion }, shared) =
        (body.read()?, portal.clone());
    let admitted = lend(&portal, move |runner| {
        let doorkeeper = &shared.doorkeeper;
        match (operator.zip(passphrase), ticket.zip(assertion)) {
            (Some((name, passphrase)), None) => Ok(doorkeeper.admit(&doorkeeper.unlock(
                runner.kernel(),
                peer.ip(),
                name.trim(),
                &passphrase,
            )?)?),
            (None, Some((ticket, assertion))) => {
                Ok(doorkeeper.admit_by_passkey(runner.kernel(), &ticket, &assertion)?)
            }
            _ => Err(ApiError::input(
                "give `operator` and `passphrase`, or `ticket` and `assertion`",
            )),
        }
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
    let shared = portal.clone();
    lend(&portal, move |runner| {
        let (ticket, challenge) = shared.doorkeeper.challenge()?;
        let request = signing::request(&shared, challenge, shared.passkeys(runner.kernel(), None)?);
        Ok(Json(Challenge { ticket, request }).into_response())
    })
    .await
}

async fn sign_out(ApiCall { portal, visit, .. }: ApiCall) -> Reply {
    portal.doorkeeper.leave(&visit);
    Reply::new("Signed out.").page("/login")
}

pub async fn page(State(portal): State<Portal>, uri: Uri) -> Response {
    // Only the path is kept, so that no link leads from here to another site.
    let next = query::<Onward>(&uri).unwrap_or_default().next;
    let next = next.and_then(|next| portal.node.url().join(&next).ok());
    let next = next.map(|url| {
        let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
        format!("/{}{query}", url.path().trim_start_matches(['/', '\\']))
    });
    let shared = portal.clone();
    let body = lend(&portal, move |runner| {
        Ok(match runner.kernel().operators()?.is_empty() {
            true => first_steps(),
            false => form(
                next.as_deref().unwrap_or("/"),
                !shared.passkeys(runner.kernel(), None)?.is_empty(),
            ),
        })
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
