//! Adds a serial column's next ids before they are handed out, so that a row is let through even in
//! the request that inserted it.

use std::ops::RangeInclusive;

/// How far ahead, and how far back for the ids that open transactions may hold.
const REACH: i64 = 1000;
/// Each real id pays for this many guessed ones. Otherwise a column that counts in thousands would
/// fill its filter with guesses.
const GUESSES_PER_ID: i64 = 16;
const MOST_SAVED_GUESSES: i64 = 4 * REACH;

/// The ids that may be in use, or soon will be, when `highest` has been handed out.
pub fn around(highest: i64) -> RangeInclusive<i64> {
    highest.saturating_sub(REACH).max(1)..=highest.saturating_add(REACH)
}

pub struct LookAhead {
    /// Nothing unless the database has said that the column is serial.
    pub highest: Option<i64>,
    previous: i64,
    added_up_to: Option<i64>,
    guesses_left: i64,
}

impl LookAhead {
    pub fn new() -> Self {
        Self { highest: None, previous: 0, added_up_to: None, guesses_left: MOST_SAVED_GUESSES }
    }

    /// The database's counter. A little below the highest id it is merely late, and far below it
    /// has been reset.
    pub fn note_counter(&mut self, counter: i64) {
        self.earn();
        if self.highest.is_none_or(|highest| {
            counter > highest || counter.abs_diff(highest) > REACH.cast_unsigned()
        }) {
            self.highest = Some(counter);
        }
    }

    /// An id far ahead is a stray, until the next one follows it.
    pub fn note_id(&mut self, id: i64) {
        self.earn();
        let follows = |earlier: i64| id > earlier && id.abs_diff(earlier) <= REACH.cast_unsigned();
        if self
            .highest
            .is_some_and(|highest| follows(highest) || (id > highest && follows(self.previous)))
        {
            self.highest = Some(id);
        }
        self.previous = id;
    }

    /// The ids to add now.
    pub fn guesses(&mut self) -> impl Iterator<Item = i64> + use<> {
        let wanted = self.highest.map(around).and_then(|wanted| {
            let first = match self.added_up_to {
                Some(last) if wanted.contains(&last) => last.checked_add(1)?,
                _ => *wanted.start(),
            };
            let count = wanted.end().saturating_sub(first) + 1;
            (1..=self.guesses_left).contains(&count).then(|| {
                self.guesses_left -= count;
                self.added_up_to = Some(*wanted.end());
                first..=*wanted.end()
            })
        });
        wanted.into_iter().flatten()
    }

    pub fn forget_guesses(&mut self) {
        *self = Self { highest: self.highest, ..Self::new() };
    }

    fn earn(&mut self) {
        self.guesses_left = MOST_SAVED_GUESSES.min(self.guesses_left + GUESSES_PER_ID);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guesses_after(look_ahead: &mut LookAhead, ids: impl IntoIterator<Item = i64>) -> Vec<i64> {
        ids.into_iter().for_each(|id| look_ahead.note_id(id));
        look_ahead.guesses().collect()
    }

    #[test]
    fn it_stays_a_thousand_ahead_of_a_serial_column_and_ignores_strays() {
        let mut look_ahead = LookAhead::new();
        assert_eq!(guesses_after(&mut look_ahead, [1, 2]), [0; 0]);
        look_ahead.note_counter(5000);
        assert_eq!(guesses_after(&mut look_ahead, []), Vec::from_iter(4000..=6000));
        assert_eq!(guesses_after(&mut look_ahead, [5002, 1 << 62, 5001, 7]), [6001, 6002]);
        assert_eq!(
            guesses_after(&mut look_ahead, [90_000, 90_001]),
            Vec::from_iter(89_001..=91_001)
        );
    }

    #[test]
    fn a_column_that_counts_in_thousands_does_not_fill_the_filter() {
        let mut look_ahead = LookAhead::new();
        look_ahead.note_counter(0);
        let guesses: usize =
            (1..=1000).map(|row| guesses_after(&mut look_ahead, [row * 1000]).len()).sum();
        assert!(guesses <= 20_000, "{guesses}");
    }
}
