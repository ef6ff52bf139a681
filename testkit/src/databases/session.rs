use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

/// One connection, through the database's own command-line client.
pub struct Session {
    client: Child,
    rows: BufReader<ChildStdout>,
}

impl Session {
    pub(super) fn open(mut client: Command) -> Self {
        let client = client.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut client = client.expect("the database client runs");
        let rows = BufReader::new(client.stdout.take().expect("the output is piped"));
        Self { client, rows }
    }

    /// Runs statements and returns their rows, a line for each. An error fails the test.
    #[track_caller]
    pub fn run(&mut self, sql: &str) -> Vec<String> {
        const END: &str = "end of the rows";
        let input = self.client.stdin.as_mut().expect("the input is piped");
        input.write_all(format!("{sql};\nSELECT '{END}';\n").as_bytes()).expect("the client reads");
        let mut rows = Vec::new();
        for row in self.rows.by_ref().lines() {
            match row.expect("the rows are UTF-8") {
                row if row == END => return rows,
                row => rows.push(row),
            }
        }
        panic!("the database refused `{sql}`");
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.client.kill().and_then(|()| self.client.wait()).expect("the client can be killed");
    }
}
