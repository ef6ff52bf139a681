//! A Sentinel failover loses no add that WAIT confirmed.

use redis::Connection;
use redis::sentinel::{SentinelClient, SentinelServerType};

use super::writer::{Writer, on_replica};
use testkit::{Server, Talk, wait_until};

const SERVICE: &str = "ironbloom";

/// Asks the Sentinel at `url` for the primary whenever it connects.
pub fn writer_through(url: &str) -> Writer {
    let mut client =
        SentinelClient::build(vec![url], String::from(SERVICE), None, SentinelServerType::Master)
            .expect("the URL is valid");
    Writer::start(move || client.get_connection(), on_replica)
}

pub fn wait_until_replica_is_known(sentinel: &mut Connection) {
    wait_until("Sentinel knows the replica", || {
        sentinel.run(&format!("SENTINEL REPLICAS {SERVICE}")).contains("master-link-status, ok")
    });
}

pub fn wait_until_promoted(sentinel: &mut Connection, port: u16) {
    wait_until("Sentinel promotes the replica", || {
        sentinel.run(&format!("SENTINEL GET-MASTER-ADDR-BY-NAME {SERVICE}"))
            == format!("[127.0.0.1, {port}]")
    });
}

#[test]
fn failover_keeps_confirmed_items() {
    let mut primary = Server::start();
    let replica = primary.replica();
    let config = format!("sentinel monitor {SERVICE} 127.0.0.1 {} 1\n", primary.port());
    let sentinel = Server::builder().sentinel(&config).start();
    let mut con = sentinel.connect();
    wait_until_replica_is_known(&mut con);
    let writer = writer_through(&sentinel.url());

    primary.kill();
    // Lowered only now, so that a busy machine causes no failover of its own.
    con.check(&format!("SENTINEL SET {SERVICE} down-after-milliseconds 1000"), "OK");
    con.check(&format!("SENTINEL SET {SERVICE} failover-timeout 3000"), "OK");
    wait_until_promoted(&mut con, replica.port());

    let successor = replica.replica();
    writer.finish(&mut successor.connect());
}
