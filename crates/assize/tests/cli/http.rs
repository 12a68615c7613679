//! A bare HTTP client, which sends just the headers that a test gives it.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

/// Sends one request, such as `GET /`. Its `Host` is `address`, unless `headers` has another.
pub fn send(address: &str, line: &str, headers: &[&str], body: &str) -> Response {
    let host = format!("Host: {address}");
    let host = (!headers.iter().any(|header| header.starts_with("Host"))).then_some(&*host);
    let headers: String = host.iter().chain(headers).flat_map(|it| [it, "\r\n"]).collect();
    let (mut stream, size) = (TcpStream::connect(address).unwrap(), body.len());
    let request = format!("{line} HTTP/1.0\r\n{headers}Content-Length: {size}\r\n\r\n{body}");
    // A server may answer, and close, before it has read all.
    stream.write_all(request.as_bytes()).ok();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).ok();
    let answer = String::from_utf8(answer).unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    Response { status, head: head.into(), body: body.into() }
}

impl Response {
    /// It has this status, and says this.
    #[track_caller]
    pub fn is(self, status: u16, words: &str) -> Self {
        let says = self.body.contains(words) || self.head.contains(words);
        assert!(self.status == status && says, "{status} {words:?} is not {self:#?}");
        self
    }

    /// The body of a success.
    #[track_caller]
    pub fn json(self) -> Value {
        self.is(200, "").parsed()
    }

    /// The body, whatever the status.
    #[track_caller]
    pub fn parsed(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
