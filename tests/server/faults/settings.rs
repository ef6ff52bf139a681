//! The `cf-*` settings, whose defaults differ between RedisBloom's layout and ours.

use super::replaying;
use crate::support::{Client, config_name};
use testkit::{Family, Server, Talk, command, peer, skip, version};

const SETTINGS: [&str; 5] = [
    "cf-bucket-size",
    "cf-initial-size",
    "cf-max-iterations",
    "cf-expansion-factor",
    "cf-max-expansions",
];

#[test]
fn a_failed_config_set_leaves_settings_unset() {
    if !version().at_least(7, 0) {
        return skip("modules have CONFIG from Redis 7.0");
    }
    let server = Server::start();
    let client = &mut Client::new(&server, Family::Cuckoo);
    let bad = config_name("bf-error-rate");
    for name in SETTINGS.map(config_name) {
        client.script(&format!(
            "CONFIG SET {name} 4 {bad} 2 => -between 0 and 1
             CONFIG GET {name} => [{name}, auto]"
        ));
    }
    client.script("CF.ADD k a");
    assert_eq!(client.stat::<String>("k", "encoding"), "pages");
}

#[test]
fn a_setting_at_our_own_default_still_shapes_redisblooms_filters() {
    for (setting, size) in [("", 2), ("cf-bucket-size 4", 4)] {
        let server = replaying([command("CF.ADD k a")]).module_args(setting).start();
        let shape = server.connect().run("CF.DEBUG k");
        assert!(shape.starts_with(&format!("bktsize:{size} ")), "{shape}");
    }
}

#[test]
fn a_replica_with_redisblooms_settings_builds_the_same_filters() {
    let Some(peer) = peer() else { return };
    let primary = peer.start();
    let replica = primary.replica();
    let mut clients = [&primary, &replica].map(|server| Client::new(server, Family::Cuckoo));
    clients.iter_mut().for_each(|client| client.check("CONFIG SET cf-bucket-size 4", "OK"));
    clients[0].fill("k", 0..5000);
    primary.sync(&replica);
    let [theirs, ours] = clients.map(|mut client| client.dump("k"));
    assert!(theirs == ours, "the filters differ");
}

#[test]
fn a_setting_of_valkey_blooms_stops_the_start() {
    let log = Server::builder().args("--bf.bloom-capacity 100").start_failure();
    assert!(
        log.contains("bf.bloom-capacity") || log.contains("Module Configuration detected"),
        "{log}"
    );
}
