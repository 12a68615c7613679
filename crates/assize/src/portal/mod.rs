//! The operator's portal and its JSON API.

use crate::serve::Node;

pub fn routes(_: Node) -> axum::Router {
    axum::Router::new()
}
