//! From how many items a key with a filter takes less memory than a key with a set.

use crate::load::Load;
use crate::side::{Side, Store};

const KEYS: u32 = 1000;
/// Past the 512 integers and 128 strings up to which a set has a compact encoding.
const MOST_ITEMS: usize = 520;
const SHOWN: [usize; 6] = [1, 5, 10, 50, 100, 500];

pub fn run() {
    let integer = |item: usize| (1_000_000 + item).to_string();
    let string = |item: usize| format!("id:{item:07}");
    let sets = [
        ("Set of 7-digit integers", bytes_a_key(Store::Sets, "SADD", integer)),
        ("Set of 10-byte strings", bytes_a_key(Store::Sets, "SADD", string)),
    ];
    let filters = [
        ("`BF`", bytes_a_key(Store::Ironbloom, "BF.ADD", string)),
        ("`CF`", bytes_a_key(Store::Ironbloom, "CF.ADD", string)),
    ];

    let counts = SHOWN.map(|items| items.to_string()).join(" | ");
    println!("\n### Small keys beside sets\n\n| Bytes a key, by items | {counts} |");
    println!("|---|{}", "--:|".repeat(SHOWN.len()));
    for (name, bytes) in filters.iter().chain(&sets) {
        println!(
            "| {name} | {} |",
            SHOWN.map(|items| format!("{:.0}", bytes[items - 1])).join(" | ")
        );
    }

    println!("\n| Items from which the filter is smaller | {} | {} |", sets[0].0, sets[1].0);
    println!("|---|--:|--:|");
    for (name, filter) in &filters {
        let cells = sets.each_ref().map(|(_, set)| first_lasting_win(filter, set));
        println!("| {name} | {} |", cells.join(" | "));
    }
}

/// What a key takes with one item, with two, and so on.
fn bytes_a_key(store: Store, add: &str, item: impl Fn(usize) -> String) -> Vec<f64> {
    let mut side = Side::start(store).without_histograms();
    let empty = side.used_memory();
    let add_one = |number| {
        let item = item(number);
        side.run(Load::of_lines((0..KEYS).map(|key| format!("{add} key:{key} {item}"))));
        ((side.used_memory() - empty) / f64::from(KEYS)).round()
    };
    (0..MOST_ITEMS).map(add_one).collect()
}

/// Both grow in steps, so the lead can change hands more than once.
fn first_lasting_win(filter: &[f64], set: &[f64]) -> String {
    let last_loss = (1..=MOST_ITEMS).rfind(|items| filter[items - 1] >= set[items - 1]);
    match last_loss {
        Some(MOST_ITEMS) => format!("over {MOST_ITEMS}"),
        loss => (loss.unwrap_or(0) + 1).to_string(),
    }
}
