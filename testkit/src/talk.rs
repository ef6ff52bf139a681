//! Commands as text lines, and replies as text.

use std::fmt::Debug;
use std::str::FromStr;

use redis::{Cmd, ConnectionLike, FromRedisValue, Value};

use crate::{Family, split_words, wait_until};

/// Splits a line as a shell does: quote empty words, spaces, backslashes and a leading `#`.
pub fn command(line: &str) -> Cmd {
    let mut command = Cmd::new();
    command.arg(split_words(line));
    command
}

/// A reply on one line: `OK`, `nil`, `7`, `0.5`, `true`, `text`, `[1, 0]`, `{a: 1, b: 2}` or
/// `-ERR item exists`. Where the type of a string or number matters, use [`Talk::value`].
pub fn render(value: &Value) -> String {
    match value {
        Value::Nil => "nil".into(),
        Value::Okay => "OK".into(),
        Value::Int(number) => number.to_string(),
        Value::Double(number) => number.to_string(),
        Value::Boolean(flag) => flag.to_string(),
        Value::BulkString(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Value::SimpleString(text) | Value::VerbatimString { text, .. } => text.clone(),
        Value::Array(values) | Value::Set(values) | Value::Push { data: values, .. } => {
            format!("[{}]", values.iter().map(render).collect::<Vec<_>>().join(", "))
        }
        Value::Map(pairs) => {
            let pairs = pairs.iter().map(|(key, value)| [render(key), render(value)].join(": "));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        Value::ServerError(error) => match error.details() {
            Some(details) => format!("-{} {details}", error.code()),
            None => format!("-{}", error.code()),
        },
        other => format!("{other:?}"),
    }
}

/// Test helpers for every kind of connection. A broken connection fails the test.
pub trait Talk: ConnectionLike + Sized {
    /// The reply as it came, errors included.
    #[track_caller]
    fn send(&mut self, command: &Cmd) -> Value {
        self.req_command(command).expect("the server answers")
    }

    /// [`Talk::send`] for a text line.
    #[track_caller]
    fn value(&mut self, line: &str) -> Value {
        self.send(&command(line))
    }

    /// The reply as [`render`] writes it, errors included.
    #[track_caller]
    fn run(&mut self, line: &str) -> String {
        render(&self.value(line))
    }

    /// Asserts the whole reply, as [`render`] writes it.
    #[track_caller]
    fn check(&mut self, line: &str, expected: &str) {
        assert_eq!(self.run(line), expected, "reply to `{line}`");
    }

    /// Asserts that the reply is an error that contains `part`.
    #[track_caller]
    fn check_error(&mut self, line: &str, part: &str) {
        let reply = self.value(line);
        let text = render(&reply);
        let matches = matches!(reply, Value::ServerError(_)) && text.contains(part);
        assert!(matches, "`{line}` replied `{text}`, not an error with `{part}`");
    }

    /// The reply as a `T`. An error fails the test.
    #[track_caller]
    fn ask<T: FromRedisValue>(&mut self, line: &str) -> T {
        match command(line).query(self) {
            Ok(reply) => reply,
            Err(error) => panic!("`{line}` failed: {error}"),
        }
    }

    /// One field of INFO, from any section, the module's included.
    #[track_caller]
    fn info<T: FromStr<Err: Debug>>(&mut self, field: &str) -> T {
        let info: String = self.ask("INFO everything");
        let value = info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        let Some(value) = value else { panic!("INFO has no `{field}`") };
        value.parse().expect("the field has the type asked for")
    }

    /// The digest of the whole data set.
    #[track_caller]
    fn digest(&mut self) -> String {
        self.ask("DEBUG DIGEST")
    }

    /// Rewrites the AOF and waits for the result.
    #[track_caller]
    fn rewrite_aof(&mut self) {
        let is_idle = |con: &mut Self| {
            con.info::<u8>("aof_rewrite_scheduled") + con.info::<u8>("aof_rewrite_in_progress") == 0
        };
        wait_until("no AOF rewrite runs", || is_idle(self));
        self.ask::<()>("BGREWRITEAOF");
        wait_until("the AOF is rewritten", || is_idle(self));
        assert_eq!(self.info::<String>("aof_last_bgrewrite_status"), "ok");
    }

    /// Adds the generated items with these numbers, and asserts that none is refused.
    #[track_caller]
    fn add_all(&mut self, family: Family, key: &str, numbers: impl IntoIterator<Item = u64>) {
        for batch in batches(numbers) {
            let replies: Vec<i64> = family.add(key, batch).query(self).expect("the add succeeds");
            assert!(replies.iter().all(|&reply| reply >= 0), "`{key}` refused an item");
        }
    }

    /// How many of the generated items with these numbers the filter reports.
    #[track_caller]
    fn count_present(
        &mut self,
        family: Family,
        key: &str,
        numbers: impl IntoIterator<Item = u64>,
    ) -> u64 {
        let mut present = 0;
        for batch in batches(numbers) {
            let replies: Vec<bool> = family.look_up(key, batch).query(self).expect("a lookup");
            present += replies.into_iter().map(u64::from).sum::<u64>();
        }
        present
    }

    /// Asserts that none of the generated items with these numbers is missing.
    #[track_caller]
    fn assert_holds(&mut self, family: Family, key: &str, numbers: impl IntoIterator<Item = u64>) {
        let mut expected = 0;
        let present =
            self.count_present(family, key, numbers.into_iter().inspect(|_| expected += 1));
        assert_eq!(present, expected, "items found in {family} filter `{key}`");
    }
}

impl<C: ConnectionLike> Talk for C {}

fn batches(numbers: impl IntoIterator<Item = u64>) -> impl Iterator<Item = Vec<u64>> {
    const BATCH_SIZE: usize = 1000;
    let mut numbers = numbers.into_iter();
    std::iter::repeat_with(move || numbers.by_ref().take(BATCH_SIZE).collect::<Vec<_>>())
        .take_while(|batch| !batch.is_empty())
}
