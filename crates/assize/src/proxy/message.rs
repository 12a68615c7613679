//! Reads what a client sends, strictly enough that no server can take it to mean something else.

use std::collections::HashSet;
use std::fmt;

use assize_record::json::is_crowded;
use assize_record::limits::MESSAGE_VALUES;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

const CALL: &str = "tools/call";
/// It is judged as a call is, since a resource may be a file.
const READ: &str = "resources/read";
const INVALID_REQUEST: i32 = -32600;
const PARSE_ERROR: i32 = -32700;
/// From the range that JSON-RPC leaves to applications.
const NOT_ALLOWED: i32 = 403;
pub const INTERNAL_ERROR: i32 = -32603;
/// What each request of the stateless revision carries in its `_meta`.
const STATELESS: [&str; 3] = [
    "io.modelcontextprotocol/protocolVersion",
    "io.modelcontextprotocol/clientInfo",
    "io.modelcontextprotocol/clientCapabilities",
];

/// The members of a message. Any other, or one of them twice, is an error: some parsers take the
/// first of two, and some take `Method` for `method`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Envelope<'a> {
    #[serde(rename = "jsonrpc")]
    _version: Option<de::IgnoredAny>,
    pub id: Option<Value>,
    pub method: Option<String>,
    #[serde(borrow)]
    pub params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    #[serde(rename = "error")]
    _error: Option<de::IgnoredAny>,
}

/// As much as tells a reply, and whose it is.
#[derive(Deserialize)]
pub struct Address {
    pub id: Option<Value>,
    pub method: Option<de::IgnoredAny>,
}

/// One line from the client.
pub enum Message<'a> {
    Call(Box<ClientCall>),
    /// One message or a batch, with no call in it.
    Others(Vec<Envelope<'a>>),
}

/// A `tools/call` or a `resources/read` request.
pub struct ClientCall {
    pub id: Value,
    /// Whether it reads a resource. Its tool is then its method.
    pub reads: bool,
    pub tool: String,
    pub arguments: Value,
    pub params: Map<String, Value>,
    /// The bytes that were read, which are the ones that go on.
    pub line: Vec<u8>,
}

impl<'a> Message<'a> {
    /// The error is the answer for the client.
    pub fn read(line: &'a [u8]) -> Result<Self, Value> {
        let whole: &RawValue = serde_json::from_slice(line).map_err(|fault| {
            error(&Value::Null, PARSE_ERROR, &format!("it is not JSON: {fault}"))
        })?;
        if is_crowded(line) {
            return Err(invalid(
                whole,
                &format!("it is over the limit of {MESSAGE_VALUES} values"),
            ));
        }
        let Ok(batch) = serde_json::from_str::<Vec<&RawValue>>(whole.get()) else {
            let message = Envelope::read(whole).and_then(|envelope| match envelope.is_call() {
                true => ClientCall::of(envelope, line).map(|call| Self::Call(call.into())),
                false => Ok(Self::Others(vec![envelope])),
            });
            return message.map_err(|fault| invalid(whole, &fault));
        };
        let harmless = |part: &&'a RawValue| Envelope::read(part).ok().filter(|it| !it.is_call());
        let fault = "a batch can hold no call, resources/read or invalid message; send each alone";
        let others = batch.iter().map(harmless).collect::<Option<_>>();
        others.map(Self::Others).ok_or_else(|| batch.iter().map(|it| invalid(it, fault)).collect())
    }
}

impl<'a> Envelope<'a> {
    fn read(message: &'a RawValue) -> Result<Self, String> {
        if !message.get().starts_with('{') {
            return Err("a message is a JSON object".into());
        }
        serde_json::from_str(message.get()).map_err(|fault| fault.to_string())
    }

    /// Whether any server, however lenient, may take it for a call.
    fn is_call(&self) -> bool {
        let method = self.method.as_deref().map(folded).unwrap_or_default();
        [CALL, READ].into_iter().any(|judged| method.contains(&folded(judged)))
    }
}

impl ClientCall {
    fn of(Envelope { id, method, params, .. }: Envelope<'_>, line: &[u8]) -> Result<Self, String> {
        let id = id.filter(|id| id.is_string() || id.is_i64() || id.is_u64());
        let id = id.ok_or("a call needs an id that is a string or an integer")?;
        let reads = method.as_deref() == Some(READ);
        if !reads && method.as_deref() != Some(CALL) {
            return Err(format!("the method is spelled {CALL} or {READ}"));
        }
        let params = params.map_or("{}", RawValue::get);
        let parsed =
            serde_json::from_str::<Unique>(params).and_then(|_| serde_json::from_str(params));
        let params: Map<String, Value> = parsed.map_err(|fault| format!("its params: {fault}"))?;
        for member in ["name", "arguments", "uri"] {
            if params.keys().any(|key| key != member && folded(key) == folded(member)) {
                return Err(format!("`{member}` is spelled in lower case"));
            }
        }
        let text = |member| {
            params.get(member).and_then(Value::as_str).ok_or(format!("its `{member}` is no string"))
        };
        let tool = if reads { READ } else { text("name")? };
        let arguments = match params.get("arguments") {
            _ if reads => json!({ "uri": text("uri")? }),
            None | Some(Value::Null) => json!({}),
            Some(arguments) if arguments.is_object() => arguments.clone(),
            Some(_) => return Err("its `arguments` are no object".into()),
        };
        Ok(Self { id, reads, tool: tool.into(), arguments, params, line: line.into() })
    }

    /// What a request of ours must carry to be in the same revision as this one.
    pub fn revision(&self) -> Map<String, Value> {
        let given = |key: &str| Some((key.into(), self.params.get("_meta")?.get(key)?.clone()));
        STATELESS.into_iter().filter_map(given).collect()
    }

    /// The answer that it failed as a tool, which the model gets to read. A read has only errors.
    pub fn refusal(&self, text: &str) -> Value {
        if self.reads {
            return error(&self.id, NOT_ALLOWED, text.trim_start_matches("Assize: "));
        }
        let result = json!({ "content": [{ "type": "text", "text": text }], "isError": true });
        let stateless = (!self.revision().is_empty()).then(|| json!({ "resultType": "complete" }));
        let result = assize_record::json::merged(result, stateless.into());
        json!({ "jsonrpc": "2.0", "id": self.id, "result": result })
    }
}

pub fn error(id: &Value, code: i32, fault: &str) -> Value {
    let error = json!({ "code": code, "message": format!("Assize: {fault}") });
    json!({ "jsonrpc": "2.0", "id": id, "error": error })
}

pub fn refused(id: &Value, fault: &str) -> Value {
    error(id, INVALID_REQUEST, &format!("this was not passed on: {fault}"))
}

fn invalid(message: &RawValue, fault: &str) -> Value {
    let address = serde_json::from_str::<Address>(message.get()).ok();
    refused(&address.and_then(|it| it.id).unwrap_or_default(), fault)
}

/// In capitals, since `ſ` has a plain one and some parsers fold it so.
fn folded(name: &str) -> String {
    name.to_uppercase()
}

/// JSON in which no object has a key twice.
struct Unique;

impl<'de> Deserialize<'de> for Unique {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! scalars {
    ($($visit:ident: $kind:ty),*) => {
        $(fn $visit<E>(self, _: $kind) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Unique {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some((key, Self)) = members.next_entry::<String, Self>()? {
            if let Some(key) = keys.replace(key) {
                return Err(de::Error::custom(format!("the key {key:?} is given twice")));
            }
        }
        Ok(self)
    }
}
