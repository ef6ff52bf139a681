//! The two filter families, so that one test can cover both.

use std::fmt;

use redis::Cmd;

/// Displays as its command prefix: `format!("{family}.ADD key item")`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Bloom,
    Cuckoo,
}

/// The generated item with this number.
pub fn item(number: u64) -> String {
    format!("item:{number}")
}

impl Family {
    pub const ALL: [Self; 2] = [Self::Bloom, Self::Cuckoo];

    /// The line that reserves a filter; at 1% for Bloom and at the default rate for cuckoo.
    pub fn reserve(self, key: &str, capacity: u64) -> String {
        match self {
            Self::Bloom => format!("BF.RESERVE {key} 0.01 {capacity}"),
            Self::Cuckoo => format!("CF.RESERVE {key} {capacity}"),
        }
    }

    /// One command that adds the generated items with these numbers.
    pub fn add(self, key: &str, numbers: impl IntoIterator<Item = u64>) -> Cmd {
        let mut command = redis::cmd(&format!("{self}.INSERT"));
        command.arg(key).arg("ITEMS").arg(items(numbers));
        command
    }

    /// One command that looks up the generated items with these numbers.
    pub fn look_up(self, key: &str, numbers: impl IntoIterator<Item = u64>) -> Cmd {
        let mut command = redis::cmd(&format!("{self}.MEXISTS"));
        command.arg(key).arg(items(numbers));
        command
    }
}

fn items(numbers: impl IntoIterator<Item = u64>) -> Vec<String> {
    numbers.into_iter().map(item).collect()
}

impl fmt::Display for Family {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Bloom => "BF",
            Self::Cuckoo => "CF",
        })
    }
}
