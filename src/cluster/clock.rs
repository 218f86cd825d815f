//! The server's clock, as the `Date` headers of its answers show it.

use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use tokio::time::Instant;

/// Never runs ahead of the server, so that nothing seems to have expired early.
#[derive(Default)]
pub(super) struct Clock {
    /// A time that the server had reached by that instant.
    reached: Cell<Option<(Timestamp, Instant)>>,
}

impl Clock {
    pub fn at(&self, instant: Instant) -> Option<Timestamp> {
        let (date, received) = self.reached.get()?;
        date.checked_add(instant.saturating_duration_since(received)).ok()
    }

    /// The server wrote `date` between `sent` and `received`, and left out the fraction of its second.
    pub fn note(&self, date: &str, sent: Instant, received: Instant) {
        let Ok(earliest) = DateTimeParser::new().parse_timestamp(date) else { return };
        let Ok(latest) = earliest.checked_add(received - sent + Duration::from_secs(1)) else { return };
        if !self.at(received).is_some_and(|ours| (earliest..latest).contains(&ours)) {
            self.reached.set(Some((earliest, received)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time at second 20, after answers with a `Date`, sent and received at these seconds.
    fn time_after(answers: &[(&str, u64, u64)]) -> Option<String> {
        let (clock, start) = (Clock::default(), Instant::now());
        let second = |second| start + Duration::from_secs(second);
        for (time, sent, received) in answers {
            clock.note(&format!("Tue, 01 Dec 2026 {time} GMT"), second(*sent), second(*received));
        }
        clock.at(second(20)).map(|time| time.strftime("%T").to_string())
    }

    #[test]
    fn a_slow_answer_sets_the_clock_neither_ahead_nor_back() {
        assert_eq!(time_after(&[("10:00:00", 0, 12)]).unwrap(), "10:00:08");
        assert_eq!(time_after(&[("10:00:01", 1, 1), ("10:00:00", 0, 12)]).unwrap(), "10:00:20");
    }

    #[test]
    fn the_clock_follows_a_server_whose_time_jumps() {
        assert_eq!(time_after(&[("10:00:00", 0, 0), ("11:00:00", 5, 5)]).unwrap(), "11:00:15");
        assert_eq!(time_after(&[("10:00:00", 0, 0), ("09:00:00", 5, 5)]).unwrap(), "09:00:15");
        assert_eq!(time_after(&[("noon", 0, 0)]), None);
    }
}
