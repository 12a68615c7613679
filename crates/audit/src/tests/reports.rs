//! What reaches the operator of agents' reports, and when.

use assize_record::report::ReportKind;

use super::*;
use crate::agent_reports::{
    FiledReport, Letter, NewReport, file_report, flush_reports, mark_mail_read, operator_mail,
};

/// The default time between two messages, and for which a repeat is a duplicate.
const WINDOW: u32 = 20 * 60;

fn report(home: &Home, kind: ReportKind, subject: &str) -> FiledReport {
    let mut kernel = home.kernel();
    let caller = kernel.caller(home.folder("project")).unwrap();
    let new = NewReport { kind, subject: subject.into(), ..NewReport::default() };
    file_report(&mut kernel, &caller, new).unwrap()
}

fn subjects(letters: &[Letter]) -> Vec<&str> {
    letters.iter().map(|letter| letter.subject.as_str()).collect()
}

#[test]
fn the_operator_gets_one_message_a_window() {
    let home = Home::new();
    let mut kernel = home.kernel();
    report(&home, ReportKind::Done, "for peers alone");
    assert_eq!(flush_reports(&mut kernel).unwrap().message_id, None);
    report(&home, ReportKind::Decision, "first");
    let first = flush_reports(&mut kernel).unwrap().message_id.unwrap();

    report(&home, ReportKind::Blocked, "second");
    home.advance(WINDOW - 1);
    report(&home, ReportKind::Blocked, "third");
    let early = flush_reports(&mut kernel).unwrap();
    assert_eq!(early.message_id, None);
    let mail = operator_mail(&mut kernel, false).unwrap();
    assert_eq!(subjects(&mail.messages[0].reports), ["first"]);
    assert_eq!(subjects(&mail.waiting), ["second", "third"]);

    mark_mail_read(&mut kernel, &first.to_string()).unwrap();
    home.advance(1);
    assert_eq!(early.due, Some(kernel.now()));
    let mail = operator_mail(&mut kernel, false).unwrap();
    assert_eq!((mail.messages.len(), mail.waiting.len()), (1, 0));
    assert_eq!(subjects(&mail.messages[0].reports), ["second", "third"]);
    assert_eq!(operator_mail(&mut kernel, true).unwrap().messages.len(), 2);
}

#[test]
fn a_repeat_is_a_duplicate_for_a_while() {
    let home = Home::new();
    let first = report(&home, ReportKind::Blocked, "stuck").report_id;
    home.advance(WINDOW - 1);
    let repeat = report(&home, ReportKind::Blocked, "stuck");
    assert_eq!((repeat.report_id, repeat.duplicate), (first, true));
    home.advance(1);
    assert_ne!(report(&home, ReportKind::Blocked, "stuck").report_id, first);
}
