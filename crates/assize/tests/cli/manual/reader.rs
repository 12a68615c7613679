//! Follows a page of the manual as its reader would. `tests/README.md` gives the conventions.

use std::collections::BTreeMap;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::project::{PASSPHRASE, Project, wait_until};
use crate::terminal::respond;

/// The port that the pages name. A free one takes its place.
const PORT: &str = "7417";
/// In a page's output, this stands for any text, or on a line of its own for any lines.
const GAP: &str = "…";

pub struct Reader {
    pub project: Project,
    pub port: u16,
    /// Each id or token that the page has shown, and the one that was printed in its place.
    ids: BTreeMap<String, String>,
    servers: Vec<Child>,
}

impl Reader {
    pub fn new() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let project = Project::new();
        project.write("../shell-state", "");
        Self { project, port, ids: BTreeMap::new(), servers: Vec::new() }
    }

    /// Does all that the page says. Returns how many of its visible commands ran.
    pub fn follow(&mut self, page: &str) -> usize {
        let page = page.replace(PORT, &self.port.to_string());
        let (mut lines, mut ran, mut skips) = (page.lines(), 0, false);
        while let Some(line) = lines.next() {
            if let Some(command) = line.strip_prefix("<!-- test: ") {
                self.run(command.strip_suffix(" -->").unwrap(), None);
            }
            skips |= line.starts_with("<!-- not run: ");
            let Some(kind) = line.strip_prefix("```") else { continue };
            let block: Vec<_> = lines.by_ref().take_while(|line| *line != "```").collect();
            if !std::mem::take(&mut skips) {
                ran += self.block(kind, &(block.join("\n") + "\n"));
            }
        }
        ran
    }

    fn block(&mut self, kind: &str, text: &str) -> usize {
        let commands: Vec<_> = match kind {
            "sh" => text.lines().map(|command| (command, None)).collect(),
            "console" => {
                let exchanges = text.strip_prefix("$ ").unwrap().split("\n$ ");
                let exchanges = exchanges.map(|it| it.split_once('\n').unwrap_or((it, "")));
                exchanges.map(|(command, shown)| (command, Some(shown))).collect()
            }
            _ => Vec::new(),
        };
        if let Some((_, name)) = kind.split_once(" title=") {
            self.project.write(name.trim_matches('"'), self.with_real_ids(text));
        }
        commands.iter().for_each(|(command, shown)| self.run(command, *shown));
        commands.len()
    }

    fn run(&mut self, command: &str, shown: Option<&str>) {
        let command = self.with_real_ids(command.split("  #").next().unwrap().trim());
        let state = self.project.home.with_file_name("shell-state");
        let mut shell = self.project.command("bash");
        shell.env("TERM", "dumb").env("STATE", state).arg("-c");
        if let Some(server) = command.strip_suffix(" &") {
            return self.serve(shell.arg(format!(". \"$STATE\"; exec {server}")));
        }
        // Variables and the folder last from one command to the next, as in one shell.
        let save = r#"{ export -p; printf 'cd %q\n' "$PWD"; } > "$STATE""#;
        shell.arg(format!(". \"$STATE\"; set -a\n{command}\nset -- $?; {save}; exit $1"));
        let ran = respond(&mut shell, |question| Some(answer(question, shown.unwrap_or_default())));
        let printed = ran.stdout.replace(self.project.root.to_str().unwrap(), "/home/ada/shop");
        let printed = printed.replace(self.project.home.to_str().unwrap(), "/home/ada");

        let shows_output = shown.is_some_and(|it| !it.replace(GAP, "").trim().is_empty());
        assert!(ran.status == 0 || shows_output, "`{command}` failed:\n{printed}");
        let Some(shown) = shown else { return };
        let [shown, lines] = [shown, &printed].map(|it| it.lines().collect::<Vec<_>>());
        let pairs = align(&shown, &lines);
        for (shown, line) in pairs.unwrap_or_else(|| panic!("`{command}` printed:\n{printed}")) {
            self.ids.extend(ids(shown).zip(ids(line)).map(|(old, new)| (old.into(), new.into())));
        }
    }

    /// Starts a server that listens on [`Self::port`], and ends with this reader.
    pub fn serve(&mut self, server: &mut Command) {
        self.servers.push(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_until(|| TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    fn with_real_ids(&self, text: &str) -> String {
        self.ids.iter().fold(text.into(), |text: String, (old, new)| text.replace(old, new))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        for server in &mut self.servers {
            kill_process(Pid::from_child(server), Signal::INT).ok();
            server.wait().ok();
        }
    }
}

/// What the page shows after this question, or else what a willing operator would type.
fn answer(question: &str, shown: &str) -> String {
    let typed = shown.lines().find_map(|line| line.strip_prefix(question));
    let usual = match question {
        _ if question.to_lowercase().contains("passphrase") => PASSPHRASE,
        _ if question.contains("name") => "ada",
        _ => "y",
    };
    typed.unwrap_or(usual).into()
}

/// Pairs each shown line with the printed one that it stands for, if all fit.
fn align<'a>(shown: &[&'a str], printed: &[&'a str]) -> Option<Vec<(&'a str, &'a str)>> {
    match (shown, printed) {
        ([], []) => Some(Vec::new()),
        ([gap, rest @ ..], _) if gap.trim() == GAP => {
            (0..=printed.len()).find_map(|skipped| align(rest, &printed[skipped..]))
        }
        ([line, rest @ ..], [other, others @ ..]) if fits(&steady(line), &steady(other)) => {
            Some([vec![(*line, *other)], align(rest, others)?].concat())
        }
        _ => None,
    }
}

fn fits(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once(GAP) else { return shown == printed };
    printed.strip_prefix(start).is_some_and(|printed| {
        (0..=printed.len()).filter_map(|at| printed.get(at..)).any(|end| fits(rest, end))
    })
}

fn ids(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
    words.filter(|word| is_id(word))
}

/// An entry's id, a signal's such as `s7c41-1`, or a token.
fn is_id(word: &str) -> bool {
    let is_hex = |text: &str| text.chars().all(|c| c.is_ascii_hexdigit());
    let turn = word.strip_prefix('s').and_then(|rest| rest.split_once('-'));
    (word.len() >= 12 && is_hex(word))
        || turn.is_some_and(|(turn, _)| turn.len() == 4 && is_hex(turn))
        || word.starts_with("assize_at_")
}

/// A line without what differs from run to run: its ids, dates and times of day.
fn steady(line: &str) -> String {
    let line = ids(line).fold(line.trim_end().to_owned(), |line, id| line.replace(id, "ID"));
    let words = line.split(' ').map(|word| {
        let shape = word.replace(|c: char| c.is_ascii_digit(), "0");
        let is_time = shape.starts_with("0000-00-00") || shape.starts_with("00:00");
        if is_time { shape } else { word.into() }
    });
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn output_fits_but_for_ids_times_and_gaps() {
    let printed = ["SEAL 5d1c07aa41f3", "2027-01-04 03:12 deleted a.txt", "exit 1"];
    for (shown, is_fit) in [
        (&["SEAL 000000000000", "1999-12-31 23:59 deleted …", "exit 1"][..], true),
        (&["…", "exit 1", "…"], true),
        (&["HOLD 5d1c07aa41f3", "…"], false),
        (&["…", "… created …", "…"], false),
        (&["…", "exit 2"], false),
        (&["SEAL 5d1c07aa41f3"], false),
    ] {
        assert_eq!(align(shown, &printed).is_some(), is_fit, "{shown:?}");
    }
}
