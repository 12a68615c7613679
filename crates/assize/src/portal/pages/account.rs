//! The operators, and their passkeys.

use assize_kernel::{EnrolledPasskey, Operator};
use assize_record::passkey::{Credential, Passkey};
use assize_runner::Runner;
use maud::html;
use schemars::JsonSchema;
use serde::Serialize;

use crate::portal::error::Result;
use crate::portal::html::*;
use crate::portal::route::{ApiCall, Nothing, Reply, Route, Signing};

#[derive(Serialize, JsonSchema)]
struct Account {
    /// Who is signed in.
    operator: String,
    /// The origin at which a new passkey will work.
    origin: String,
    operators: Vec<Operator>,
    passkeys: Vec<EnrolledPasskey>,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::view("/account", "Who is signed in, the operators and their passkeys", load, page),
        Route::signed("/passkeys", "Enrol a passkey of your own", enrol),
        Route::command("/passkeys/{id}/remove", "Remove a passkey, for good", remove),
    ]
}

fn remove(runner: &mut Runner, call: &ApiCall, _: Nothing) -> Result<Reply> {
    runner.kernel_mut().remove_passkey(&call.id)?;
    Ok(Reply::new("The passkey is removed."))
}

fn load(runner: &mut Runner, call: &ApiCall, _: &Nothing) -> Result<Account> {
    let (operator, origin) = (call.visit.operator.clone(), call.portal.origin());
    let (operators, passkeys) = (runner.kernel().operators()?, runner.kernel().passkeys()?);
    Ok(Account { operator, origin, operators, passkeys })
}

fn enrol(Signing { runner, call, signer }: Signing<'_>, credential: Credential) -> Result<Reply> {
    let (origin, rp_id) = (call.portal.origin(), call.portal.rp_id().into());
    runner.kernel_mut().enrol_passkey(signer, Passkey { credential, origin, rp_id })?;
    Ok(Reply::new("The passkey is enrolled. You can now sign in, and sign, with it."))
}

fn page(Account { operator, origin, operators, passkeys }: &Account, _: &Nothing) -> Page {
    let body = html! {
        article.card {
            h3 { "Add a passkey" }
            p.meta { span { "Sign in and approve with a touch, in place of your passphrase. It works at " a href={ (origin) "/account" } { (origin) } " alone." } }
            form.joined method="post" action="/api/passkeys" data-sign="Enrol this passkey" data-passkey="create" data-origin=(origin) data-user=(operator) {
                input name="label" required maxlength="64" placeholder="This laptop" aria-label="A name for the passkey" autocomplete="off";
                button.primary { "Add a passkey" }
            }
        }
        @if !passkeys.is_empty() {
            section {
                h2 { "Passkeys" }
                ul.card.rows {
                    @for one in passkeys {
                        li.spread {
                            div.grow {
                                span.headline { (line(&one.passkey.credential.label)) }
                                div.meta { span { (one.operator) } span { (one.passkey.origin) } span { "since " (time(one.since)) } }
                            }
                            form method="post" action={ "/api/passkeys/" (one.id()) "/remove" } data-confirm="Remove this passkey, for good?" { button.danger { "Remove" } }
                        }
                    }
                }
            }
        }
        section {
            h2 { "Operators" }
            ul.card.rows {
                @for one in operators {
                    li.spread { span.headline.grow { (one.name) } span.meta { @if one.name == one.enrolled_by { "the first" } @else { "enrolled by " (one.enrolled_by) } } }
                }
            }
            p.meta { (prose("Add another at the terminal, with `assize operator add`.")) }
        }
    };
    let tools = html! {
        a.button href="/reference" { "API" }
        form method="post" action="/api/logout" { button { "Sign out" } }
    };
    Page {
        lead: html! { "Signed in as " strong { (operator) } "." },
        tools,
        ..Page::new("Account", body)
    }
}
