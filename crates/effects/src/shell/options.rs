//! The commands that set a shell's options.

use assize_record::shell::ShellOption::{self, *};
use assize_record::shell::{Shell, ShellName};

use super::Scope;
use crate::programs::Invocation;
use crate::value::Value;
use crate::walk::Walk;
use crate::wildcard::matches_any;

/// A shell's options, apart from those that are followed. Any other puts the words in doubt.
struct Options {
    /// Those that change no word of a command.
    harmless: &'static str,
    /// Those that do, and are on at the start.
    on: &'static str,
    /// Those that do, and are off at the start.
    off: &'static str,
}

const BASH: Options = Options {
    harmless: "allexport assoc_expand_once autocd cdspell check* *hist* *comp[l_]* progcomp dir* \
        emacs err* execfail expand_aliases extdebug failglob force_fignore functrace \
        globasciiranges gnu_errfmt hashall huponexit ignoreeof inherit_errexit \
        interactive?comments localvar_* login_shell mailwarn monitor nocasematch noclobber noexec \
        noexpand_translation nolog notify nounset onecmd pipefail posix privileged promptvars \
        restricted_shell shift_verbose sourcepath varredir_close verbose vi xtrace \
        array_expand_once bash_source_fullpath",
    on: "braceexpand extquote globskipdots patsub_replacement",
    off: "cdable_vars compat[0-9]* keyword physical xpg_echo",
};
/// In zsh, `no` may stand before each.
const ZSH: Options = Options {
    harmless: "aliases aliasfuncdef allexport always* append* autocd autocontinue autolist \
        automenu autonamedirs autoparam* autoremoveslash autoresume badpattern banghist bash* \
        *beep bgnice casematch casepaths cbases cdsilent check* clobber* combiningchars \
        complete* continueonerror correct* cprecedences cshjunkieloops cshnullcmd debugbeforecmd \
        dvorak emacs err* evallineno exec flowcontrol forcefloat globalexport globalrcs \
        globcomplete hash* hist* *history* hup ignoreeof interactive* kshautoload kshoptionprint \
        kshtypeset list* local* log login longlistjobs mailwarn* menucomplete monitor multi* \
        nomatch notify numericglobsort octalzeroes onecmd overstrike pathdirs pathscript pipefail \
        posixaliases posixjobs posixtraps print* privileged prompt* pushd* rcs recexact \
        rematchpcre restricted rmstar* shinstdin shnullcmd short* single* sourcetrace stdin \
        sunkeyboardhack trackall transientrprompt trapsasync typesetsilent typesettounset unset \
        verbose vi warn* xtrace zle",
    on: "braceexpand functionargzero",
    off: "braceccl bsdecho cdablevars chasedots chaselinks cshjunkiequotes globassign \
        ignorebraces ignoreclosebraces kshzerosubscript magicequalsubst markdirs physical \
        posixargzero posixbuiltins posixcd posixidentifiers posixstrings rcquotes \
        shfileexpansion shglob shoptionletters",
};

impl Options {
    /// Whether each word means what it did once the option `name` is turned on or off.
    fn keep_words(&self, name: &str, on: bool) -> bool {
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let lists = [self.harmless, if on { self.on } else { self.off }];
        is_name && lists.iter().any(|list| matches_any(list, name))
    }
}

/// Options that only let a pattern match more. Where one may be set, it is taken to be.
const WIDENING: &[ShellOption] = &[DotGlob, GlobStar, GlobStarShort, NoCaseGlob, ExtGlob];
/// The letters of `set` and of a shell's command line, each with its name in bash and in zsh.
const LETTERS: &[(char, &str, &str)] = &[
    ('f', "noglob", "norcs"),
    ('B', "braceexpand", "nobeep"),
    ('I', "", "ignorebraces"),
    ('N', "", "autopushd"),
    ('F', "", "noglob"),
    ('G', "", "nullglob"),
    ('4', "", "globdots"),
    ('y', "", "shwordsplit"),
    ('P', "physical", "rcexpandparam"),
    ('w', "", "chaselinks"),
    ('T', "functrace", "cdablevars"),
    ('k', "keyword", "interactivecomments"),
];

impl Scope {
    /// Starts a new shell here.
    pub fn start(&mut self, shell: Shell) {
        (self.shell, self.has_unknown_option, self.strict) = (shell, false, false);
    }

    /// Turns an option on or off, by this shell's name for it.
    pub fn set_option(&mut self, name: &str, on: bool) {
        if self.shell.set(name, on) {
            return;
        }
        let plain = name.to_lowercase().replace('_', "");
        if plain == "errexit" {
            self.strict = on;
        }
        self.has_unknown_option |= match self.shell.name {
            ShellName::Bash => !BASH.keep_words(name, on),
            ShellName::Zsh => {
                let opposite = plain.strip_prefix("no");
                !ZSH.keep_words(&plain, on) && !opposite.is_some_and(|it| ZSH.keep_words(it, !on))
            }
        };
    }

    /// Follows the options at the start of the `words` of `set`, or of a shell's command line.
    pub fn set_options(&mut self, words: &[Value]) {
        let mut words = words.iter().map(|word| word.text.as_str());
        while let Some(word) = words.next().filter(|it| it.starts_with(['-', '+']) && *it != "--") {
            let on = word.starts_with('-');
            if let Some(name) = word.strip_prefix("--") {
                // Zsh takes any option in this form, and bash has only long options of its own.
                if self.shell.is_zsh() {
                    self.set_option(&name.replace('-', ""), true);
                } else if matches!(name, "rcfile" | "init-file") {
                    words.next();
                }
                continue;
            }
            for letter in word.chars() {
                let row = LETTERS.iter().find(|(known, ..)| *known == letter);
                let name = match row {
                    Some((_, bash, zsh)) => Some(*if self.shell.is_zsh() { zsh } else { bash }),
                    None if letter == 'o' || (letter == 'O' && !self.shell.is_zsh()) => {
                        words.next()
                    }
                    None => None,
                };
                name.into_iter().filter(|it| !it.is_empty()).for_each(|it| self.set_option(it, on));
            }
        }
    }

    /// Widens the options to cover those of `other` too.
    pub fn merge_options(&mut self, other: &Shell) {
        for option in &self.shell.options ^ &other.options {
            if WIDENING.contains(&option) || option == AutoPushd {
                self.shell.options.insert(option);
            } else if option == NullGlob {
                self.shell.options.remove(&option);
            } else {
                self.has_unknown_option = true;
            }
        }
    }
}

/// Bash's `shopt`, and zsh's `setopt` and `unsetopt`. Each is no command in the other shell.
pub fn set_by_name(walk: &mut Walk, call: &Invocation) {
    let is_bash = call.name == "shopt";
    if is_bash == walk.scope.shell.is_zsh() || (is_bash && !call.args.has("-s -u")) {
        return walk.execute();
    }
    let on = if is_bash { call.args.has("-s") } else { call.name == "setopt" };
    let mut is_reversed = false;
    for word in if is_bash { call.args.operands.as_slice() } else { call.words } {
        match word.text.as_str() {
            "-o" | "+o" => is_reversed = word.text == "+o",
            // A letter, or a pattern for names, is an unknown option too.
            name => walk.scope.set_option(name, on != std::mem::take(&mut is_reversed)),
        }
    }
    if walk.scope.has_unknown_option {
        walk.execute();
    }
    walk.failed = walk.scope.ended();
}

/// Zsh's `emulate`, which sets all options at once. With `-c` it does so for one command.
pub fn emulate(walk: &mut Walk, call: &Invocation) {
    walk.execute();
    if !walk.scope.shell.is_zsh() || call.args.operands.is_empty() {
        return;
    }
    let before = walk.scope.shell.clone();
    walk.scope.shell.options.clear();
    walk.scope.has_unknown_option = call.args.operand(0) != "zsh";
    walk.scope.set_options(call.words.get(call.before(0) + 1..).unwrap_or_default());
    if let Some(script) = call.args.value("-c") {
        walk.eval(script);
        walk.scope.merge_options(&before);
    }
    walk.failed = walk.scope.clone();
}
