//! Where clients in remote mode post their facts, and read what is theirs.

use assize_kernel::Error;
use assize_record::limits::{EFFECTS, MESSAGE_VALUES};
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};

use super::{Bearer, Node, refusal, refuse_crowded, unavailable};

/// JSON values in one request: all that an MCP message may declare, and the facts of each effect.
const MOST_VALUES: usize = MESSAGE_VALUES + 40 * EFFECTS;

pub async fn receive(
    State(node): State<Node>,
    Extension(bearer): Extension<Bearer>,
    Path(name): Path<String>,
    body: Bytes,
) -> Response {
    if let Some(refusal) = refuse_crowded(&body, MOST_VALUES) {
        return refusal;
    }
    match node.kernel_of(bearer, move |kernel| kernel.receive(&name, &body)).await {
        Ok(answer) => {
            node.metrics().count_verdict_in(&answer);
            Json(answer).into_response()
        }
        Err(Error::Input(fault)) => refusal(StatusCode::BAD_REQUEST, &fault),
        Err(Error::Refused(fault)) => refusal(StatusCode::UNPROCESSABLE_ENTITY, &fault),
        Err(error) => unavailable(&error),
    }
}
