//! What only a primary may say, and what `WAIT` covers.

use super::layouts::{Layout, each_layout};
use crate::support::each_family;
use testkit::{Family, Server, Talk};

#[test]
fn a_client_cannot_have_items_dropped() {
    each_family(|client| {
        client.script("XF.ADD old x");
        for key in ["old", "new"] {
            client.script_changes_nothing(&format!(
                "XF.INSERT {key} REFUSED \x01 ITEMS a b => -REFUSED
                 XF.BULKADD {key} REFUSED \x01 WIDTH 1 ab => -REFUSED"
            ));
        }
    });
}

fn add_unless_known(layout: Layout) -> &'static str {
    if layout.family() == Family::Bloom { "BF.ADD k a" } else { "CF.ADDNX k a" }
}

#[test]
fn wait_covers_an_add_that_found_its_item_in_place() {
    let primary = Server::start();
    let replica = primary.replica();
    each_layout(&primary, |layout, first| {
        layout.create(first, "k", 1000);
        first.check("WAIT 1 0", "1");
        let add = add_unless_known(layout);
        let mut stalled = replica.connect();
        stalled.check("CLIENT PAUSE 60000 WRITE", "OK");
        first.check(add, "1");
        let words = add.replace(' ', "', '");
        let in_script = format!(r#"EVAL "return redis.call('{words}')" 0"#);
        let repeaters = [add, &in_script].map(|repeat| {
            let mut con = primary.connect();
            con.check(repeat, "0");
            con.check("WAIT 1 10", "0");
            con
        });
        stalled.check("CLIENT UNPAUSE", "OK");
        repeaters.into_iter().for_each(|mut con| con.check("WAIT 1 0", "1"));
        stalled.check(&format!("{}.EXISTS k a", layout.family()), "1");
    });
}

#[test]
fn repeats_are_cheap_on_the_stream() {
    let primary = Server::start();
    let _replica = primary.replica();
    each_layout(&primary, |layout, client| {
        layout.create(client, "k", 1000);
        client.check(add_unless_known(layout), "1");
        let before: u64 = client.info("master_repl_offset");
        let mut other = primary.connect();
        (0..100).for_each(|_| other.check(add_unless_known(layout), "0"));
        let written = client.info::<u64>("master_repl_offset") - before;
        assert!(written < 100, "100 repeats took {written} bytes");
    });
}
