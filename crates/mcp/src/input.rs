//! Standard input, watched for its end and for a message that is past a limit.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use assize_record::json::Census;
use assize_record::limits::{MESSAGE_BYTES, MESSAGE_VALUES};
use assize_runner::Cancel;
use serde_json::json;
use tokio::io::{AsyncRead, ReadBuf, Stdin};

/// Ends the running actions as soon as the client has gone. A host kills a server that lingers,
/// and their receipts must be sealed before then.
pub struct Input {
    stdin: Stdin,
    closed: Cancel,
    line: Line,
    whole_lines: VecDeque<u8>,
}

/// The message that is being read. Once it is past a limit, none of its text is kept.
#[derive(Default)]
struct Line {
    text: Vec<u8>,
    bytes: usize,
    census: Census,
}

impl Input {
    pub fn new(closed: Cancel) -> Self {
        let (line, whole_lines) = Default::default();
        Self { stdin: tokio::io::stdin(), closed, line, whole_lines }
    }
}

impl Line {
    fn is_over(&self) -> bool {
        self.bytes > MESSAGE_BYTES || self.census.values > MESSAGE_VALUES
    }

    fn add(&mut self, piece: &[u8]) {
        self.bytes = self.bytes.saturating_add(piece.len());
        self.census.count(piece);
        if self.is_over() { self.text = Vec::new() } else { self.text.extend(piece) }
    }

    /// A request past a limit is replaced by one whose method is the complaint. The server knows no
    /// such method, and its error repeats the name to the client. The transport's own limit would
    /// send no answer to a client that puts the id last, and so leave it waiting for ever.
    fn finish(self) -> Vec<u8> {
        if !self.is_over() {
            return self.text;
        }
        let method = format!(
            "the message is over the limit of {MESSAGE_BYTES} bytes or {MESSAGE_VALUES} values"
        );
        let stand_in = |id| format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method}));
        self.census.id.map(stand_in).unwrap_or_default().into_bytes()
    }
}

impl AsyncRead for Input {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { stdin, closed, line, whole_lines } = self.get_mut();
        while whole_lines.is_empty() {
            let mut chunk = [0; 1 << 14];
            let mut chunk = ReadBuf::new(&mut chunk);
            ready!(Pin::new(&mut *stdin).poll_read(context, &mut chunk))?;
            if chunk.filled().is_empty() {
                closed.cancel();
                break;
            }
            for piece in chunk.filled().split_inclusive(|byte| *byte == b'\n') {
                line.add(piece);
                if piece.ends_with(b"\n") {
                    whole_lines.extend(std::mem::take(line).finish());
                }
            }
        }
        let count = whole_lines.read(buffer.initialize_unfilled())?;
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}
