//! What the operator must hear of an action.

use assize_kernel::NOTICES;
use assize_record::body::{Notice, Receipt, Start};
use assize_record::{ChangeKind, Ending, Observed, Why, text};
use assize_snapshot::{Difference, is_database_name};

const UNREAD: &str = "could not be read after this action, so its changes are not known. `assize db list` \
    says why. Once that is mended, `assize restore` can bring back an earlier version.";

pub(super) fn notices(
    start: &Start,
    receipt: &Receipt,
    unexplained: &[String],
    gone: &[&Difference],
    effects: &[Observed],
) -> Vec<Notice> {
    let saying = |text, alarm| Notice {
        action: Some(receipt.action),
        workspace: start.place(),
        text,
        alarm,
    };
    let notice = |paths: &[String], what: &str, alarm| {
        let text = format!("{} {what}", text::clip(&paths.join(", "), 1000));
        (!paths.is_empty()).then(|| saying(text, alarm))
    };
    let id = receipt.action.short();
    let put_back = format!(
        "changed, and governs the agent. It was put back; `assize show {id}` has the diff. To ask \
         for such a change, write the file with an edit tool."
    );
    let left = format!(
        "changed while {id} ran, and governs the agent. Who changed it is not known, so it stays. \
         `assize diff {id}` shows the change, and `assize undo {id} --path PATH` reverts it."
    );
    let named =
        |kind| Vec::from_iter(gone.iter().filter(|d| d.kind == kind).map(|d| d.name.clone()));
    let unread = receipt
        .uncovered
        .iter()
        .filter(|it| it.why != Why::OverBudget && !start.uncovered.contains(it));
    let unread = Vec::from_iter(unread.map(|it| it.path.clone()).filter(|it| is_database_name(it)));
    // A person who let it through had been told that it could not be undone.
    let warned = effects.iter().any(|seen| seen.facts.uncovered);
    let notices: [_; NOTICES] = [
        notice(&receipt.reverted, &put_back, false),
        notice(unexplained, &left, false),
        notice(&named(ChangeKind::Deleted), "vanished, and no snapshot held it.", !warned),
        notice(&named(ChangeKind::Modified), "changed, and no snapshot held it.", false),
        notice(&unread, UNREAD, false),
        interruption(start, receipt).map(|text| saying(text, false)),
        rolling_back(receipt).map(|text| saying(text, false)),
    ];
    notices.into_iter().flatten().collect()
}

/// What to say of an action of our own whose end nobody saw.
fn interruption(start: &Start, receipt: &Receipt) -> Option<String> {
    let (id, summary) = (receipt.action.short(), &start.summary);
    let way_on = match (receipt.changed, !start.takes_back()) {
        (0, _) => "It left no change.".into(),
        (_, true) => format!("`assize undo {id}` takes back what it did."),
        (_, false) => format!("Repeat it to finish, or go back with `assize undo {id}`."),
    };
    (!start.hosted && receipt.ending == Ending::Unreported)
        .then(|| format!("{id} `{summary}` was interrupted. {way_on}"))
}

/// What to say of a rollback that failed, or that may have taken someone else's edit along.
fn rolling_back(receipt: &Receipt) -> Option<String> {
    let (id, rollback) = (receipt.action.short(), receipt.rollback.as_ref()?);
    if let Some(fault) = &rollback.fault {
        return Some(format!("{id} failed, and so did its rollback: {fault}"));
    }
    let unnamed = rollback.changes.iter().filter(|change| !change.foreseen);
    let paths: Vec<&str> = unnamed.map(|change| change.path.as_str()).collect();
    (!paths.is_empty()).then(|| {
        format!(
            "{id} failed, and {} went back. If an edit there was yours: `assize undo {id} --rollback`.",
            text::clip(&paths.join(", "), 1000)
        )
    })
}
