//! Filters in every state survive RDB files, the AOF, `DUMP` and `COPY`.

use crate::support::specimens::{self, Specimens};
use crate::support::{Client, each_family, with_contrary_settings};
use testkit::{Family, Server, Talk};

/// Restarts under other settings once `prepare` has run, and expects the very same data.
fn assert_survives_restart(args: &str, prepare: impl FnOnce(&Server)) {
    let mut server = Server::builder().args(args).start();
    let specimens = Specimens::create(&server);
    prepare(&server);
    let digest = server.connect().digest();
    server.restart_with(with_contrary_settings);
    assert_eq!(server.connect().digest(), digest);
    specimens.check(&server);
    specimens.finish(&server);
}

/// The commands after the rewrite must continue from the state that it stored.
fn rewrite_and_go_on(server: &Server) {
    server.connect().rewrite_aof();
    for family in Family::ALL {
        specimens::client(server, family).fill("copied", 3000..10_000);
    }
}

#[test]
fn everything_survives_an_rdb_file() {
    assert_survives_restart("", |_| {});
}

#[test]
fn everything_survives_the_replay_of_its_commands() {
    assert_survives_restart("--appendonly yes", |_| {});
}

#[test]
fn everything_survives_an_aof_rewrite_with_the_preamble() {
    assert_survives_restart("--appendonly yes --aof-use-rdb-preamble yes", rewrite_and_go_on);
}

#[test]
fn everything_survives_an_aof_rewrite_without_the_preamble() {
    assert_survives_restart("--appendonly yes --aof-use-rdb-preamble no", rewrite_and_go_on);
}

/// Replaces each key by the duplicate that `duplicate` makes of it under the name `twin`.
fn assert_duplicates_are_whole(duplicate: fn(&mut Client, &str)) {
    each_family(|client| {
        let withheld = specimens::create(client);
        let digest = client.digest();
        for key in client.ask::<Vec<String>>("KEYS *") {
            duplicate(client, &key);
            client.check(&format!("RENAME twin {key}"), "OK");
        }
        assert_eq!(client.digest(), digest);
        specimens::check(client);
        specimens::finish_loading(client, &withheld);
    });
}

#[test]
fn everything_survives_dump_and_restore() {
    assert_duplicates_are_whole(|client, key| {
        let payload: Vec<u8> = client.ask(&format!("DUMP {key}"));
        let ttl = client.ask::<i64>(&format!("PTTL {key}")).max(0);
        assert_eq!(client.run_on_data(&format!("RESTORE twin {ttl}"), payload), "OK");
    });
}

#[test]
fn everything_survives_copy() {
    assert_duplicates_are_whole(|client, key| client.check(&format!("COPY {key} twin"), "1"));
}
