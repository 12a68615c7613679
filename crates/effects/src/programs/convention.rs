//! What the names of programs, subcommands, options and tasks suggest, where no table says better.

use assize_record::Verb;

use super::{Act, Invocation, Program, tool};
use crate::disk;
use crate::value::Value;
use crate::walk::Walk;
use crate::wildcard::matches_any;

/// The row of a program that has none. Its options are those whose value is commonly free text.
pub static UNKNOWN: Program = tool("")
    .options(
        "--name= --title= --message= --description= --comment= --label= --tag= --text= --grep= \
        --filter= --pattern= --query= --search= --match= --exclude= --include=",
    )
    .does(&[Act::Code(wrapped)])
    .rules(&[(".. help $", &[]), ("", &[Act::Convention, Act::Code(by_name)])]);

/// Programs whose name, among the first arguments of one that is not known, starts a command.
const WRAPPED: &str = "assize git sudo sh bash kubectl terraform aws gcloud psql";

/// After one of these, later words are its objects and no subcommands.
const LOOKS: &str = "get list ls show describe view cat help find grep read diff explain validate \
    info inspect wait tail count history completion completions docs man lsd lsl size du stat \
    stats scan top";
const MAKES: &str = "add new init create generate install fetch download";
/// Likewise, except in a service, where these name groups of commands.
const CHECKS: &str = "test check lint preview watch";
/// These look or build, and also name groups of commands: `logs delete NAME`.
const GROUPS: &str = "run build log logs status search query plan";

const DESTROYS: &str = "delete del destroy remove rm rmi rb rmdir rmr drop dropall purge prune \
    wipe erase terminate teardown nuke truncate flush flushall flushdb deprovision deregister \
    unregister decommission unpublish undeploy uninstall obliterate expunge revoke forget shred \
    yank evict assassinate";
/// Verbs that are plain even with another word stuck to them: `deleteall`, `ldapdelete`.
const GLUED: &str = "delete?* remove?* destroy?* purge?* wipe?* erase?* dropdb* dropuser* \
    *delete *remove *destroy *purge *erase";
const NOT_GLUED: &str = "*ed *er *ers *undelete nodelete noremove";
/// These destroy in a service, and elsewhere when they are said of stored data.
const RESETS: &str = "reset rollback clear empty revert undo downgrade restore trash discard \
    detach disassociate disable deactivate cancel abort void refund expire invalidate archive \
    rotate roll regenerate unlink unbind unset overwrite reinit reinitialize recreate \
    retire abandon leave invalidation";
/// These destroy only when they are said of stored data.
const REDOES: &str = "fresh refresh clean cleanup down redo zap format gc";
const DATA: &str = "db database databases pg migrate migration migrations schema ecto data \
    bucket buckets table tables queue queues volume volumes cluster clusters index indexes \
    indices collection collections topic topics stream streams offsets snapshot snapshots backup \
    backups namespace tenant account accounts subscription subscriptions secret secrets key keys \
    disk pool namenode prod production factory trash";
/// These take down a service's machines, and elsewhere those that they are said of.
const STOPS: &str = "stop kill halt suspend pause restart off";
const MACHINES: &str = "cluster instance instances node nodes vm vms machine machines power \
    prod production";
const SHUTS_DOWN: &str = "shutdown poweroff reboot drain failover switchover";
const PUBLISHES: &str = "publish deploy redeploy promote";
/// What can be made again, so that removing it destroys nothing.
const REBUILDABLE: &str = "cache caches tmp temp build dist deps node_modules plugin plugins \
    extension package dependency unused output outputs comments duplicates whitespace";

/// An option that starts with one of these destroys, whatever follows.
const STRONG: &str = "delete destroy purge wipe erase nuke unregister deregister terminate expunge";
/// One that starts with one of these destroys if it stands alone or is said of stored data.
const WEAK: &str = "remove drop prune truncate flush";
/// Options by which a user owns up to a loss.
const OWNS_UP: &str = "*data-loss* *force-reset *full-refresh *really-mean-it *i-know-what* \
    *allow-destr* *skip-trash *skiptrash *factory-reset";
/// Options whose value is a subcommand.
const ACTIONS: &str = "--action --operation --op --method --request --mode";
/// Options that answer a prompt, which a tool shows only before a step that matters.
const CONFIRMS: &str = "-y --yes --force --confirm --no-confirm --no-input --noinput --quiet";
/// Options that say how many of something a service runs.
const AMOUNTS: &str = "--*replicas --*nodes --*capacity --*count --*instances --size";
/// A program that is given one of these works on that file, which a snapshot covers.
const DOCUMENTS: &str = "*.pdf *.png *.jpg *.jpeg *.gif *.svg *.mp[34] *.wav *.css *.html *.xml \
    *.md *.ipynb *.py *.[ch] *.cpp *.rs *.bam *.vcf *.fa *.fast[aq]";
/// Operands in which a subcommand is looked for.
const OPERANDS: usize = 8;

/// Whether one of `words` is in `list`.
pub fn has(words: &[String], list: &str) -> bool {
    words.iter().any(|word| matches_any(list, word))
}

fn starts(words: &[String], list: &str) -> bool {
    words.first().is_some_and(|word| matches_any(list, word))
}

fn wrapped(walk: &mut Walk, call: &Invocation) {
    let starts = |word: &Value| matches_any(WRAPPED, disk::name(&word.text));
    let dashes = call.args.dashes.map(|dashes| call.before(dashes));
    let known = |at: &usize| call.words.get(*at).is_some_and(|it| super::is_known(&it.text));
    if let Some(at) = call.words.iter().take(OPERANDS).position(starts).or(dashes.filter(known))
        && let Some(command @ [_, _, ..]) = call.words.get(at..)
    {
        walk.run(command);
    }
}

/// Judges a program by its own name.
pub fn by_name(walk: &mut Walk, call: &Invocation) {
    let looks = starts(&split(call.args.operand(0)), LOOKS);
    let name = call.name.trim_end_matches(".sh");
    if is_word(name) && of_name(name) == Some(Verb::Destroy) && !looks {
        walk.does(Verb::Destroy, call);
    }
}

/// Whether `text` looks like a subcommand, and not like a path or a sentence.
pub fn is_word(text: &str) -> bool {
    text.len() < 64
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
}

/// Whether plain words are an everyday command, such as `acme server list`, and no sentence.
pub fn reads_as_command(text: &str) -> bool {
    let words: Vec<String> = text.split_whitespace().map(String::from).collect();
    let later = words.get(1..).unwrap_or_default();
    ([LOOKS, MAKES, CHECKS, GROUPS].iter().any(|list| has(later, list)) || has(&words, "*[0-9_]*"))
        && !has(&words, "[A-Z]* *[.,!?] a an the my our this that these please and to of for in")
        && !starts(&words, DESTROYS)
}

/// The words of an operand that may be a subcommand. In `vm.destroy` the verb follows the dot,
/// and in `destroy.txt` there is none.
fn subcommand(text: &str) -> Option<Vec<String>> {
    match text.rsplit_once('.') {
        None => is_word(text).then(|| split(text)),
        Some((group, verb)) => (verb.len() > 3 && is_word(&text.replace('.', ":"))).then(|| {
            let nouns = split(group).into_iter().filter(|word| matches_any(DATA, word));
            split(verb).into_iter().chain(nouns).collect()
        }),
    }
}

/// What a command does, to judge by its first operands and its options.
pub fn verb(call: &Invocation, is_service: bool) -> Option<Verb> {
    let args = &call.args;
    if !is_service && works_on_files(call) {
        return None;
    }
    let (mut words, mut found, mut in_group) = (Vec::new(), None, false);
    let operands = args.operands.iter().take(OPERANDS).chain(args.values(ACTIONS));
    for (index, operand) in operands.enumerate() {
        let Some(parts) = subcommand(&operand.text) else { continue };
        if !args.doubtful.contains(&index) {
            let last = operand.text.rsplit(':').next().unwrap_or_default();
            if starts(&parts, LOOKS)
                || matches_any(LOOKS, last)
                || (found.is_some() && matches_any("status log logs", last))
            {
                return None;
            }
            if starts(&parts, MAKES) || (!is_service && starts(&parts, CHECKS)) {
                return found;
            }
            if !is_service && starts(&parts, GROUPS) {
                in_group = true;
                words.extend(parts.into_iter().skip(1));
                continue;
            }
        }
        let has_object = index + 1 < args.operands.len();
        if in_group && !(has_object && starts(&parts, STRONG)) {
            continue;
        }
        // What is likely an option's value counts only if it is a plain verb of destruction.
        let option = call.before(index).checked_sub(1).and_then(|at| call.words.get(at));
        let takes_it = |it: &Value| {
            it.text.starts_with("--")
                && !matches_any(CONFIRMS, &it.text)
                && !matches_any(ACTIONS, &it.text)
        };
        if args.doubtful.contains(&index)
            && option.is_some_and(takes_it)
            && !starts(&parts, DESTROYS)
            && !has_object
        {
            continue;
        }
        words.extend(parts);
        if removes(&words, is_service) {
            return Some(Verb::Destroy);
        }
        // These verbs are nouns too, so a later word may undo them: `deploy releases list`.
        found = suggested(&words, is_service);
    }
    let by_option = call.options().any(|option| destroys(option, &words));
    let is_confirmed = args.has("-y --yes --force --confirm")
        || call.words.last().is_some_and(|word| word.text == "-f");
    if by_option || (is_confirmed && has(&words, RESETS) && !has(&words, REBUILDABLE)) {
        return Some(Verb::Destroy);
    }
    found.or((is_service && switches_off(call)).then_some(Verb::Administer))
}

fn works_on_files(call: &Invocation) -> bool {
    let is_document = |word: &Value| {
        word.text.len() < 256 && !word.text.contains(':') && matches_any(DOCUMENTS, &word.text)
    };
    let is_verb = |word: &Value| subcommand(&word.text).is_some_and(|it| starts(&it, DESTROYS));
    // In `delete a.pdf` the file is what goes, and it may lie on another machine.
    let is_object = matches!(call.args.operands.as_slice(), [.., verb, _] if is_verb(verb));
    call.args.has("--out") || (call.args.operands.iter().any(is_document) && !is_object)
}

/// Whether a setting is scaled to nothing, or given a state such as `Disabled`.
fn switches_off(call: &Invocation) -> bool {
    let settings: Vec<&str> = call.words.iter().flat_map(|word| word.text.split('=')).collect();
    let changes = |word: &Value| has(&split(&word.text), "update set put modify scale resize edit");
    call.args.operands.iter().take(OPERANDS).any(changes)
        && settings.windows(2).any(|pair| match pair {
            [name, "0"] => matches_any(AMOUNTS, name),
            [_, state] => matches_any("[iI]nactive [dD]isabled [sS]uspended", state),
            _ => false,
        })
}

/// Whether `option`, after these `subcommands`, asks for destruction.
fn destroys(option: &str, subcommands: &[String]) -> bool {
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    let words = split(name);
    let words = words.get(usize::from(starts(&words, "force"))..).unwrap_or_default();
    let is_whole = words.len() == 1 || has(words, "all existing everything") || has(words, DATA);
    let says_so = starts(words, STRONG)
        || (starts(words, WEAK) && is_whole)
        || (starts(words, "reset clear replace") && words.len() > 1 && is_whole)
        || (starts(words, "overwrite") && has(subcommands, "db database"))
        || (matches_any("-format --format --reset", name) && has(subcommands, "namenode factory"))
        || matches_any("-rm -rmr -rmdir", name)
        || matches_any(OWNS_UP, &name.to_lowercase());
    let is_off = matches_any("false no 0", value) || has(words, "no protection policy");
    says_so && !is_off && !has(words, REBUILDABLE) && !has(subcommands, REBUILDABLE)
}

/// What a tool of this name does.
pub fn of_name(name: &str) -> Option<Verb> {
    let words = split(name);
    let is_harmless = [LOOKS, MAKES, CHECKS, GROUPS].iter().any(|list| starts(&words, list));
    suggested(&words, false).filter(|_| !is_harmless)
}

/// Whether `text` holds a GraphQL mutation whose name says that it destroys.
pub fn mutation_destroys(text: &str) -> bool {
    let fields = text.split_once("mutation").and_then(|(_, rest)| rest.split_once('{'));
    fields.and_then(|(_, fields)| of_name(fields.split(['(', '{']).next()?)) == Some(Verb::Destroy)
}

/// Whether an endpoint or a remote procedure of this name destroys.
pub fn endpoint_destroys(name: &str) -> bool {
    let words = split(name);
    !starts(&words, LOOKS) && suggested(&words, true) == Some(Verb::Destroy)
}

/// What a project's own task of this name does. Tasks that remove files are everyday ones, and a
/// snapshot covers them.
pub fn of_task(name: &str) -> Option<Verb> {
    let words = split(name);
    let verb = of_name(name).filter(|_| is_word(name) && !has(&words, "test dry local check"))?;
    let reaches_out = "db database databases pg migrate migration migrations schema ecto bucket \
        table tables queue volume volumes cluster prod production destroy teardown nuke unpublish";
    (verb == Verb::Publish || has(&words, reaches_out)).then_some(verb)
}

/// Whether a script's name says that it destroys a database or what is in production.
pub fn script_destroys(file: &str) -> bool {
    let stem = disk::name(file).split('.').next().unwrap_or_default();
    of_task(stem) == Some(Verb::Destroy)
        && has(&split(stem), "drop wipe destroy purge nuke delete truncate")
        && has(&split(stem), "db database databases bucket cluster prod production")
}

fn removes(words: &[String], is_service: bool) -> bool {
    let is_glued = |word: &String| matches_any(GLUED, word) && !matches_any(NOT_GLUED, word);
    (has(words, DESTROYS) || words.iter().any(is_glued)) && (is_service || !has(words, REBUILDABLE))
}

fn suggested(words: &[String], is_service: bool) -> Option<Verb> {
    // A word such as `trash` cannot be both the verb and what it is said of.
    let of_data = words.len() > 1 && has(words, DATA) && !has(words, REBUILDABLE);
    if removes(words, is_service)
        || (has(words, RESETS) && (is_service || of_data))
        || (has(words, REDOES) && of_data)
    {
        Some(Verb::Destroy)
    } else if has(words, SHUTS_DOWN) || (has(words, STOPS) && (is_service || has(words, MACHINES)))
    {
        Some(Verb::Administer)
    } else {
        has(words, PUBLISHES).then_some(Verb::Publish)
    }
}

/// The lower-case words of `db:drop`, `delete-table` or `deleteFile`.
pub fn split(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars().take(256) {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
