//! The checkpoint, checking the whole record, and taking a copy of it.

use std::io::{self, BufWriter, Write};

use assize_audit::replay::{Audit, AuditInput};
use assize_kernel::Head;
use assize_runner::Runner;
use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc;

use crate::portal::error::Result;
use crate::portal::html::*;
use crate::portal::jobs::{self, Outcome, Started, Task};
use crate::portal::route::{ApiCall, Kind, Nothing, Reply, Route};

/// Verdicts that a page lists, of those that came out otherwise.
const LISTED: usize = 100;
const CHUNK_BYTES: usize = 64 * 1024;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Checking {
    /// Also judge each sealed case again.
    #[serde(default)]
    replay: bool,
}

/// Passes what is written on to a response.
struct Download(mpsc::Sender<io::Result<Vec<u8>>>);

pub fn routes() -> Vec<Route> {
    let summary = "The whole ledger, as JSON Lines";
    let export = Route::new::<Nothing, String>(("get", "/api/export"), summary, get(export));
    let head = |runner: &mut Runner, _: &ApiCall, _: &Nothing| Ok(runner.api.head()?);
    vec![
        Route::view("/verify", "The signed head of the ledger", head, page),
        Route::command("/verify", "Check every hash and signature", check),
        Route { kind: Kind::Download, ..export },
    ]
}

fn check(_: &mut Runner, call: &ApiCall, Checking { replay }: Checking) -> Result<Reply<Started>> {
    jobs::check_room(call)?;
    let task = (Task::Verify, "the ledger");
    Ok(jobs::start(call, "The check has begun.", task, move |runner, encoder, _| {
        let record = AuditInput::Store(runner.kernel());
        let audit = if replay { record.replay(None, encoder) } else { record.verify() };
        Ok(Outcome::Verified(audit?))
    }))
}

async fn export(call: ApiCall) -> Response {
    let (sender, mut chunks) = mpsc::channel(4);
    tokio::spawn(async move {
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, Download(sender.clone()));
        let written = call.runner(move |runner, _| {
            let exported = runner.kernel().ledger().export(&mut out).map_err(io::Error::other);
            Ok(exported.and_then(|()| out.flush()))
        });
        // An error breaks the transfer off, so that a part cannot pass for the whole.
        if let Err(error) =
            written.await.unwrap_or_else(|fault| Err(io::Error::other(fault.message)))
        {
            sender.send(Err(error)).await.ok();
        }
    });
    let headers = [
        (CONTENT_TYPE, "application/jsonl"),
        (CONTENT_DISPOSITION, "attachment; filename=\"assize-export.jsonl\""),
    ];
    let body =
        Body::from_stream(futures::stream::poll_fn(move |context| chunks.poll_recv(context)));
    (headers, body).into_response()
}

impl Write for Download {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.into())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn page(Head { size: entries, checkpoint, key }: &Head, _: &Nothing) -> Page {
    let body = html! {
        article.card {
            h3 { "Check the record here" }
            p.meta { "Every hash, the ledger's signatures and the operators'. A replay also judges each proposal again." }
            form.buttons method="post" action="/api/verify" {
                button.primary { "Verify" }
                button name="replay" value="true" data-json { "Verify and replay" }
            }
        }
        article.card {
            h3 { "Or have anyone check it" }
            p.meta { "The export and this key are all that they need. The export holds every agent's memories." }
            pre { "assize verify assize-export.jsonl --key " (assize_record::text::quote(key)) }
            p { a.button href="/api/export" download { "Download the export" } }
        }
        article.card {
            h3 { "Checkpoint" }
            p.meta { "Keep a copy elsewhere. Any later log must extend this one." }
            pre { (checkpoint) }
        }
    };
    let lead = html! { "The ledger has " (entries) " entries. None can be changed, dropped or reordered unnoticed." };
    Page { lead, ..Page::new("Verify", body) }
}

pub fn result(audit: &Audit) -> Markup {
    html! {
        @match audit.mismatches.len() {
            0 => p.notice.good role="status" { strong { "The record is whole." } },
            others => p.notice.bad role="alert" { (count(others, "verdict")) " came out otherwise." },
        }
        dl.card.facts {
            dt { "Entries" } dd { (audit.entries) }
            dt { "Operators' signatures" } dd { (audit.signatures) }
            @if audit.replayed > 0 { dt { "Verdicts replayed" } dd { (audit.replayed) } }
            @if audit.not_replayable > 0 { dt { "Withheld or erased" } dd { (audit.not_replayable) } }
            dt { "Root" } dd { code { (audit.root) } }
        }
        (mismatches(audit))
    }
}

pub fn mismatches(Audit { mismatches, .. }: &Audit) -> Markup {
    html! {
        @if !mismatches.is_empty() {
            ul.card.rows {
                @for one in mismatches.iter().rev().take(LISTED) {
                    li.spread {
                        a.headline.mono.grow href={ "/entries/" (one.id) } { (line(&one.summary)) }
                        span { (verdict(one.sealed)) " → " (verdict(one.replayed)) }
                    }
                }
                @if mismatches.len() > LISTED { li.meta { "and " (mismatches.len() - LISTED) " earlier ones, which the API lists" } }
            }
        }
    }
}
