//! Works out where a command lands, from its options, its variables, its tool's files and the steps
//! before it. [`table`] says where each program looks.

mod contents;
pub(crate) mod formats;
mod resolver;
mod table;

use assize_record::{Address, Effect, Verb};

use self::resolver::Resolver;
use self::table::{APPLICATION, CHOICES, Choice, ENV_FILE, ROWS, RUNNERS, Row, SCRIPT};
use super::Invocation;
use crate::disk::Made;
use crate::value::{ANY, Value};
use crate::walk::Walk;
use crate::wildcard::matches_any;

/// The values that something may have. One that holds [`ANY`] is not known.
#[derive(Default)]
pub struct Candidates {
    pub values: Vec<String>,
    /// It has one of them. Otherwise it may have none.
    pub sure: bool,
}

impl Walk<'_> {
    /// Gives an address to each effect from `start` on that changes something beyond the files and
    /// has none yet. What runs on another machine gets that of the program that leads there.
    pub fn address(&mut self, start: usize, call: &Invocation) {
        let lacks_one = |effect: &Effect| {
            matches!(effect.verb, Verb::Destroy | Verb::Publish | Verb::Administer | Verb::Push)
                && effect.address.as_ref().is_none_or(|it| {
                    (!it.stakes.is_empty() || it.running.is_some()) && it.known.is_empty()
                })
        };
        let verbs = self.effects.iter().skip(start).filter(|it| lacks_one(it)).map(|it| it.verb);
        let gravest = verbs.max_by_key(|verb| (*verb == Verb::Destroy, *verb != Verb::Push));
        let Some(verb) = gravest.filter(|_| self.remote.is_none()) else { return };
        let address = Resolver::new(self, call).address(row_of(call), verb);
        self.set_address(start, lacks_one, &address);
    }

    /// Gives `address` to the effects from `start` on that are `wanted`.
    pub fn set_address(&mut self, start: usize, wanted: fn(&Effect) -> bool, address: &Address) {
        for effect in self.effects.iter_mut().skip(start).filter(|effect| wanted(effect)) {
            let Address { stakes, running, .. } = *effect.address.take().unwrap_or_default();
            effect.address = Some(Address { stakes, running, ..address.clone() }.into());
        }
    }

    /// Notes the setting that `call` changes for later steps, if it changes one.
    pub fn note_choice(&mut self, call: &Invocation) {
        let rows = CHOICES.iter().filter(|row| row.0.split(' ').any(|name| name == call.name));
        let Some((next, setting, choice)) = rows
            .filter_map(|(_, pattern, setting, choice)| {
                Some((call.fits(pattern)?, *setting, choice))
            })
            .next()
        else {
            return;
        };
        let value = match choice {
            Choice::Next => call.args.operands.get(next).map(|it| it.text.clone()),
            Choice::Given(names) => Resolver::new(self, call).flags(names, call.words.len()).pop(),
            Choice::Derived => Some(format!("what {} makes of it", call.quoted())),
            Choice::Unknown => None,
        };
        let value = value.filter(|value| value != "-");
        let value = match setting {
            ENV_FILE => value.and_then(|file| self.path(&file, true)),
            _ => value,
        };
        // Today's value must stay in sight where the new one follows from it.
        let place =
            if matches!(choice, Choice::Derived) { String::new() } else { self.folder().text };
        self.note_value(setting, &place, &value.unwrap_or(ANY.into()));
    }

    /// Notes that `setting` gets `value`. The list of all its values is kept with the files, which
    /// outlast a subshell, under a name that no path can have. The scope tells whether the last
    /// one is sure.
    pub fn note_value(&mut self, setting: &str, place: &str, value: &str) {
        let key = format!("chosen {setting}");
        let mut all = self.disk.written(&key).cloned().unwrap_or_default();
        all.push(&format!("{value}\0").into());
        self.spend(all.text.len() / 256);
        self.disk.make(&key, Made::File(all));
        // In lower case, so that it is never taken for a variable that chooses a server.
        self.set(&key.to_lowercase(), vec![format!("{place}\0{value}").into()]);
    }

    /// What earlier steps chose for `setting`. A choice is sure only in the `place` where it was made.
    pub fn chosen(&self, setting: &str, place: &str) -> Candidates {
        let mut values = self.all_chosen(setting);
        let note =
            self.scalar(&format!("chosen {setting}").to_lowercase()).filter(|note| !note.hollow);
        let is_last =
            |note: Value| values.last().is_some_and(|it| note.text == format!("{place}\0{it}"));
        let sure = note.is_some_and(is_last);
        if sure {
            values.drain(..values.len() - 1);
        }
        Candidates { values, sure }
    }

    /// Each value that an earlier step may have given to `setting`, in order.
    pub fn all_chosen(&self, setting: &str) -> Vec<String> {
        let all = self.disk.written(&format!("chosen {setting}"));
        all.iter().flat_map(|all| all.text.split_terminator('\0')).map(String::from).collect()
    }
}

fn row_of(call: &Invocation) -> Option<&'static Row> {
    let fits = |row: &&Row| matches_any(row.programs, call.name) && call.fits(row.when).is_some();
    ROWS.iter().find(fits).or_else(|| {
        if super::databases::is_framework(call.name) {
            Some(&APPLICATION)
        } else if call.name.contains(['/', '.']) || matches_any(RUNNERS, call.name) {
            Some(&SCRIPT)
        } else {
            (!super::is_known(call.name)).then_some(&APPLICATION)
        }
    })
}
