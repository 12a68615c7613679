//! What every page has around it: the navigation, the stop switch and the dialogs.

use assize_kernel::Kernel;
use axum::http::Uri;
use maud::{DOCTYPE, Markup, html};

use super::line;
use crate::portal::error::Result;
use crate::portal::route::ApiCall;

/// Each section's address, name and icon.
const SECTIONS: [(&str, &str, &str); 8] = [
    ("/", "Inbox", "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4"),
    ("/timeline", "Timeline", "M10 3a7 7 0 100 14 7 7 0 000-14zM10 6v4l3 2"),
    ("/graph", "Graph", "M2 8h4v4H2zM14 3h4v4h-4zM14 13h4v4h-4zM6 9l8-4M6 11l8 4"),
    ("/ask", "Ask", "M3 4h14v10H9l-4 3v-3H3z"),
    ("/agents", "Agents", "M4 7h12v9H4zM10 3v4M7.5 11v1M12.5 11v1"),
    ("/memories", "Memory", "M5 3h10v14l-5-4-5 4z"),
    ("/constitution", "Constitution", "M5 3h7l3 3v11H5zM8 9h4M8 13h4"),
    ("/verify", "Verify", "M10 2l6 3v5c0 4-3 6-6 8-3-2-6-4-6-8V5zM7.5 10l2 2 3-4"),
];

/// The part of a page that is its own.
pub struct Page {
    pub title: String,
    /// Under the title.
    pub lead: Markup,
    /// Beside the title.
    pub tools: Markup,
    pub body: Markup,
    /// The section that it belongs to, where its address does not say.
    pub section: Option<&'static str>,
    /// What it follows as it changes: the `ledger`, or a `job`.
    pub live: Option<&'static str>,
}

/// What the frame shows of the operator and the ledger.
pub struct Chrome {
    path: String,
    operator: String,
    /// Where the operator's passkeys work, if they have any.
    passkey_origin: Option<String>,
    stopped: bool,
    entries: u64,
}

impl Chrome {
    pub fn new(kernel: &Kernel, call: &ApiCall, uri: &Uri) -> Result<Self> {
        let ApiCall { portal, visit, .. } = call;
        let passkeys = portal.passkeys(kernel, Some(&visit.operator))?;
        Ok(Self {
            path: uri.path().into(),
            operator: visit.operator.clone(),
            passkey_origin: (!passkeys.is_empty()).then(|| portal.origin()),
            stopped: kernel.journal().stop()?.is_some(),
            entries: kernel.journal().size()?,
        })
    }
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        let (lead, tools) = Default::default();
        Self { title: title.into(), lead, tools, body, section: None, live: None }
    }

    /// The whole document. With no `chrome` nobody is known to be signed in.
    pub fn framed(&self, chrome: Option<&Chrome>) -> Markup {
        let body = html! {
            @match chrome {
                Some(chrome) => body data-passkey-origin=[&chrome.passkey_origin] {
                    a.skip href="#main" { "Skip to the content" }
                    (self.sidebar(chrome))
                    (self.main(Some(chrome)))
                    (dialogs(chrome))
                    (messages())
                },
                None => body.alone { (brand()) (self.main(None)) (messages()) },
            }
        };
        document(&format!("{} · Assize", assize_record::text::line(&self.title)), body)
    }

    fn main(&self, chrome: Option<&Chrome>) -> Markup {
        html! {
            main #main tabindex="-1" data-live=[self.live] data-entries=[chrome.map(|it| it.entries)] {
                @if chrome.is_some_and(|chrome| chrome.stopped && chrome.path != "/") {
                    p.notice.bad { "All work is stopped. " a href="/" { "Resume it in the inbox." } }
                }
                header.title {
                    div.grow {
                        h1 { (line(&self.title)) }
                        @if !self.lead.0.is_empty() { p.lead { (self.lead) } }
                    }
                    @if !self.tools.0.is_empty() { div.tools { (self.tools) } }
                }
                (self.body)
            }
        }
    }

    fn sidebar(&self, chrome: &Chrome) -> Markup {
        let first = chrome.path.split('/').nth(1).unwrap_or_default();
        let current = self.section.map_or_else(|| format!("/{first}"), Into::into);
        let here = |path: &str| (path == current).then_some("page");
        html! {
            header.sidebar {
                (brand())
                nav aria-label="Sections" {
                    @for (path, name, icon) in SECTIONS {
                        a href=(path) aria-current=[here(path)] {
                            svg viewBox="0 0 20 20" aria-hidden="true" { path d=(icon) {} }
                            (name)
                        }
                    }
                }
                div.foot {
                    button.danger type="button" data-opens="stop" { "Stop all work" }
                    a href="/account" aria-current=[here("/account")] title="Your passkeys, and signing out" {
                        span.avatar aria-hidden="true" { (String::from_iter(chrome.operator.chars().take(1))) }
                        span.name { (chrome.operator) }
                    }
                }
            }
        }
    }
}

/// What stands in for every page until the script has fetched it. It is the same for everyone.
pub fn shell() -> Markup {
    document("Assize", html! { body data-shell { (messages()) } })
}

fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/portal.css";
                script type="module" src="/portal.js" {}
            }
            (body)
        }
    }
}

fn brand() -> Markup {
    html! { a.brand href="/" { img src="/icon.svg" alt="" width="26" height="26"; "Assize" } }
}

fn messages() -> Markup {
    html! {
        noscript { p.toast { "The portal needs JavaScript." } }
        p #toast.toast role="status" {}
    }
}

fn dialogs(chrome: &Chrome) -> Markup {
    let cancel = html! { button type="button" data-closes { "Cancel" } };
    html! {
        dialog #stop aria-labelledby="stop-title" {
            form.stack method="post" action="/api/stop" {
                h2 #stop-title { "Stop all work?" }
                p { "Every new action of every agent is refused, until an operator signs to resume." }
                label { "Note (optional)" input name="note" autocomplete="off"; }
                div.buttons { (cancel) button.danger.primary { "Stop" } }
            }
        }
        dialog #sign aria-labelledby="sign-title" {
            form.stack method="dialog" {
                h2 #sign-title {}
                div.shown {}
                button.primary.wide type="button" name="passkey" { "Sign with your passkey" }
                input name="operator" value=(chrome.operator) autocomplete="username" hidden;
                label { "Passphrase" input type="password" name="passphrase" autocomplete="current-password" required; }
                div.buttons { (cancel) button name="sign" { "Sign" } }
            }
        }
        dialog #confirm aria-labelledby="confirm-title" {
            form.stack method="dialog" {
                h2 #confirm-title {}
                ul.shown.plain {}
                div.buttons { (cancel) button.primary { "Confirm" } }
            }
        }
        dialog #token aria-labelledby="token-title" {
            form.stack method="dialog" {
                h2 #token-title { "The agent's token" }
                p { "It is shown only now. Give it to the agent in " code { "ASSIZE_AGENT_TOKEN" } ", or as a bearer token." }
                pre.shown {}
                div.buttons { button type="button" data-copies { "Copy" } button.primary { "Done" } }
            }
        }
    }
}
