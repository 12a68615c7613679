//! Why a request failed, as JSON or as a page.

use assize_record::error::Error;
use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::html;

use super::html::{Chrome, Page, prose};

use crate::console::Failure;

pub type Result<T> = std::result::Result<T, ApiError>;

#[derive(Debug)]
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
    pub retry_after: Option<u64>,
    /// The error, where it is the server's own.
    pub cause: Option<Box<Error>>,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), retry_after: None, cause: None }
    }

    pub fn input(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message.to_string())
    }

    pub fn missing() -> Self {
        Self::new(StatusCode::NOT_FOUND, "there is nothing at this address")
    }

    pub fn page(&self, chrome: Option<&Chrome>) -> Response {
        let title = match self.status {
            StatusCode::NOT_FOUND => "Not found",
            _ => "That cannot be shown",
        };
        let body = html! {
            p.notice.bad { (prose(&self.message)) }
            p { a.button href="/" { "Go to the inbox" } }
        };
        (self.status, Page::new(title, body).framed(chrome)).into_response()
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Refused(_) => StatusCode::CONFLICT,
            Error::Peer(_) => StatusCode::BAD_GATEWAY,
            Error::Input(_) | Error::Policy(_) => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let fault = Self::new(status, error.to_string());
        Self { cause: status.is_server_error().then(|| error.into()), ..fault }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(Failure { error: &self.message })).into_response();
        let challenge = (self.status == StatusCode::UNAUTHORIZED)
            .then(|| (header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")));
        let wait = self.retry_after.map(|seconds| (header::RETRY_AFTER, seconds.into()));
        response.headers_mut().extend(challenge.into_iter().chain(wait));
        response
    }
}
