//! Masks a command's output on its way to whoever started it. The command writes to a pipe of ours, or
//! to a terminal of ours where it would have had a terminal. Its own pipes and files are not touched.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use assize_secrets::Stream;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, open};
use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, OutputModes, Termios, isatty};
use rustix::termios::{tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};

use crate::attempt::Judge;
use crate::output::PIPE_BYTES;

/// What an agent is told when it is shown a mask.
pub const ABOUT_MASKS: &str = "Assize: [masked] stands for a secret. Programs and files have the real \
    value, so pass it on by a variable or a pipe.";

/// How long the start of a line waits for the rest.
const PAUSE: Duration = Duration::from_millis(25);

/// The relays of one command.
#[derive(Default)]
pub(crate) struct Masking(Vec<(PipeWriter, mpsc::Receiver<usize>)>);

impl Masking {
    /// Puts streams of ours in the place of the first two, which are the output and the error.
    pub fn begin(judge: Option<&Arc<dyn Judge>>, streams: &mut [OwnedFd]) -> io::Result<Self> {
        let mut masking = Self::default();
        let (Some(judge), [output, error, ..]) = (judge.filter(|it| it.masks()), streams) else {
            return Ok(masking);
        };
        let early = Arc::clone(judge);
        thread::Builder::new().spawn(move || early.mask())?;
        let status = |stream: &OwnedFd| File::from(stream.try_clone()?).metadata();
        let (first, second) = (status(output)?, status(error)?);
        masking.relay(judge, output)?;
        // One pipe keeps the two in their order.
        match (first.dev(), first.ino()) == (second.dev(), second.ino()) {
            true => *error = output.try_clone()?,
            false => masking.relay(judge, error)?,
        }
        Ok(masking)
    }

    fn relay(&mut self, judge: &Arc<dyn Judge>, stream: &mut OwnedFd) -> io::Result<()> {
        let outer = File::from(stream.try_clone()?);
        let (inner, modes) = match isatty(&outer) {
            true => terminal_like(&outer).map(|(inner, modes)| (inner, Some(modes)))?,
            // Nobody reads `/dev/null`.
            false if outer.metadata()?.file_type().is_char_device() => return Ok(()),
            false => io::pipe().map(|(ours, theirs)| ((ours.into(), theirs.into()), None))?,
        };
        let ((asked, ask), (answer, answers)) = (io::pipe()?, mpsc::channel());
        let (judge, masked, shown) = (Arc::clone(judge), Stream::default(), Vec::new());
        let mut relay = Relay { judge, inner: inner.0.into(), outer, modes, masked, shown };
        thread::Builder::new().spawn(move || {
            // If the reader has left, the command finds that out as it would without us.
            let _ = relay.run(asked, &answer);
            answer.send(relay.masked.masked)
        })?;
        *stream = inner.1;
        self.0.push((ask, answers));
        Ok(())
    }

    /// Returns once all that has been written so far is passed on. Gives what the agent is to be
    /// told of the masks in it.
    pub fn settle(&self) -> Option<String> {
        let counts = self.0.iter().map(|(ask, answers)| {
            // A relay that has ended has left its answer.
            let _ = (&*ask).write(&[0]);
            answers.recv().unwrap_or(0)
        });
        (counts.sum::<usize>() > 0).then(|| ABOUT_MASKS.into())
    }
}

/// Our end and the command's of a new terminal, and its modes.
fn terminal_like(outer: &File) -> io::Result<((OwnedFd, OwnedFd), Termios)> {
    let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&ours, FdFlags::CLOEXEC)
        .and_then(|()| grantpt(&ours))
        .and_then(|()| unlockpt(&ours))?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = open(ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    let mut modes = tcgetattr(outer)?;
    // The outer one turns each line feed into two bytes.
    modes.output_modes -= OutputModes::OPOST;
    tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    tcsetwinsize(&theirs, tcgetwinsize(outer)?)?;
    Ok(((ours, theirs), modes))
}

struct Relay {
    judge: Arc<dyn Judge>,
    inner: File,
    outer: File,
    /// For a terminal, the modes that ours last had.
    modes: Option<Termios>,
    masked: Stream,
    shown: Vec<u8>,
}

impl Relay {
    /// Returns when the last writer is gone.
    fn run(&mut self, mut asked: PipeReader, answer: &mpsc::Sender<usize>) -> io::Result<()> {
        let (mut buffer, mut due, mut late) = (vec![0; 64 * 1024], None::<Instant>, 0);
        loop {
            let wait = due.map(|due| due.saturating_duration_since(Instant::now()));
            let wait = wait.and_then(|wait| Timespec::try_from(wait).ok());
            let mut ready =
                [PollFd::new(&asked, PollFlags::IN), PollFd::new(&self.inner, PollFlags::IN)];
            retry_on_intr(|| poll(&mut ready, wait.as_ref()))?;
            let [is_asked, has_more] = ready.map(|end| !end.revents().is_empty());
            if has_more {
                // A terminal gives an error where a pipe gives its end.
                let size =
                    retry_on_intr(|| rustix::io::read(&self.inner, &mut buffer)).unwrap_or(0);
                let Some(bytes @ [_, ..]) = buffer.get(..size) else { break };
                self.follow_modes();
                self.masked.push(&self.judge.mask(), bytes, &mut self.shown);
                due = self.masked.has_rest().then(|| due.unwrap_or(Instant::now() + PAUSE));
                late += if is_asked { size } else { 0 };
            }
            // A process that runs on may never leave the pipe empty.
            let has_caught_up = is_asked && (!has_more || late > PIPE_BYTES);
            if due.is_some_and(|due| has_caught_up || Instant::now() >= due) {
                self.masked.pause(&self.judge.mask(), &mut self.shown);
                due = None;
            }
            self.show()?;
            if has_caught_up {
                asked.read_exact(&mut [0])?;
                late = 0;
                let _ = answer.send(std::mem::take(&mut self.masked.masked));
            }
        }
        if self.masked.has_rest() {
            self.masked.end(&self.judge.mask(), &mut self.shown);
        }
        self.show()
    }

    fn show(&mut self) -> io::Result<()> {
        let mut rest = self.shown.as_slice();
        while !rest.is_empty() {
            match self.outer.write(rest) {
                Ok(size) => rest = rest.get(size..).unwrap_or_default(),
                // A host may hand out a stream that does not wait.
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    retry_on_intr(|| poll(&mut [PollFd::new(&self.outer, PollFlags::OUT)], None))?;
                }
                Err(error) => return Err(error),
            }
        }
        self.shown.clear();
        Ok(())
    }

    /// Keys still come from the outer terminal, and full-screen programs set its modes through their output.
    fn follow_modes(&mut self) {
        let Some(last) = &mut self.modes else { return };
        let _ = tcgetwinsize(&self.outer).and_then(|size| tcsetwinsize(&self.inner, size));
        let flags = |it: &Termios| (it.input_modes, it.output_modes, it.local_modes);
        if let Some(mut now) = tcgetattr(&self.inner).ok().filter(|now| flags(now) != flags(last)) {
            *last = now.clone();
            now.output_modes |= OutputModes::OPOST;
            let _ = tcsetattr(&self.outer, OptionalActions::Now, &now);
        }
    }
}
