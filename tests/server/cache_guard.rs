//! The figures that the `cache_guard` example prints, for a smaller shop.

#[path = "../../examples/cache_guard/scenario.rs"]
mod scenario;
#[path = "../../examples/cache_guard/shop.rs"]
mod shop;

use self::shop::{Settings, Shop};
use testkit::{Server, Talk};

#[test]
fn the_guard_spares_the_database_and_rejects_no_real_row() {
    let server = Server::start();
    let [plain, guarded] =
        [false, true].map(|uses_guard| scenario::run(&server.url(), 1000, uses_guard).unwrap());

    assert_eq!((plain.rejected_rows, guarded.rejected_rows), (0, 0));
    assert!(guarded.queries() * 4 < plain.queries());
    for (plain, guarded) in plain.phases.iter().zip(&guarded.phases) {
        if plain.name.contains("flood") {
            assert_eq!(plain.queries, plain.lookups, "{}", plain.name);
            assert!(guarded.queries * 100 <= guarded.lookups, "{}", plain.name);
        }
    }

    let [.., repeated_false_positive, stampede] = &guarded.phases[..] else { unreachable!() };
    assert_eq!((repeated_false_positive.queries, stampede.queries), (1, 1));
    assert!(guarded.ttls.end() - guarded.ttls.start() >= 30, "{:?}", guarded.ttls);
}

#[test]
fn a_failed_rebuild_is_aborted_and_lookups_outlive_the_server() {
    let (mut server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let (redis_url, database) = (&server.url(), &folder.path().join("shop.db"));
    let settings = Settings { redis_url, database, prefix: "shop", uses_guard: true };
    let mut shop = Shop::open(settings).unwrap();
    shop.stock(1..=10).unwrap();

    assert!(shop.rebuild(|_, _| Err("the scan failed".into())).is_err());
    server.connect().check_error("BF.REBUILD shop:ids ABORT", "no rebuild is in progress");

    server.stop();
    assert_eq!(shop.look_up(7).unwrap().as_deref(), Some("Product 7"));
    assert_eq!(shop.look_up(404).unwrap(), None);
}
