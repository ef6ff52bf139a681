//! Times `load` against a `split | redis-cli` pipeline, and `rebuild` against the bare query.
//!
//! The one argument is the number of items. `redis-cli` and GNU `split` must be on `PATH`.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use redis::Value;

use testkit::databases::{Database, Engine};
use testkit::{Server, Talk};

const DEFAULT_ITEMS: u64 = 10_000_000;
const RUNS: usize = 5;
const QUERY: &str = "SELECT id FROM products";

struct Bench<'a> {
    server: Server,
    dir: &'a Path,
}

impl Bench<'_> {
    fn shell(&self, line: &str) {
        let mut shell = Command::new("bash");
        shell.args(["-e", "-o", "pipefail", "-c", line]).current_dir(self.dir);
        shell.env("IRONBLOOM_URL", self.server.url());
        let output = shell.env("TOOL", env!("CARGO_BIN_EXE_ironbloom-cli")).output();
        let output = output.expect("bash runs");
        assert!(output.status.success(), "`{line}` failed: {output:?}");
    }

    /// Prints a row of the table, and returns the median time. `prepare` is not timed.
    fn row(&self, name: &str, prepare: &str, line: &str, baseline: Option<f64>) -> f64 {
        let mut con = self.server.connect();
        let mut runs = [(); RUNS].map(|()| {
            con.check("FLUSHALL SYNC", "OK");
            self.shell(prepare);
            con.check("SLOWLOG RESET", "OK");
            let start = Instant::now();
            self.shell(line);
            let seconds = start.elapsed().as_secs_f64();
            let entries: Vec<Vec<Value>> = con.ask("SLOWLOG GET -1");
            let microseconds = entries.iter().map(|entry| match entry[2] {
                Value::Int(microseconds) => microseconds,
                _ => panic!("SLOWLOG gives a duration"),
            });
            (seconds, microseconds.max().unwrap_or(0) as f64 / 1000.0)
        });
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let seconds = runs[RUNS / 2].0;
        runs.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (longest, ratio) = (runs[RUNS / 2].1, seconds / baseline.unwrap_or(seconds));
        println!("| {name} | {seconds:.2} | {ratio:.2}x | {longest:.2} |");
        seconds
    }

    fn files(&self, items: u64) {
        self.shell(&format!("seq {items} >ids.txt; gzip -1k ids.txt"));
        self.shell("(echo id,name; sed 's/$/,product/' ids.txt) >ids.csv");
        let client = r#"redis-cli -e -u "$IRONBLOOM_URL""#;
        let recipe = format!(
            "{client} BF.RESERVE key 0.01 {items}
             dd bs=1M <ids.txt | split -C 1M --filter '{client} -x BF.BULKADD key LINES >/dev/null'"
        );
        let baseline = Some(self.row("`split` and `redis-cli`", "", &recipe, None));
        for (name, arguments) in [
            ("`load`, the same capacity", &*format!("ids.txt --capacity {items}")),
            ("`load`", "ids.txt"),
            ("`load`, gzip", "ids.txt.gz"),
            ("`load`, CSV", "ids.csv --column id"),
            ("`load`, cuckoo", "ids.txt --family cuckoo"),
        ] {
            self.row(name, "", &format!(r#""$TOOL" load key {arguments}"#), baseline);
        }
    }

    fn postgresql(&self, items: u64) {
        let database = Database::start(Engine::Postgres);
        database.run(&format!(
            "CREATE TABLE products AS SELECT generate_series(1::bigint, {items}) AS id;
             VACUUM FREEZE ANALYZE products"
        ));
        let url = database.url();
        let bare = format!("psql -XAt -v FETCH_COUNT=100000 -c '{QUERY}' {url} >/dev/null");
        let baseline = Some(self.row("The query in `psql`", "", &bare, None));
        let copy = format!("psql -X -c 'COPY ({QUERY}) TO STDOUT' {url} >/dev/null");
        self.row("The query as `COPY` in `psql`", "", &copy, baseline);
        let rebuild = format!(r#""$TOOL" rebuild key --database {url} --query '{QUERY}'"#);
        self.row("`rebuild`, the first", "", &rebuild, baseline);
        self.row("`rebuild`, a later one", &rebuild, &rebuild, baseline);
    }
}

fn main() {
    let argument = std::env::args().skip(1).find(|argument| argument != "--bench");
    let items = argument.map_or(DEFAULT_ITEMS, |items| items.parse().expect("a number of items"));
    let dir = tempfile::tempdir().expect("a temporary directory");
    let slow_log = "--slowlog-log-slower-than 100 --slowlog-max-len 1000000";
    let bench = Bench { server: Server::builder().args(slow_log).start(), dir: dir.path() };
    println!("Medians of {RUNS} runs, on {items} items.\n");
    println!("| | Seconds | Of the baseline | Longest command, ms |\n|---|--:|--:|--:|");
    bench.files(items);
    bench.postgresql(items);
}
