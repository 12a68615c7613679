//! A client that keeps running, to be asked for the mark. To start one takes longer than a whole call.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use super::{MARK, Mysql, as_mark, direct};
use crate::server::Server;
use crate::server::tool::Tool;

pub(crate) struct Session {
    client: Child,
    answers: BufReader<ChildStdout>,
}

impl Session {
    /// None where the client is a container's, or the user may have only so many connections. `scratch`
    /// is a private folder.
    pub fn open(server: &Server, scratch: &Path) -> Option<Self> {
        let tool @ Tool::Here(_) = Mysql::connect(server).ok()?.client else { return None };
        // In a variable, the password could be read for as long as the client runs.
        let mut options = tempfile::NamedTempFile::new_in(scratch).ok()?;
        let password = server.login.password.replace('\\', "\\\\").replace('"', "\\\"");
        writeln!(options, "[client]\npassword=\"{}\"", password.replace('\n', "\\n")).ok()?;
        let mut command = tool.command(server, &[]);
        direct(command.arg(format!("--defaults-file={}", options.path().to_str()?)), server, &tool);
        command.args(["--batch", "--raw", "--skip-column-names", "--unbuffered"]);
        command.arg("--skip-reconnect").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut client = command.stderr(Stdio::null()).spawn().ok()?;
        let mut session = Self { answers: BufReader::new(client.stdout.take()?), client };
        session.ask("SELECT @@max_user_connections").filter(|it| it == "0\n").map(|_| session)
    }

    /// None once the connection has ended.
    pub fn mark(&mut self) -> Option<String> {
        self.ask(MARK).and_then(as_mark)
    }

    /// The client exits at an error, and then there is no last line.
    fn ask(&mut self, query: &str) -> Option<String> {
        let script = format!("{query};\nSELECT 'end';\n");
        self.client.stdin.as_ref()?.write_all(script.as_bytes()).ok()?;
        let mut answer = String::new();
        while self.answers.read_line(&mut answer).ok()? > 0 {
            if let Some(rows) = answer.strip_suffix("end\n") {
                return Some(rows.into());
            }
        }
        None
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // This closes its input, so that it logs out. A kill would leave a warning in the server's log.
        let _ = self.client.wait();
    }
}
