//! The days on which the store was used. A clock that jumps ahead adds one of them, however far it
//! jumps, so it cannot make recent snapshots look old.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::error::{At, Error};

const DAY: u64 = 24 * 60 * 60;

/// Days since 1970, in order. The last is today.
pub(crate) struct Days(Vec<u64>);

impl Days {
    /// Adds today to the list in the store's `folder`. Days that lie ahead are dropped: either they
    /// or this clock are wrong, and a shorter list only keeps snapshots longer.
    pub fn note(folder: &Path, now: SystemTime) -> Result<Self, Error> {
        let path = folder.join("days");
        let today = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() / DAY;
        let listed = fs::read_to_string(&path).unwrap_or_default();
        let earlier =
            listed.lines().filter_map(|line| line.parse().ok()).filter(|day| *day < today);
        let days: Vec<u64> = earlier.chain([today]).collect();
        let text: String = days.iter().map(|day| format!("{day}\n")).collect();
        if text != listed {
            let mut file = tempfile::NamedTempFile::new_in(folder).at(folder)?;
            file.write_all(text.as_bytes()).at(&path)?;
            file.persist(&path).map_err(std::io::Error::from).at(&path)?;
        }
        Ok(Self(days))
    }

    /// The moment that lies `time` back, by the clock and in days of use. Today is not counted,
    /// since only a later day confirms it.
    pub fn before(&self, now: SystemTime, time: Duration) -> Option<SystemTime> {
        let whole_days = usize::try_from(time.as_secs().div_ceil(DAY)).ok()?;
        let day = self.0.iter().rev().skip(1).nth(whole_days)?;
        let by_use = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(day * DAY))?;
        Some(by_use.min(now.checked_sub(time)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_clock_expires_nothing_early() {
        let folder = tempfile::tempdir().unwrap();
        let noon = |day: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(day * DAY + DAY / 2);
        let expires_before = |day| {
            let days = Days::note(folder.path(), noon(day)).unwrap();
            let moment = days.before(noon(day), Duration::from_secs(14 * DAY))?;
            Some(moment.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs() / DAY)
        };
        assert_eq!((100..115).find_map(expires_before), None);
        assert!((115..=120).map(expires_before).eq((100..=105).map(Some)));
        // Ahead by a month, and right again.
        assert_eq!([150, 120, 121].map(expires_before), [Some(106), Some(105), Some(106)]);
        // Behind: what is taken then lasts for the whole period too.
        assert_eq!([3, 121, 122].map(expires_before), [None; 3]);
    }
}
