//! A row of the table of routes, and the kinds of row: views, commands and signed commands.

use std::net::{IpAddr, SocketAddr};

use assize_kernel::Signer;
use assize_record::json::merged;
use assize_runner::Runner;
use axum::extract::rejection::JsonRejection;
use axum::extract::{ConnectInfo, FromRequest, FromRequestParts, Query, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, RequestPartsExt};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::access::Visit;
use super::error::{ApiError, Result};
use super::html::{Chrome, Page};
use super::signing::Proof;
use super::{Portal, signing};

/// One operation of the API.
pub struct Route {
    pub method: &'static str,
    pub path: String,
    pub summary: &'static str,
    pub reach: Reach,
    pub kind: Kind,
    /// The schema of its query or body.
    pub input: Value,
    /// The schema of its answer.
    pub output: fn(&mut SchemaGenerator) -> Schema,
    pub handler: MethodRouter<Portal>,
    /// The page that shows the same.
    pub page: Option<(&'static str, MethodRouter<Portal>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Anyone,
    Operator,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It answers with JSON.
    Plain,
    /// The same, or with a challenge for a passkey.
    Signed,
    /// It answers with JSON Lines.
    Download,
}

/// A request of an operator who is signed in.
#[derive(Clone)]
pub struct ApiCall {
    pub(super) portal: Portal,
    pub visit: Visit,
    pub address: IpAddr,
    /// The one parameter in its path, if it has one.
    pub id: String,
}

/// A request whose operator is ready to sign.
pub struct Signing<'a> {
    pub runner: &'a mut Runner,
    pub call: &'a ApiCall,
    pub signer: &'a Signer,
}

/// What a command did.
#[derive(Serialize, JsonSchema)]
pub struct Reply<T = NoMore> {
    /// What was done, for a person.
    message: String,
    /// The page that shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<String>,
    #[serde(flatten)]
    more: T,
}

#[derive(Serialize, JsonSchema)]
pub struct NoMore {}

/// No query, or no body.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

/// Where a list goes on.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cursor {
    /// The `next` of the page before.
    pub before: Option<u64>,
}

/// A JSON object that was posted.
pub struct Body(pub Map<String, Value>);

pub trait Input: DeserializeOwned + JsonSchema + Send + 'static {}
impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for T {}

pub trait Output: Serialize + JsonSchema + Send + 'static {}
impl<T: Serialize + JsonSchema + Send + 'static> Output for T {}

type Load<Q, T> = fn(&mut Runner, &ApiCall, &Q) -> Result<T>;

impl Route {
    pub fn new<I: Input, T: Output>(
        (method, path): (&'static str, &str),
        summary: &'static str,
        handler: MethodRouter<Portal>,
    ) -> Self {
        let (reach, kind, path) = (Reach::Operator, Kind::Plain, path.into());
        let (input, output) = (schema::<I>(), T::json_schema);
        Self { method, path, summary, reach, kind, input, output, handler, page: None }
    }

    /// JSON at `/api` and `path`.
    pub fn data<Q: Input, T: Output>(path: &str, summary: &'static str, load: Load<Q, T>) -> Self {
        let handler = get(move |call: ApiCall, uri: Uri| async move {
            let query = query::<Q>(&uri)?;
            call.runner(move |runner, call| call.look(runner, load, &query)).await.map(Json)
        });
        Self::new::<Q, T>(("get", &format!("/api{path}")), summary, handler)
    }

    /// The same, and a page at `path` that shows it.
    pub fn view<Q: Input, T: Output>(
        path: &'static str,
        summary: &'static str,
        load: Load<Q, T>,
        show: fn(&T, &Q) -> Page,
    ) -> Self {
        Self::data(if path == "/" { "/inbox" } else { path }, summary, load).shown(path, load, show)
    }

    /// Adds the page at `path`.
    pub fn shown<Q: Input, T: 'static>(
        self,
        path: &'static str,
        load: Load<Q, T>,
        show: fn(&T, &Q) -> Page,
    ) -> Self {
        let page = get(move |call: ApiCall, uri: Uri| async move {
            let shown = call.runner(move |runner, call| {
                let chrome = Chrome::new(runner.kernel(), call, &uri)?;
                let page =
                    query::<Q>(&uri).and_then(|q| Ok(show(&call.look(runner, load, &q)?, &q)));
                Ok(match page {
                    Ok(page) => page.framed(Some(&chrome)).into_response(),
                    Err(fault) => fault.page(Some(&chrome)),
                })
            });
            shown.await.unwrap_or_else(|fault| fault.page(None))
        });
        Self { page: Some((path, page)), ..self }
    }

    /// A change that takes no signature.
    pub fn command<I: Input, T: Output>(
        path: &str,
        summary: &'static str,
        act: fn(&mut Runner, &ApiCall, I) -> Result<Reply<T>>,
    ) -> Self {
        let handler = post(move |call: ApiCall, body: Body| async move {
            let input = body.read()?;
            call.runner(move |runner, call| act(runner, call, input)).await
        });
        Self::new::<I, Reply<T>>(("post", &format!("/api{path}")), summary, handler)
    }

    /// A change that the operator signs, afresh.
    pub fn signed<I: Input, T: Output>(
        path: &str,
        summary: &'static str,
        act: fn(Signing<'_>, I) -> Result<Reply<T>>,
    ) -> Self {
        let handler = post(move |call: ApiCall, mut body: Body| async move {
            let proof = Proof::FIELDS.into_iter().filter_map(|name| body.0.remove_entry(name));
            let (proof, input) = (Body(proof.collect()).read()?, body.read()?);
            signing::sign(call, proof, move |runner, call, signer| {
                act(Signing { runner, call, signer }, input).map(Reply::into_response)
            })
            .await
        });
        let mut route =
            Self::new::<I, Reply<T>>(("post", &format!("/api{path}")), summary, handler);
        let fields = |schema: &Value| schema.get("properties").cloned().unwrap_or(json!({}));
        let properties = merged(fields(&route.input), fields(&schema::<Proof>()));
        route.input = merged(route.input, json!({ "properties": properties }));
        Self { kind: Kind::Signed, ..route }
    }
}

impl ApiCall {
    /// Lends `work` a runner, on a thread that may block.
    pub async fn runner<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Runner, &Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let call = self.clone();
        lend(&self.portal, move |runner, _| work(runner, &call)).await
    }

    /// Loads a view. If the id in its path is at fault, nothing is at that address.
    fn look<Q, T>(&self, runner: &mut Runner, load: Load<Q, T>, query: &Q) -> Result<T> {
        load(runner, self, query).map_err(|fault| match fault.status {
            StatusCode::BAD_REQUEST if !self.id.is_empty() => {
                ApiError::new(StatusCode::NOT_FOUND, fault.message)
            }
            _ => fault,
        })
    }
}

pub(super) async fn lend<T: Send + 'static>(
    portal: &Portal,
    work: impl FnOnce(&mut Runner, &Portal) -> Result<T> + Send + 'static,
) -> Result<T> {
    let shared = portal.clone();
    let lent = portal.node.runner(move |runner| match work(runner, &shared) {
        // The node must hear of it, since it drops the connections of a database that went away.
        Err(ApiError { cause: Some(error), .. }) => Err(*error),
        result => Ok(result),
    });
    lent.await?
}

impl FromRequestParts<Portal> for ApiCall {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, portal: &Portal) -> Result<Self> {
        let params = parts.extract::<RawPathParams>().await.map_err(ApiError::input)?;
        let id = params.iter().next().map(|(_, id)| id.to_owned()).unwrap_or_default();
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip());
        let (address, visit) = peer.zip(parts.extensions.remove()).ok_or_else(ApiError::missing)?;
        Ok(Self { portal: portal.clone(), visit, address, id })
    }
}

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let refused = |rejection: JsonRejection| match rejection.status() {
            StatusCode::UNPROCESSABLE_ENTITY => ApiError::input("the body must be a JSON object"),
            status => ApiError::new(status, rejection.body_text()),
        };
        let body = Option::<Json<_>>::from_request(request, state).await.map_err(refused)?;
        Ok(Self(body.map(|Json(body)| body).unwrap_or_default()))
    }
}

impl Body {
    pub fn read<I: DeserializeOwned>(self) -> Result<I> {
        serde_json::from_value(self.0.into()).map_err(ApiError::input)
    }
}

impl Reply {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), page: None, more: NoMore {} }
    }
}

impl<T> Reply<T> {
    pub fn page(self, page: impl Into<String>) -> Self {
        Self { page: Some(page.into()), ..self }
    }

    pub fn with<U>(self, more: U) -> Reply<U> {
        self.map(|_| more)
    }

    pub fn map<U>(self, more: impl FnOnce(T) -> U) -> Reply<U> {
        Reply { message: self.message, page: self.page, more: more(self.more) }
    }
}

impl<T: Serialize> IntoResponse for Reply<T> {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}

/// The query, without the fields that a form left empty.
pub fn query<Q: DeserializeOwned>(uri: &Uri) -> Result<Q> {
    let is_filled = |pair: &&str| !matches!(pair.split_once('='), Some((_, "")));
    let filled = uri.query().unwrap_or_default().split('&').filter(is_filled);
    let uri = format!("/?{}", Vec::from_iter(filled).join("&")).parse().map_err(ApiError::input)?;
    Ok(Query::try_from_uri(&uri).map_err(|rejection| ApiError::input(rejection.body_text()))?.0)
}

fn schema<I: JsonSchema>() -> Value {
    let whole = SchemaSettings::draft2020_12().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    whole.into_generator().into_root_schema_for::<I>().into()
}
