//! Results as Markdown tables, and the headline ones as a chart.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const CHARTED_SCENES: [&str; 4] =
    ["BF 10M reserved", "BF 10M unreserved", "CF 10M reserved", "CF 10M unreserved"];
const CHARTED_ROWS: [&str; 9] = [
    "ADD",
    "EXISTS miss",
    "DEL",
    "MADD ×100",
    "INSERT ×100",
    "MEXISTS ×100 hit",
    "MEXISTS ×100 miss",
    "BULKADD ×1000",
    "BULKEXISTS ×1000 miss",
];

pub struct Report {
    peer: &'static str,
    section: String,
    bars: Vec<(String, f64)>,
}

impl Report {
    pub fn new(peer: &'static str) -> Self {
        Self { peer, section: String::new(), bars: Vec::new() }
    }

    pub fn section(&mut self, title: &str, unit: &str) {
        self.section = title.into();
        println!(
            "\n### {title}\n\n| {unit:<26} | ironbloom | {:>10} |  Ratio |  Floor |",
            self.peer
        );
        println!("|{:-<28}|----------:|-----------:|-------:|-------:|", "");
    }

    pub fn row(&mut self, label: &str, [ours, theirs]: [f64; 2], floor: Option<f64>) {
        let (ratio, floor) =
            (theirs / ours, floor.map_or(String::new(), |floor| format!("{floor:.1}")));
        println!("| {label:<26} | {ours:>9.1} | {theirs:>10.1} | {ratio:>5.2}x | {floor:>6} |");
        if CHARTED_SCENES.contains(&self.section.as_str()) && CHARTED_ROWS.contains(&label) {
            self.bars.push((format!("{}: {label}", self.section), ratio));
        }
    }

    pub fn draw(&self, path: &str) -> Result<(), Box<dyn std::error::Error>> {
        const LEFT: i32 = 330;
        const BAR_WIDTH: f64 = 460.0;
        let row_top = |row: usize| 44 + 20 * row as i32;
        let canvas =
            SVGBackend::new(path, (860, row_top(self.bars.len() + 1) as u32)).into_drawing_area();
        canvas.fill(&WHITE)?;
        let text = |anchor| TextStyle::from(("sans-serif", 15)).pos(Pos::new(anchor, VPos::Center));
        let title = format!(
            "Server CPU per item, {} over ironbloom. The line marks equal speed.",
            self.peer
        );
        canvas.draw_text(&title, &text(HPos::Center), (430, 20))?;

        let largest = self.bars.iter().map(|bar| bar.1).fold(1.0, f64::max);
        let end_of = |ratio: f64| LEFT + (ratio / largest * BAR_WIDTH) as i32;
        for (row, (label, ratio)) in self.bars.iter().enumerate() {
            let top = row_top(row);
            canvas.draw(&Rectangle::new(
                [(LEFT, top), (end_of(*ratio), top + 14)],
                RGBColor(70, 120, 180).filled(),
            ))?;
            canvas.draw_text(label, &text(HPos::Right), (LEFT - 8, top + 7))?;
            canvas.draw_text(
                &format!("{ratio:.2}x"),
                &text(HPos::Left),
                (end_of(ratio.max(1.0)) + 6, top + 7),
            )?;
        }
        canvas.draw(&PathElement::new(
            [(end_of(1.0), row_top(0) - 4), (end_of(1.0), row_top(self.bars.len()))],
            BLACK,
        ))?;
        Ok(canvas.present()?)
    }
}
