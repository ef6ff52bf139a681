//! A real RedisBloom opens imported filters again, with what they have taken since.

use super::manifest::Manifest;
use super::transfer::{assert_same_payloads, dump, load, offer, restore, scan};
use super::{fixture, with_fixture_rdb};
use testkit::{Builder, Family, Server, Talk, item, peer, peer_path};

/// Our server, after adds and deletes have changed the imported filters.
fn used(settings: Builder, manifest: &Manifest) -> Server {
    let server = settings.start();
    let con = &mut server.connect();
    for (key, state) in manifest.states().filter(|(_, state)| state.can_grow()) {
        con.add_all(state.family, key, 0..100);
        if state.family == Family::Cuckoo {
            con.check(&format!("CF.DEL {key} {}", item(99)), "1");
        }
    }
    server
}

fn assert_nothing_lost(server: &Server, manifest: &Manifest) {
    let con = &mut server.connect();
    for (key, state) in manifest.states() {
        state.assert_members(con, key);
        if state.can_grow() {
            con.assert_holds(state.family, key, 0..99);
        }
    }
}

#[test]
fn redisbloom_starts_from_our_rdb_whichever_encoding_the_filters_came_in() {
    let Some(peer) = peer() else { return };
    for folder in [".", "encoding-1", "encoding-3"] {
        let manifest = Manifest::of(folder);
        let rdb = fixture(format!("{folder}/dump.rdb"));
        let mut ours = used(Server::builder().file("dump.rdb", rdb), &manifest);
        ours.stop();
        let saved = std::fs::read(ours.dir().join("dump.rdb")).unwrap();
        assert_nothing_lost(&peer.clone().file("dump.rdb", saved).start(), &manifest);
    }
}

#[test]
fn redisbloom_starts_from_our_rewritten_aof() {
    let (Some(_), Some(redisbloom)) = (peer(), peer_path()) else { return };
    let manifest = Manifest::current();
    for preamble in ["yes", "no"] {
        let mut server = used(with_fixture_rdb(), &manifest);
        let con = &mut server.connect();
        con.check(&format!("CONFIG SET aof-use-rdb-preamble {preamble} appendonly yes"), "OK");
        con.rewrite_aof();
        server.restart_with(|settings| settings.module(&redisbloom).args("--appendonly yes"));
        assert_nothing_lost(&server, &manifest);
    }
}

#[test]
fn redisbloom_takes_our_payloads_and_chunks() {
    let Some(peer) = peer() else { return };
    let manifest = Manifest::current();
    let (ours, theirs) = (used(with_fixture_rdb(), &manifest), peer.start());
    let (from, to) = (&mut ours.connect(), &mut theirs.connect());
    from.check("DEL plain:string plain:list plain:hash plain:source", "4");

    for (key, _) in manifest.states() {
        assert_eq!(restore(to, key, &dump(from, key)), "OK", "{key}");
    }
    assert_nothing_lost(&theirs, &manifest);

    to.check("FLUSHALL", "OK");
    for (key, state) in manifest.states() {
        load(to, state.family, key, &scan(from, state.family, key));
    }
    assert_same_payloads(from, to);
}

#[test]
fn redisbloom_refuses_native_filters_instead_of_misreading_them() {
    let Some(peer) = peer() else { return };
    let (ours, theirs) = (Server::start(), peer.clone().start());
    let (from, to) = (&mut ours.connect(), &mut theirs.connect());
    for family in Family::ALL {
        let key = &family.to_string();
        from.add_all(family, key, 0..10);
        let header = &scan(from, family, key)[0];
        assert!(offer(to, family, key, header).starts_with('-'));
        assert_eq!(restore(to, key, &dump(from, key)), "-ERR Bad data format");
    }
    to.check("DBSIZE", "0");

    from.check("SAVE", "OK");
    let rdb = std::fs::read(ours.dir().join("dump.rdb")).unwrap();
    let log = peer.file("dump.rdb", rdb).start_failure();
    assert!(log.contains("module data for the module 'bf'"), "{log}");
}
