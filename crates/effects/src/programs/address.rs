//! Names for what a command reaches beyond the files.
//!
//! A grant is for one name, so a name holds all that picks the target: the server, the context,
//! the profile. No list of such options could be whole, so it holds every word but a few.

use std::collections::BTreeSet;

use assize_record::Verb;
use assize_secrets as secrets;

use super::Invocation;
use crate::value::Value;
use crate::walk::Walk;
use crate::wildcard::matches_any;

/// Options that hold what is sent, or that only answer a prompt.
const LEFT_OUT: &str = "--sql --command --eval --yes --auto-approve -auto-approve";
const SECRET: &str = "--pass --pw --auth --key --header";
/// In a program whose options are not listed, a password often follows one of these.
const PERHAPS_SECRET: &str = "-p -P -w";
/// Options with which a tool only says what it would do.
const REHEARSAL: &str = "--help --dry-run --dryrun --dryRun --dry --what-if --whatif --noop \
    --pretend --simulate --preview-only --validate-only --generate-cli-skeleton";
/// The same, in programs that write one dash.
const SHORT_REHEARSAL: &str = "-help -dry-run -dryrun -[wW]hat[iI]f";

impl Invocation<'_> {
    /// The command as far as its first `count` words, with no secret in it.
    pub fn address(&self, count: usize) -> String {
        let mut hidden = BTreeSet::new();
        for (names, places) in self.args.spans() {
            let is_secret = |name: &str| {
                matches_any(SECRET, name) || secrets::is_secret_name(&name.replace('-', "_"))
            };
            if names.split('|').any(|name| matches_any(LEFT_OUT, name) || is_secret(name)) {
                hidden.extend(places.clone());
            }
            let is_number = |word: &Value| word.text.parse::<u16>().is_ok();
            let doubted = self.args.doubtful.iter().filter_map(|&at| self.args.places.get(at));
            if names.split('|').any(is_secret) || matches_any(PERHAPS_SECRET, names) {
                let next = doubted.copied().find(|&place| place == places.end);
                hidden.extend(next.filter(|&at| !self.words.get(at).is_some_and(is_number)));
            }
        }
        let words = self.words.iter().take(count).enumerate();
        let shown = words
            .filter(|(place, _)| !hidden.contains(place))
            .map(|(_, word)| if word.is_known() { word.text.clone() } else { word.shown() });
        shown.fold(self.name.to_owned(), |all, word| all + " " + &word)
    }

    /// The whole command, quoted for a sentence.
    pub fn quoted(&self) -> String {
        format!("`{}`", self.address(self.words.len()))
    }

    /// Whether the command only prints its help, or what it would do.
    fn rehearses(&self, verb: Verb) -> bool {
        // To `shutdown`, `-h` means to halt.
        let asks = verb != Verb::Administer
            && self.args.has("-h")
            && self.words.last().is_some_and(|word| word.text == "-h");
        asks || self.args.has(REHEARSAL)
            || (self.words.len() == 1 && self.args.has("--version"))
            || self.options().any(|option| matches_any(SHORT_REHEARSAL, option))
    }
}

impl Walk<'_> {
    /// Notes `verb` on what the command names, unless it only rehearses.
    pub fn does(&mut self, verb: Verb, call: &Invocation) {
        let name = match verb {
            Verb::Execute => return self.execute(),
            Verb::Connect | Verb::Operate => call.address(call.before(call.matched.max(2))),
            _ if call.rehearses(verb) => return self.execute(),
            Verb::Administer if call.words.is_empty() => format!("the machine (`{}`)", call.name),
            Verb::Destroy | Verb::Publish | Verb::Administer | Verb::Wipe | Verb::RunDownload => {
                format!("the target of {}", call.quoted())
            }
            _ => call.address(call.before(call.matched.max(2) + 2)),
        };
        self.named(verb, &name);
    }
}
