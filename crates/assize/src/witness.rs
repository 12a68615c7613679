//! `assize witness`: the HTTP door of `c2sp.org/tlog-witness`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use assize_kernel::read_text;
use assize_ledger::witness::{Algorithm, Endpoint, Refusal, Submission, Witness};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::console::{Console, Result};
use crate::serve::{address, bind};

/// Requests whose bodies are in memory at once.
const AT_ONCE: usize = 128;
/// How long a request may take to bring its body.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// A log to witness: the key from its `assize key`, or a file with one such key a line
    #[arg(long = "log", value_name = "KEY", required = true)]
    logs: Vec<String>,
    /// Its own folder, for its key and what it has seen; by default assize-witness in the data folder
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// The address and port; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7418", value_parser = address)]
    listen: SocketAddr,
    /// The name for a new key, such as witness.example.com
    #[arg(long)]
    name: Option<String>,
    /// The kind of a new key; by default ed25519
    #[arg(long)]
    algorithm: Option<Kind>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Ed25519,
    #[value(name = "ml-dsa-44")]
    MlDsa44,
}

struct Server {
    witness: Witness,
    room: Semaphore,
}

pub fn witness(console: &Console, options: Options) -> Result<ExitCode> {
    let Options { logs, dir, listen, name, algorithm } = options;
    let logs = logs.iter().map(|log| keys(log)).collect::<Result<Vec<_>>>()?.concat();
    let folder = dir.map_or_else(assize_audit::witness::default_folder, Ok)?;
    let algorithm = algorithm.map(|kind| match kind {
        Kind::Ed25519 => Algorithm::Ed25519,
        Kind::MlDsa44 => Algorithm::MlDsa44,
    });
    let witness = Witness::open(&folder, name.as_deref(), algorithm, &logs)?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = bind(listen).await?;
        greet(console, &witness, listener.local_addr()?, &folder)?;
        // Each answer is on disk before it is sent, so the process can be ended at any moment.
        axum::serve(listener, routes(witness)).await?;
        Ok(ExitCode::SUCCESS)
    })
}

/// Says where the witness is, and how a log and an auditor name it.
fn greet(
    console: &Console,
    witness: &Witness,
    listen: SocketAddr,
    folder: &std::path::Path,
) -> Result {
    let (key, url) = (witness.cosigner().to_string(), format!("http://{listen}"));
    let config = format!("[[witness.servers]]\nkey = {}\nurl = {}\n", json!(key), json!(url));
    console.result(&json!({ "key": key, "url": url, "listen": listen, "config": config }), || {
        let about = format!("Listening on {url}, with its key and memory in {}", folder.display());
        let uses = format!(
            "\nIn the config.toml of each log's home:\n\n{config}\nFor an auditor:\n\n\
             assize verify --witness {}",
            assize_record::text::quote(&format!("{key}@{url}"))
        );
        std::iter::once(about).chain(uses.lines().map(str::to_owned)).collect()
    })
}

fn routes(witness: Witness) -> Router {
    let mut routes = Router::new().route("/{origin}/checkpoint", get(latest));
    for call in [Endpoint::Checkpoint, Endpoint::Rotation] {
        let add = move |State(server): State<Arc<Server>>, body: Body| add(server, call, body);
        routes = routes.route(&format!("/{}", call.path()), post(add));
    }
    routes.with_state(Arc::new(Server { witness, room: Semaphore::new(AT_ONCE) }))
}

async fn add(server: Arc<Server>, call: Endpoint, body: Body) -> Response {
    let _room = server.room.acquire().await;
    let body = match tokio::time::timeout(PATIENCE, to_bytes(body, Submission::BYTES)).await {
        Ok(Ok(body)) => body,
        Ok(Err(_)) => {
            let limit = format!("a request has at most {} bytes\n", Submission::BYTES);
            return (StatusCode::PAYLOAD_TOO_LARGE, limit).into_response();
        }
        Err(_) => return StatusCode::REQUEST_TIMEOUT.into_response(),
    };
    answer(server.clone(), move |witness| Ok(witness.cosign(call, &body)?.into_response())).await
}

async fn latest(State(server): State<Arc<Server>>, Path(origin): Path<String>) -> Response {
    answer(server, move |witness| {
        let latest = origin.parse().ok().map(|origin| witness.latest(origin)).transpose()?;
        let never = (StatusCode::NOT_FOUND, "this witness has not cosigned that log\n");
        Ok(latest.flatten().ok_or(never).into_response())
    })
    .await
}

/// Runs `work` where it may wait for the disk, and gives a refusal the protocol's status.
async fn answer(
    server: Arc<Server>,
    work: impl FnOnce(&Witness) -> std::result::Result<Response, Refusal> + Send + 'static,
) -> Response {
    let refusal = match tokio::task::spawn_blocking(move || work(&server.witness)).await {
        Ok(Ok(response)) => return response,
        Ok(Err(refusal)) => refusal,
        Err(_) => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    };
    if matches!(refusal, Refusal::Inconsistent { .. } | Refusal::Failed(_)) {
        Console { json: false }.tell(&[format!("Not cosigned: {refusal}")]);
    }
    let status = match &refusal {
        Refusal::Malformed(_) => StatusCode::BAD_REQUEST,
        Refusal::Untrusted => StatusCode::FORBIDDEN,
        Refusal::UnknownLog => StatusCode::NOT_FOUND,
        Refusal::Stale(size) => {
            let kind = [(CONTENT_TYPE, "text/x.tlog.size")];
            return (StatusCode::CONFLICT, kind, format!("{size}\n")).into_response();
        }
        Refusal::Inconsistent { .. } => StatusCode::UNPROCESSABLE_ENTITY,
        Refusal::Failed(_) => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    };
    (status, format!("{refusal}\n")).into_response()
}

/// A key, or the keys in the file that it names, one a line.
pub fn keys(given: &str) -> Result<Vec<String>> {
    let file = std::path::Path::new(given);
    if !file.is_file() {
        return Ok(vec![given.trim_start_matches('\u{feff}').trim().into()]);
    }
    let text = read_text(file)?;
    let lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let keys: Vec<String> = lines.map(str::to_owned).collect();
    let none = || format!("{given} holds no key; put one on a line of its own").into();
    if keys.is_empty() { Err(none()) } else { Ok(keys) }
}
