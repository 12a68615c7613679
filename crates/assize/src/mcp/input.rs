//! Standard input, watched for its end.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use assize_kernel::Cancel;
use tokio::io::{AsyncRead, ReadBuf, Stdin};

/// Ends the running actions as soon as the client has gone. A host kills a server that lingers,
/// and their receipts must be sealed before then.
pub(super) struct Input {
    pub stdin: Stdin,
    pub closed: Cancel,
}

impl AsyncRead for Input {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let read = ready!(Pin::new(&mut self.stdin).poll_read(context, buffer));
        if room > 0 && buffer.remaining() == room {
            self.closed.cancel();
        }
        Poll::Ready(read)
    }
}
