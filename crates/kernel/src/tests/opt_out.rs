//! A session that opted out: the ledger has hashes, and the home has the rest.

use std::fs;

use super::*;
use crate::{Filter, tagged};

/// Returns the session's id.
fn opted_out(it: &mut Fixture) -> String {
    it.open_session(Opening { opt_out: true, ..Opening::default() }).unwrap().session_id
}

/// Every entry and attachment, as it was sealed.
fn sealed_text(it: &Fixture) -> String {
    let (reader, mut text) = (it.kernel.journal().reader, String::new());
    for sealed in reader.find(&tagged(None)).unwrap() {
        text += &sealed.entry.body.to_string();
        for attachment in &sealed.entry.attachments {
            text.extend(reader.attachment(sealed.entry.seq, &attachment.name).unwrap());
        }
    }
    text
}

#[test]
fn its_actions_and_the_answers_to_them_work_and_leave_no_word_in_the_ledger() {
    let mut it = Fixture::new();
    let (ada, session) = (it.home.enrol(), opted_out(&mut it));
    let private = || Case { session: session.clone(), ..deleting("zq-draft") };
    let hold = it.hold(private());
    it.kernel.deny(&hold.to_string(), "Keep zq-draft.").unwrap();
    assert_eq!(it.check(private()), Verdict::Void);
    it.approve(&ada, hold);
    let verdict = it.judge(private());
    it.start(&verdict, None).unwrap();
    it.judge(case(Verb::Write, "in-the-clear"));

    let text = sealed_text(&it);
    assert!(text.contains("in-the-clear") && !text.contains("zq-"), "{text}");
    let shown = it.kernel.show(&verdict.id.to_string()).unwrap();
    assert!(shown.line.summary.contains("zq-draft") && shown.attachments["action"].contains("zq-"));
}

#[test]
fn an_opt_out_reaches_what_comes_after_it() {
    let mut it = Fixture::new();
    let before = it.judge(case(Verb::Write, "zq-before")).id;
    it.kernel.write(|tx| tx.opt_out("local", "s")).unwrap();
    let after = it.judge(case(Verb::Write, "zq-after")).id;
    let text = sealed_text(&it);
    assert!(text.contains("zq-before") && !text.contains("zq-after"));
    let may_quote = |session, id| it.kernel.journal().may_quote(session, id).unwrap();
    assert!(may_quote("other", before) && may_quote("s", after) && !may_quote("other", after));
}

#[test]
fn a_home_without_the_private_files_still_keeps_to_a_denial() {
    let mut it = Fixture::new();
    let session = opted_out(&mut it);
    let hold = it.hold(Case { session, ..deleting("zq-draft") });
    it.kernel.deny(&hold.to_string(), "No.").unwrap();
    fs::remove_dir_all(it.kernel.machine().store.join("withheld")).unwrap();

    assert!(it.kernel.holds().unwrap().is_empty());
    assert!(it.kernel.log(Filter::All, 1).unwrap()[0].summary.contains("withheld"));
    refused(it.kernel.deny(&hold.to_string(), ""), "opted out");
    assert_eq!(it.check(deleting("zq-draft")), Verdict::Void);
    it.home.advance(it.limits().hold_seconds);
    assert_eq!(it.check(deleting("zq-draft")), Verdict::Hold);
}

#[test]
fn a_private_file_that_was_edited_is_refused() {
    let mut it = Fixture::new();
    let session = opted_out(&mut it);
    let folder = it.kernel.machine().store.join("withheld").join(&session);
    let hold = it.hold(Case { session, ..deleting("zq-draft") });
    for file in fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()) {
        fs::write(&file, fs::read_to_string(&file).unwrap().replace("zq-", "other-")).unwrap();
    }
    refused(it.stakes(hold), "was changed");
}
