//! The manual's recipe for spreading one set over many Cluster keys.

mod recipe;

use std::collections::BTreeMap;
use std::ops::Range;

use recipe::{SHARDS, key_for, shard_capacity, shard_key};

use testkit::cluster::Cluster;
use testkit::{Family, Talk, item};

fn by_key(numbers: Range<u64>) -> BTreeMap<String, Vec<u64>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for number in numbers {
        groups.entry(key_for(&item(number))).or_default().push(number);
    }
    groups
}

#[test]
fn the_manual_shows_the_recipe_that_is_tested() {
    assert!(include_str!("../../../../docs/operations.md").contains(include_str!("recipe.rs")));
}

#[test]
fn a_sharded_set_uses_every_node_and_keeps_its_error_rate() {
    const ITEMS: u64 = 50_000;
    let cluster = Cluster::start();
    let mut con = cluster.connect();
    for family in Family::ALL {
        for shard in 0..SHARDS {
            con.check(&family.reserve(&shard_key(shard), shard_capacity(ITEMS)), "OK");
        }
        for (key, numbers) in by_key(0..ITEMS) {
            con.add_all(family, &key, numbers);
        }

        let mut count_present = |numbers| -> u64 {
            let groups = by_key(numbers).into_iter();
            groups.map(|(key, numbers)| con.count_present(family, &key, numbers)).sum()
        };
        assert_eq!(count_present(0..ITEMS), ITEMS);
        let false_positives = count_present(ITEMS..2 * ITEMS);
        assert!(false_positives <= ITEMS / 100, "{family}: {false_positives} false positives");
        for node in &cluster.nodes {
            let mut node = node.connect();
            assert!(node.ask::<u32>("DBSIZE") >= SHARDS / 4, "a node holds too few shards");
            node.check("FLUSHALL", "OK");
        }
    }
}
