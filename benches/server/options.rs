//! The command line.

pub const USAGE: &str = "\
WORD...        Only the sections whose titles contain one of these, as `CF 10M reserved` or `range`;
               a closing `$` marks the end of the title
--row LABEL    Only this row, as `ADD` or `MEXISTS x100 miss`; `MEXISTS` gives all of its rows
--full         Every scene and the pauses; with --memory, wait for RedisBloom however long it takes
--restart      Give each of the five runs new servers and filters, which takes five times as long
--max-items N  No filter with more than N items: a multiple of 100000
--memory       Measure memory and time nothing
--chart FILE   With --memory, draw its curves as an SVG";

#[derive(Default)]
pub struct Options {
    pub sections: Vec<String>,
    pub rows: Vec<String>,
    pub full: bool,
    pub restart: bool,
    pub max_items: u64,
    pub memory: bool,
    pub chart: Option<String>,
}

impl Options {
    pub fn parse() -> Self {
        Self::read(std::env::args().skip(1)).unwrap_or_else(|| {
            eprintln!("{USAGE}");
            std::process::exit(2)
        })
    }

    fn read(mut args: impl Iterator<Item = String>) -> Option<Self> {
        let mut options = Self { max_items: 100_000_000, ..Self::default() };
        while let Some(arg) = args.next() {
            match arg.as_str() {
                "--bench" => {}
                "--row" => options.rows.push(args.next()?.replace(" x", " ×")),
                "--full" => options.full = true,
                "--restart" => options.restart = true,
                "--max-items" => options.max_items = args.next()?.parse().ok()?,
                "--memory" => options.memory = true,
                "--chart" => options.chart = Some(args.next()?),
                unknown if unknown.starts_with('-') => return None,
                _ => options.sections.push(arg),
            }
        }
        (options.max_items > 0 && options.max_items.is_multiple_of(100_000)).then_some(options)
    }

    pub fn wants_section(&self, title: &str) -> bool {
        self.sections.is_empty()
            || self.sections.iter().any(|word| format!("{title}$").contains(word))
    }

    /// Whole words must match, so that `ADD` leaves out `ADDNX`.
    pub fn wants_row(&self, label: &str) -> bool {
        let starts_label = |row: &String| {
            label
                .strip_prefix(row)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', ',']))
        };
        self.rows.is_empty() || self.rows.iter().any(starts_label)
    }
}
