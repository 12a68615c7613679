//! Keeps the start and the end of what a step prints, however much that is.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use assize_record::limits;
use rustix::event::{PollFd, PollFlags, poll};

/// Bytes kept of each end. The rest of the limit is for the mark between them.
const HALF: usize = limits::OUTPUT_BYTES / 2 - 32;
/// The most that a pipe holds, unless an administrator has raised the limit.
pub(crate) const PIPE_BYTES: usize = 1024 * 1024;

/// Two pipes that are always drained.
#[derive(Debug)]
pub(crate) struct Capture {
    pub stdout: PipeWriter,
    pub stderr: PipeWriter,
    /// Closed to end the draining, which so never waits for a process that still holds a pipe.
    running: PipeWriter,
    drains: [Drain; 2],
}

impl Capture {
    pub fn new(echo: bool) -> io::Result<Self> {
        let ((out, stdout), (err, stderr), (over, running)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let drains = [
            Drain::start(out, over.try_clone()?, echo.then(io::stdout))?,
            Drain::start(err, over, echo.then(io::stderr))?,
        ];
        Ok(Self { stdout, stderr, running, drains })
    }

    /// Adds what another capture took.
    pub fn add(&self, stdout: &str, stderr: &str) {
        // A pipe is closed only when the reader of our own output has left.
        let _ = (&self.stdout).write_all(stdout.as_bytes());
        let _ = (&self.stderr).write_all(stderr.as_bytes());
    }

    pub fn so_far(&self) -> (String, String) {
        self.drains.each_ref().map(|drain| lock(&drain.kept).text()).into()
    }

    pub fn finish(self) -> (String, String) {
        drop(self.running);
        let last_words = |drain: Drain| {
            let _ = drain.thread.join();
            lock(&drain.kept).text()
        };
        self.drains.map(last_words).into()
    }
}

#[derive(Debug)]
struct Drain {
    kept: Arc<Mutex<Ends>>,
    thread: JoinHandle<io::Result<()>>,
}

impl Drain {
    fn start(
        mut pipe: PipeReader,
        over: PipeReader,
        mut echo: Option<impl Write + Send + 'static>,
    ) -> io::Result<Self> {
        let kept = Arc::<Mutex<Ends>>::default();
        let ends = Arc::clone(&kept);
        let thread = thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 64 * 1024];
            let mut late = 0;
            while late < PIPE_BYTES {
                let mut ready = [&over, &pipe].map(|end| PollFd::new(end, PollFlags::IN));
                rustix::io::retry_on_intr(|| poll(&mut ready, None))?;
                let [is_over, has_more] = ready.map(|end| !end.revents().is_empty());
                let size = if has_more { pipe.read(&mut buffer)? } else { 0 };
                let Some(bytes @ [_, ..]) = buffer.get(..size) else { break };
                late += if is_over { size } else { 0 };
                lock(&ends).push(bytes);
                let echoed = echo.as_mut().map(|to| to.write_all(bytes).and_then(|()| to.flush()));
                // As in a shell, `assize run yes | head` ends when `head` does.
                if matches!(echoed, Some(Err(error)) if error.kind() == ErrorKind::BrokenPipe) {
                    break;
                }
            }
            Ok(())
        })?;
        Ok(Self { kept, thread })
    }
}

fn lock(ends: &Mutex<Ends>) -> MutexGuard<'_, Ends> {
    ends.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The first and the last bytes of a stream.
#[derive(Debug, Default)]
struct Ends {
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: usize,
}

impl Ends {
    fn push(&mut self, bytes: &[u8]) {
        let (start, end) = bytes.split_at(bytes.len().min(HALF - self.start.len()));
        self.start.extend(start);
        self.end.extend(end);
        let excess = self.end.len().saturating_sub(HALF);
        self.end.drain(..excess);
        self.left_out += excess;
    }

    fn text(&self) -> String {
        let mut bytes = self.start.clone();
        if self.left_out > 0 {
            bytes.extend(format!("\n[… {} bytes left out …]\n", self.left_out).bytes());
        }
        bytes.extend(&self.end);
        // One byte stands for what is not UTF-8, so that the text stays within the limit.
        let mut shown = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            shown.push_str(chunk.valid());
            shown.extend(chunk.invalid().first().map(|_| '?'));
        }
        shown
    }
}
