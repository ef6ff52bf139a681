//! Everything that writes filters out and reads them back.

use rand::RngExt;

use super::{Model, Run, is_error};
use testkit::{Family, Talk, command};

impl Run {
    /// Replaces `key` by a copy of another key, unless the size limit refuses it.
    pub fn transfer(&mut self, family: Family, key: &str) {
        let source = self.pick_key(family);
        let Some(model) = self.keys.get(&source).cloned() else { return };
        let failed = match self.random.random_range(0..3) {
            0 => is_error(&self.con.value(&format!("COPY {source} moving"))),
            1 => {
                let payload: Vec<u8> = self.con.ask(&format!("DUMP {source}"));
                is_error(&self.con.send(command("RESTORE moving 0").arg(payload)))
            }
            _ => !self.move_in_chunks(family, &source),
        };
        if !failed {
            self.con.check(&format!("RENAME moving {key}"), "OK");
            self.replace(key, Some(Model { next: None, ..model }));
        }
    }

    fn move_in_chunks(&mut self, family: Family, source: &str) -> bool {
        let mut chunks = Vec::new();
        let mut cursor = 0;
        while let (next @ 1.., Some(data)) =
            self.con.ask::<(u64, Option<Vec<u8>>)>(&format!("{family}.SCANDUMP {source} {cursor}"))
        {
            chunks.push((next, data));
            cursor = next;
        }
        for (index, (cursor, data)) in chunks.into_iter().enumerate() {
            if index > 0 {
                self.con.check_error(&format!("{family}.EXISTS moving x"), "still loading");
                if self.random.random_ratio(1, 60) {
                    self.reload();
                }
            }
            let reply =
                self.con.send(command(&format!("{family}.LOADCHUNK moving {cursor}")).arg(data));
            if is_error(&reply) {
                assert_eq!(index, 0, "only a header can be too large: {reply:?}");
                return false;
            }
        }
        true
    }

    pub fn reload(&mut self) {
        match self.random.random_range(0..4) {
            0 => self.replay_aof(true),
            1 => self.replay_aof(false),
            _ => self.assert_unchanged_by("DEBUG RELOAD"),
        }
    }

    pub fn replay_aof(&mut self, rewrite_first: bool) {
        if rewrite_first {
            let preamble = self.pick(&["yes", "no"]);
            self.con.check(&format!("CONFIG SET aof-use-rdb-preamble {preamble}"), "OK");
            self.con.rewrite_aof();
        }
        self.assert_unchanged_by("DEBUG LOADAOF");
    }

    fn assert_unchanged_by(&mut self, line: &str) {
        let before = self.con.digest();
        self.con.check(line, "OK");
        assert_eq!(self.con.digest(), before, "{line} changed the data");
    }
}
