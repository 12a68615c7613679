//! Signing in and out, and the guard before every other route.

use std::net::SocketAddr;

use assize_kernel::signin::{VISIT_SECONDS, Visit, pass};
use assize_record::passkey::Assertion;
use axum::Json;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::fault::{Fault, Result};
use super::html::{Page, href};
use super::route::{Body, Call, Kind, Nothing, Reach, Reply, Route, lend, query};
use super::{Portal, Shared, signing};
use crate::json::merged;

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

#[derive(Default, Deserialize)]
struct Onward {
    next: Option<String>,
}

pub fn routes() -> Vec<Route> {
    let sign_in = Route::new::<Credentials>(("post", "/login"), "Sign in", post(sign_in));
    let summary = "Get a challenge, to sign in with a passkey";
    let challenge = Route::new::<Nothing>(("post", "/login/challenge"), summary, post(challenge));
    let sign_out = Route::new::<Nothing>(("post", "/api/logout"), "Sign out", post(sign_out));
    vec![
        Route { reach: Reach::Anyone, ..sign_in }.gives(&[
            ("token", "string", "The bearer token. The cookie that comes with it only reads"),
            ("operator", "string", "Who is signed in"),
            ("expires", "string", "When the token lapses"),
        ]),
        Route { reach: Reach::Anyone, ..challenge }.gives(&[
            ("ticket", "string", "To send back with the assertion"),
            ("challenge", "string", "In base64url"),
            ("rp_id", "string", "The relying party"),
            ("credential_ids", "string[]", "The passkeys that work here"),
        ]),
        Route { kind: Kind::Command, ..sign_out },
    ]
}

/// Lets only a signed-in operator through. A browser gives its cookie to every port of a host, an
/// agent's web server too, so a change takes the token, which is in no cookie and on no page.
pub async fn guard(State(portal): State<Portal>, mut request: Request, next: Next) -> Response {
    let is_api = request.uri().path().starts_with("/api");
    match visit(&portal, request.headers(), request.method().is_safe()).await {
        Ok(visit) => {
            request.extensions_mut().insert(visit);
            next.run(request).await
        }
        Err(fault) if is_api => fault.into_response(),
        Err(Fault { status: StatusCode::UNAUTHORIZED, .. }) => {
            let wanted = request.uri().path_and_query().map_or("/", |it| it.as_str());
            Redirect::to(&href("/login", [("next", wanted)])).into_response()
        }
        Err(fault) => fault.page(None),
    }
}

async fn visit(portal: &Portal, headers: &HeaderMap, only_reads: bool) -> Result<Visit> {
    let text = |name| headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    let bearer = text(AUTHORIZATION).find_map(|value| {
        value.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    });
    let mut cookies =
        text(COOKIE).flat_map(|all| all.split(';')).filter_map(|it| it.split_once('='));
    let cookie = cookies.find(|(name, _)| name.trim() == portal.cookie_name());
    let given = bearer.map(|(_, token)| pass(token.trim()));
    let given = given.or_else(|| cookie.map(|(_, pass)| pass.trim().into()));
    let stranger = || {
        let fault = "sign in as an operator, with POST /login; an agent's token opens nothing here";
        Fault::new(StatusCode::UNAUTHORIZED, fault)
    };
    let (given, shared) = (given.ok_or_else(stranger)?, portal.clone());
    let visit = lend(portal, move |kernel| Ok(shared.doorkeeper.visit(kernel, &given)?)).await?;
    let visit = visit.ok_or_else(stranger)?;
    if only_reads || bearer.is_some() {
        return Ok(visit);
    }
    let fault = "against CSRF the cookie only reads; send the `token` that POST /login gave, as \
                 `Authorization: Bearer TOKEN`";
    Err(Fault::new(StatusCode::FORBIDDEN, fault))
}

async fn sign_in(
    State(portal): State<Portal>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    body: Body,
) -> Result<Response> {
    let (Credentials { operator, passphrase, ticket, assertion }, shared) =
        (body.read()?, portal.clone());
    let admitted = lend(&portal, move |kernel| {
        let doorkeeper = &shared.doorkeeper;
        match (operator.zip(passphrase), ticket.zip(assertion)) {
            (Some((name, passphrase)), None) => Ok(doorkeeper.admit(&doorkeeper.unlock(
                kernel,
                peer.ip(),
                name.trim(),
                &passphrase,
            )?)?),
            (None, Some((ticket, assertion))) => {
                Ok(doorkeeper.admit_by_passkey(kernel, &ticket, &assertion)?)
            }
            _ => Err(Fault::input("give `operator` and `passphrase`, or `ticket` and `assertion`")),
        }
    });
    let (token, Visit { operator, expires, .. }) = admitted.await.map_err(|mut fault| {
        if matches!(fault.status, StatusCode::FORBIDDEN | StatusCode::CONFLICT) {
            fault.status = StatusCode::UNAUTHORIZED;
        }
        fault
    })?;
    let cookie = [(SET_COOKIE, portal.cookie(&pass(&token), VISIT_SECONDS))];
    let signed_in = json!({ "token": token, "operator": operator, "expires": expires });
    Ok((cookie, Json(signed_in)).into_response())
}

async fn challenge(State(portal): State<Portal>) -> Result<Response> {
    let shared = portal.clone();
    lend(&portal, move |kernel| {
        let (ticket, challenge) = shared.doorkeeper.challenge()?;
        let request = signing::request(&shared, challenge, shared.passkeys(kernel, None)?);
        Ok(Json(merged(json!({ "ticket": ticket }), request)).into_response())
    })
    .await
}

async fn sign_out(Call { portal, visit, .. }: Call) -> Response {
    portal.doorkeeper.leave(&visit);
    ([(SET_COOKIE, portal.cookie("", 0))], Reply::new("Signed out.").page("/login")).into_response()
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
    let body = lend(&portal, move |kernel| {
        Ok(match kernel.operators()?.is_empty() {
            true => first_steps(),
            false => {
                form(next.as_deref().unwrap_or("/"), !shared.passkeys(kernel, None)?.is_empty())
            }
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

impl Shared {
    /// A browser shares cookies between the ports of one host, so each server names its own.
    fn cookie_name(&self) -> String {
        let url = self.node.url();
        let prefix = if url.scheme() == "https" { "__Host-" } else { "" };
        format!("{prefix}assize-{}", url.port_or_known_default().unwrap_or_default())
    }

    fn cookie(&self, pass: &str, seconds: u32) -> String {
        let secure = if self.node.url().scheme() == "https" { "; Secure" } else { "" };
        let name = self.cookie_name();
        format!("{name}={pass}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
    }
}
