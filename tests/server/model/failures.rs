//! Restarts, crashes and failovers, some of which lose writes.

use rand::RngExt;

use super::Run;
use testkit::{Port, Server, Talk, wait_until};

impl Run {
    pub fn maybe_fail(&mut self, primary: &mut Server, replica: &Server) {
        match self.random.random_range(0..16) {
            0 => {
                let before = self.con.digest();
                self.restart(primary, replica, Server::stop);
                assert_eq!(self.con.digest(), before, "a clean restart changed the data");
                self.assert_nothing_is_trusted();
            }
            1 => {
                self.restart(primary, replica, Server::kill);
                self.assert_nothing_is_trusted();
            }
            2 | 3 => self.fail_over_and_back(primary, replica),
            4 => self.go_back_to_a_backup(),
            _ => {}
        }
    }

    fn restart(&mut self, primary: &mut Server, replica: &Server, end: fn(&mut Server)) {
        end(primary);
        primary.resume();
        self.con = primary.connect();
        // A replica retries once a second, unless it is told anew.
        follow(replica, Port::reserve().number);
        self.link(replica, primary);
    }

    fn link(&mut self, replica: &Server, primary: &Server) {
        follow(replica, primary.port());
        primary.sync(replica);
        wait_until("the primary knows", || {
            primary.connect().run("INFO replication").contains("online")
        });
    }

    /// The replica is cut off, misses some writes and takes over. Its settings suit no primary, so
    /// it hands its older data straight back.
    fn fail_over_and_back(&mut self, primary: &Server, replica: &Server) {
        primary.sync(replica);
        let nobody = Port::reserve();
        follow(replica, nobody.number);
        self.lose_some_writes(|run| {
            run.assert_no_row_is_rejected(&mut replica.connect());
            for (new, old) in [(replica, primary), (primary, replica)] {
                new.connect().check("REPLICAOF NO ONE", "OK");
                run.link(old, new);
            }
            // A full sync starts the log anew, and until that is done a crash loses everything.
            wait_until("the log is written", || {
                ["aof_rewrite_in_progress", "aof_rewrite_scheduled"]
                    .map(|field| run.con.info::<u64>(field))
                    == [0, 0]
            });
        });
    }

    fn go_back_to_a_backup(&mut self) {
        let keys: Vec<String> = self.con.ask("KEYS *");
        let dump = |key: String| (self.con.ask::<Vec<u8>>(&format!("DUMP {key}")), key);
        let backup: Vec<_> = keys.into_iter().map(dump).collect();
        self.lose_some_writes(|run| {
            run.set_size_limit("1gb");
            run.con.check("FLUSHALL SYNC", "OK");
            for (payload, key) in &backup {
                redis::cmd("RESTORE").arg(key).arg(0).arg(payload).exec(&mut run.con).unwrap();
            }
        });
    }

    /// Takes some steps, which `undo` then takes back.
    fn lose_some_writes(&mut self, undo: impl FnOnce(&mut Self)) {
        let earlier = self.keys.clone();
        (0..15).for_each(|_| self.step());
        undo(self);
        let later: Vec<_> = self.keys.keys().cloned().collect();
        later.iter().for_each(|key| self.replace(key, None));
        self.keys = earlier;
        self.assert_nothing_is_trusted();
    }

    fn assert_nothing_is_trusted(&mut self) {
        assert_eq!(
            ["bf_guards_on", "bf_rebuilds_running"].map(|it| self.con.info::<u64>(it)),
            [0, 0]
        );
    }
}

fn follow(replica: &Server, port: u16) {
    replica.connect().check(&format!("REPLICAOF 127.0.0.1 {port}"), "OK");
}
