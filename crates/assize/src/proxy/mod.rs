//! `assize proxy`: the gate between an MCP client and a server.
//!
//! Four threads carry the messages. One reads the client and one the server, and both pass on at
//! once all that is no call. One judges calls, in the order in which they came, and one seals their
//! receipts. So neither a slow snapshot nor a slow tool keeps any other message waiting.

mod calls;
mod link;
mod message;

use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, ExitCode};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use assize_remote::organ::Wire;
use assize_runner::Runner;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use self::link::{End, Link};
use crate::console::{Console, Result, cwd};

/// How many calls may wait for a verdict before the client is no longer read.
const QUEUE: usize = 256;
/// How long a server may stay once its client has left: an idle one, and one with a call.
const GRACE: Duration = Duration::from_secs(5);
const FINISHING: Duration = Duration::from_secs(60);
/// How often a server that has closed its output is looked at, for its exit status.
const GLANCE: Duration = Duration::from_millis(20);
/// What wakes the main thread, beside a signal.
const CLIENT_LEFT: u8 = b'c';
const SERVER_LEFT: u8 = b's';

#[derive(clap::Args)]
pub struct Options {
    /// Serve this organ of config.toml, in place of a command
    #[arg(long, value_name = "NAME", conflicts_with = "server")]
    organ: Option<String>,
    /// The server's command, after `--`, or its URL
    #[arg(trailing_var_arg = true, required_unless_present = "organ")]
    server: Vec<String>,
}

pub fn proxy(_: &Console, options: Options) -> Result<ExitCode> {
    // Standard output is the client's, so an error never goes there, even if the server's own
    // arguments include `--json`.
    serve(options).or_else(|error| {
        link::warn(&error.to_string());
        Ok(ExitCode::FAILURE)
    })
}

fn serve(Options { organ, server }: Options) -> Result<ExitCode> {
    let (runner, cwd) = (Runner::open()?, cwd()?);
    let server = match organ {
        Some(name) => runner.proxied_organ(&cwd, &name)?,
        None => runner.proxied(&cwd, server)?,
    };
    let Wire { input, output, process } = server.connect()?;

    // The main thread sleeps on `alarm` until a signal, or a thread that ends, writes to `bell`.
    let (mut alarm, mut bell) = UnixStream::pair()?;
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::low_level::pipe::register(signal, bell.try_clone()?)?;
    }
    let ((calls, to_judge), (ends, to_seal)) = (mpsc::sync_channel(QUEUE), mpsc::channel());
    let link = Arc::new(Link::new(server, input, ends));
    let (ours, judge, mut judges_bell) = (Arc::clone(&link), Runner::open()?, bell.try_clone()?);
    thread::spawn(move || {
        calls::judge(judge, &ours, &to_judge);
        ours.hang_up();
        judges_bell.write_all(&[CLIENT_LEFT])
    });
    let ours = Arc::clone(&link);
    thread::spawn(move || link::from_client(&ours, io::stdin().lock(), &calls));
    let ours = Arc::clone(&link);
    thread::spawn(move || {
        link::from_server(&ours, BufReader::new(output));
        bell.write_all(&[SERVER_LEFT])
    });
    let sealer = thread::spawn(move || calls::seal(runner, &to_seal));

    let cause = wait_for_the_end(&mut alarm, &link)?;
    link.end_all();
    link.end(End::Stop);
    sealer.join().map_err(|_| "the receipts could not be sealed")?;
    match process {
        Some(mut process) if cause == SERVER_LEFT => Ok(exit_code(&mut process.child)?),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Returns what woke the main thread last. If the client leaves first, the calls that are under way
/// may finish, as they would with no proxy.
fn wait_for_the_end(alarm: &mut UnixStream, link: &Link) -> io::Result<u8> {
    let mut woken = [0];
    alarm.read_exact(&mut woken)?;
    if woken == [CLIENT_LEFT] {
        alarm.set_read_timeout(Some(GRACE))?;
        let left = Instant::now();
        while alarm.read_exact(&mut woken).is_err() {
            if !link.is_busy() || left.elapsed() >= FINISHING {
                break;
            }
        }
    }
    let [cause] = woken;
    Ok(cause)
}

/// The exit status of a server that has closed its output, if it ends soon after.
fn exit_code(server: &mut Child) -> io::Result<ExitCode> {
    let began = Instant::now();
    while began.elapsed() < GRACE {
        if let Some(status) = server.try_wait()? {
            return Ok(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1).into());
        }
        thread::sleep(GLANCE);
    }
    Ok(ExitCode::SUCCESS)
}
