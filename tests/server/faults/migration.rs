//! A slot that moves as a whole brings its filters, whatever the target's limits.

use super::layouts::{Layout, Numbers};
use testkit::{Server, Talk, skip, version, wait_until};

const ITEMS: u64 = 5000;

fn key_of(layout: Layout) -> String {
    format!("{{t}}{layout:?}")
}

/// A node with every slot, and one with none.
fn two_nodes(target_module_args: &str) -> Option<(Server, Server)> {
    if !version().is_valkey_at_least(9, 0) && !version().at_least(8, 4) {
        skip("needs Valkey 9 or Redis 8.4");
        return None;
    }
    let node = || Server::builder().args("--cluster-enabled yes --maxmemory 100mb");
    let (source, target) = (node().start(), node().module_args(target_module_args).start());
    source.connect().check("CLUSTER ADDSLOTSRANGE 0 16383", "OK");
    source.connect().check(&format!("CLUSTER MEET 127.0.0.1 {}", target.port()), "OK");
    for node in [&source, &target] {
        wait_until("the Cluster is up", || {
            let mut con = node.connect();
            let nodes = con.run("CLUSTER NODES");
            let knows_both = nodes.matches("master").count() == 2;
            knows_both && con.run("CLUSTER INFO").contains("cluster_state:ok")
        });
    }
    Some((source, target))
}

/// Moves the slot of `{t}`, and calls `meanwhile` once the source is writing its snapshot.
fn migrate(source: &Server, target: &Server, meanwhile: impl FnOnce()) {
    let (mut from, mut to) = (source.connect(), target.connect());
    let slot: u16 = from.ask("CLUSTER KEYSLOT {t}");
    from.check("CONFIG SET rdb-key-save-delay 100000", "OK");
    if version().is_valkey() {
        let node: String = to.ask("CLUSTER MYID");
        from.check(&format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {node}"), "OK");
    } else {
        to.ask::<()>(&format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
    }
    wait_until("the snapshot begins", || from.info::<u64>("total_forks") > 0);
    meanwhile();
    wait_until("the slot has moved", || to.run("EXISTS {t}") == "0");
}

#[test]
fn a_filter_of_a_third_of_maxmemory_arrives() {
    let Some((source, target)) = two_nodes("") else { return };
    source.connect().check("BF.RESERVE {t}f 0.01 30000000", "OK");
    source.connect().check("BF.ADD {t}f a", "1");
    migrate(&source, &target, || ());
    target.connect().check("BF.EXISTS {t}f a", "1");
}

#[test]
fn filters_above_the_targets_size_limit_arrive_with_what_is_done_meanwhile() {
    let Some((source, target)) = two_nodes("bf-max-size 100") else { return };
    for layout in Layout::ALL {
        let client = &mut layout.client(&source);
        layout.create(client, &key_of(layout), 1000);
        client.add(&key_of(layout), 0..ITEMS);
    }
    let mut changed = Vec::new();
    migrate(&source, &target, || {
        // On a slow machine the slot may be gone already, which leaves only the snapshot to check.
        changed.extend(Layout::ALL.into_iter().filter(|&layout| {
            let (client, key) = (&mut layout.client(&source), key_of(layout));
            client.run(&format!("COPY {key} {key}:copy")) == "1"
                && client.try_add(&key, ITEMS..3 * ITEMS).is_ok()
        }));
    });
    for layout in Layout::ALL {
        let (client, key) = (&mut layout.client(&target), key_of(layout));
        client.assert_has(&key, 0..ITEMS);
        if changed.contains(&layout) {
            client.assert_has(&format!("{key}:copy"), 0..ITEMS);
            client.assert_has(&key, ITEMS..3 * ITEMS);
        }
    }
}
