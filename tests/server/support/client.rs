//! A connection that speaks to one family of filters.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut, Range};

use redis::{Connection, Value};

use testkit::{Family, Server, Talk, command, connect, item, render};

/// A cursor and its data, as `SCANDUMP` gives them.
pub type Chunk = (u64, Vec<u8>);

/// In its lines `XF.` stands for the family's prefix, and `$RATE` for the argument that only
/// `BF.RESERVE` has.
pub struct Client {
    pub family: Family,
    url: String,
    connection: Connection,
}

impl Client {
    pub fn new(server: &Server, family: Family) -> Self {
        Self { family, url: server.url(), connection: server.connect() }
    }

    pub fn switch_to_resp3(&mut self) {
        self.connection = connect(&format!("{}/?protocol=resp3", self.url));
    }

    pub fn expand(&self, line: &str) -> String {
        let rate = if self.family == Family::Bloom { "0.01" } else { "" };
        line.replace("XF.", &format!("{}.", self.family)).replace("$RATE", rate)
    }

    /// Runs lines of the form `command => reply`. A reply of `-text` is any error that contains
    /// the text, and a line without a reply only has to succeed.
    #[track_caller]
    pub fn script(&mut self, lines: &str) {
        for line in self.expand(lines).lines().map(str::trim).filter(|line| !line.is_empty()) {
            match line.split_once(" => ") {
                Some((line, reply)) => match reply.strip_prefix('-') {
                    Some(part) => self.check_error(line, part),
                    None => self.check(line, reply),
                },
                None => _ = self.ask::<Value>(line),
            }
        }
    }

    /// Runs a [script](Self::script), and asserts that it leaves all data as it was.
    #[track_caller]
    pub fn script_changes_nothing(&mut self, lines: &str) {
        let before = self.digest();
        self.script(lines);
        assert_eq!(self.digest(), before, "{} data was changed by: {lines}", self.family);
    }

    /// Reserves with a fixed seed, so that false positives are the same in every run.
    #[track_caller]
    pub fn reserve(&mut self, key: &str, capacity: u64, options: &str) {
        self.script(&format!("XF.RESERVE {key} $RATE {capacity} SEED 1 {options} => OK"));
    }

    #[track_caller]
    pub fn fill(&mut self, key: &str, numbers: Range<u64>) {
        self.connection.add_all(self.family, key, numbers);
    }

    #[track_caller]
    pub fn count_found(&mut self, key: &str, numbers: Range<u64>) -> u64 {
        self.connection.count_present(self.family, key, numbers)
    }

    #[track_caller]
    pub fn assert_finds(&mut self, key: &str, numbers: Range<u64>) {
        self.connection.assert_holds(self.family, key, numbers);
    }

    /// The reply to `line` followed by the generated items with these numbers.
    #[track_caller]
    pub fn run_on_items(&mut self, line: &str, numbers: Range<u64>) -> String {
        let items: Vec<_> = numbers.map(item).collect();
        render(&self.connection.send(command(&self.expand(line)).arg(items)))
    }

    /// The reply to `line` followed by one binary argument.
    #[track_caller]
    pub fn run_on_data(&mut self, line: &str, data: impl AsRef<[u8]>) -> String {
        render(&self.connection.send(command(&self.expand(line)).arg(data.as_ref())))
    }

    /// One field of `STATS`.
    #[track_caller]
    pub fn stat<T: std::str::FromStr<Err: std::fmt::Debug>>(
        &mut self,
        key: &str,
        field: &str,
    ) -> T {
        let stats: HashMap<String, Value> =
            self.connection.ask(&format!("{}.STATS {key}", self.family));
        render(&stats[field]).parse().expect("the field has the type asked for")
    }

    /// The digest of one key's value.
    #[track_caller]
    pub fn digest_of(&mut self, key: &str) -> String {
        self.run(&format!("DEBUG DIGEST-VALUE {key}"))
    }

    /// The server's clock in Unix milliseconds.
    pub fn now(&mut self) -> u64 {
        let (seconds, micros): (u64, u64) = self.ask("TIME");
        seconds * 1000 + micros / 1000
    }

    /// The chunk after `cursor`, none at the end, or the text of the error.
    #[track_caller]
    pub fn scan(&mut self, key: &str, cursor: u64) -> Result<Option<Chunk>, String> {
        let line = command(&format!("{}.SCANDUMP {key} {cursor}", self.family));
        let (next, data): (u64, Option<Vec<u8>>) =
            line.query(&mut self.connection).map_err(|error| error.to_string())?;
        Ok(data.filter(|_| next != 0).map(|data| (next, data)))
    }

    #[track_caller]
    pub fn dump(&mut self, key: &str) -> Vec<Chunk> {
        let header = self.scan(key, 0).unwrap();
        std::iter::successors(header, |(cursor, _)| self.scan(key, *cursor).unwrap()).collect()
    }

    /// The reply to loading one chunk.
    #[track_caller]
    pub fn offer(&mut self, key: &str, (cursor, data): &Chunk) -> String {
        self.run_on_data(&format!("XF.LOADCHUNK {key} {cursor}"), data)
    }

    #[track_caller]
    pub fn load(&mut self, key: &str, chunks: &[Chunk]) {
        for chunk in chunks {
            assert_eq!(self.offer(key, chunk), "OK", "loading {} key `{key}`", self.family);
        }
    }
}

impl Deref for Client {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Client {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}
