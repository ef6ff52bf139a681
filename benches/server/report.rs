//! Results as Markdown tables.

use std::time::Instant;

use crate::costs::{Costs, RUNS, median};
use crate::options::Options;

pub struct Report<'a> {
    options: &'a Options,
}

impl<'a> Report<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options }
    }

    /// Prints the table that `measure` fills, if its title was asked for.
    pub fn section(&self, title: &str, unit: &str, measure: impl Fn(&mut Table)) {
        if !self.options.wants_section(title) {
            return;
        }
        let start = Instant::now();
        let mut table = Table { options: self.options, columns: ["", ""], rows: Vec::new() };
        for _ in 0..if self.options.restart { RUNS } else { 1 } {
            measure(&mut table);
        }
        if table.rows.is_empty() {
            return;
        }
        table.print(title, unit);
        eprintln!("({title} took {:.0?})", start.elapsed());
    }
}

pub struct Table<'a> {
    options: &'a Options,
    /// The headings of our column and of the peer's.
    pub columns: [&'static str; 2],
    rows: Vec<(String, Vec<Costs>)>,
}

impl Table<'_> {
    pub fn wants(&self, label: &str) -> bool {
        self.options.wants_row(label)
    }

    /// Records what each run costs. `measure` is called only if the row was asked for.
    pub fn row(&mut self, label: &str, measure: impl FnOnce() -> Vec<Costs>) {
        if !self.wants(label) {
            return;
        }
        let mut runs = measure();
        if self.options.restart {
            runs = vec![Costs::median(&runs)];
        }
        match self.rows.iter_mut().find(|row| row.0 == label) {
            Some((_, earlier)) => earlier.extend(runs),
            None => self.rows.push((label.into(), runs)),
        }
    }

    fn print(&self, title: &str, unit: &str) {
        let has_baseline = self.rows.iter().any(|(_, runs)| runs[0].baseline.is_some());
        let [ours, peer] = self.columns;
        let mut headings = vec![ours, peer, "Floor", "Ratio", "Range"];
        if has_baseline {
            headings.extend(["Baseline", "Ratio", "Range"]);
        }
        println!("\n### {title}\n\n| {unit} | {} |", headings.join(" | "));
        println!("|---|{}", "--:|".repeat(headings.len()));
        let number = |cost: Option<f64>| cost.map_or(String::new(), |cost| format!("{cost:.1}"));
        for (label, runs) in &self.rows {
            let middle = Costs::median(runs);
            let mut cells =
                [Some(middle.ours), Some(middle.peer), middle.floor].map(number).to_vec();
            cells.extend(ratio_cells(runs, |run| Some(run.peer)));
            if has_baseline {
                cells.push(number(middle.baseline));
                cells.extend(ratio_cells(runs, |run| run.baseline));
            }
            println!("| {label} | {} |", cells.join(" | "));
        }
    }
}

/// The median and the range of another cost over ours, taken within each run.
fn ratio_cells(runs: &[Costs], other: impl Fn(&Costs) -> Option<f64>) -> [String; 2] {
    // A range has no false positives to divide by.
    let runs = runs.iter().filter(|run| run.ours > 0.0);
    let mut ratios: Vec<_> = runs.filter_map(|run| Some(other(run)? / run.ours)).collect();
    ratios.sort_by(f64::total_cmp);
    match ratios[..] {
        [] => Default::default(),
        [only] => [format!("{only:.2}x"), String::new()],
        [least, .., most] => [format!("{:.2}x", median(ratios)), format!("{least:.2}–{most:.2}")],
    }
}
