//! The figures that the `cache_guard` example prints, for a smaller shop.

#[path = "../../examples/cache_guard/scenario.rs"]
mod scenario;
#[path = "../../examples/cache_guard/shop.rs"]
mod shop;

use crate::harness::Server;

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
