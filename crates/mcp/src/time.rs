//! Times as people and agents write them.

use assize_record::Timestamp;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo};

/// A length of time, as a person writes it.
pub fn duration(text: &str) -> Result<SignedDuration, String> {
    let span =
        text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    span.ok()
        .filter(SignedDuration::is_positive)
        .ok_or_else(|| "give a time such as 90m, 12h or 30d".into())
}

/// A point in time: an age such as `2h`, or a date and time, by default in the local zone.
pub fn moment(text: &str) -> Result<Timestamp, String> {
    let ago = || Timestamp::now().checked_sub(duration(text.trim_end_matches(" ago")).ok()?).ok();
    let local = || TimeZone::system().to_timestamp(text.parse().ok()?).ok();
    let moment = ago().or_else(|| text.parse().ok()).or_else(local);
    moment.ok_or_else(|| "give a time such as 2h, 3d, 2026-12-31 or 2026-12-31T08:00".into())
}
