//! The commands that end by themselves, beside what a user would otherwise run.

use std::process::Command;
use std::time::Instant;

use redis::Value;
use tempfile::TempDir;

use testkit::databases::{Database, Engine};
use testkit::{Server, Talk};

const RUNS: usize = 3;
const QUERY: &str = "SELECT id FROM products";

struct Bench {
    server: Server,
    dir: TempDir,
}

impl Bench {
    fn start(items: u64) -> Self {
        println!("Medians of {RUNS} runs, on {items} items.\n");
        println!("| | Seconds | Of the baseline | Longest command, ms |\n|---|--:|--:|--:|");
        let server = Server::builder()
            .args("--slowlog-log-slower-than 100 --slowlog-max-len 1000000")
            .start();
        Self { server, dir: TempDir::new().expect("a temporary directory") }
    }

    fn shell(&self, line: &str) {
        let mut shell = Command::new("bash");
        shell.args(["-e", "-o", "pipefail", "-c", line]).current_dir(&self.dir);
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
}

pub fn files(items: u64) {
    let bench = Bench::start(items);
    bench.shell(&format!("seq {items} >ids.txt; gzip -1k ids.txt"));
    bench.shell("(echo id,name; sed 's/$/,product/' ids.txt) >ids.csv");
    let client = r#"redis-cli -e -u "$IRONBLOOM_URL""#;
    let recipe = format!(
        "{client} BF.RESERVE key 0.01 {items}
         dd bs=1M <ids.txt | split -C 1M --filter '{client} -x BF.BULKADD key LINES >/dev/null'"
    );
    let baseline = Some(bench.row("`split` and `redis-cli`", "", &recipe, None));
    let loaded = "$TOOL load key ids.txt";
    for (name, prepare, arguments) in [
        ("`load`", "", "load key ids.txt"),
        ("`load`, gzip", "", "load key ids.txt.gz"),
        ("`load`, CSV", "", "load key ids.csv --column id"),
        ("`load`, cuckoo", "", "load key ids.txt --family cuckoo"),
        ("`rebuild`, as a range", "", "rebuild key ids.txt --frozen"),
        ("`check`", loaded, "check key ids.txt"),
        ("`save`", loaded, "save key backup"),
        ("`restore`", "", "restore key backup"),
    ] {
        bench.row(name, prepare, &format!("$TOOL {arguments}"), baseline);
    }
}

pub fn query(items: u64) {
    let (bench, database) = (Bench::start(items), Database::start(Engine::Postgres));
    database.run(&format!(
        "CREATE TABLE products AS SELECT generate_series(1::bigint, {items}) AS id;
         VACUUM FREEZE ANALYZE products"
    ));
    let url = database.url();
    let copy = format!("psql -X -c 'COPY ({QUERY}) TO STDOUT' {url} >/dev/null");
    let baseline = Some(bench.row("The query as `COPY` in `psql`", "", &copy, None));
    let rebuild = format!("$TOOL rebuild key --database {url} --query '{QUERY}'");
    bench.row("`rebuild`, the first", "", &rebuild, baseline);
    bench.row("`rebuild`, a later one", &rebuild, &rebuild, baseline);
}

pub fn list(keys: u64) {
    let bench = Bench::start(keys);
    let fill =
        format!("seq {keys} | sed 's/.*/BF.ADD user:& item/' | redis-cli -u $IRONBLOOM_URL --pipe");
    let baseline = Some(bench.row(
        "`redis-cli --scan`",
        &fill,
        "redis-cli -u $IRONBLOOM_URL --scan >/dev/null",
        None,
    ));
    bench.row("`list`", &fill, "$TOOL list >/dev/null", baseline);
}
