//! `GUARD` beside the plain lookup, on the same guarding key.

use crate::costs::Costs;
use crate::op::plain;
use crate::report::Table;
use crate::scene::Scene;
use crate::side::{Side, Store};
use crate::throughput::lookup_rows;

pub fn run(scene: &Scene, table: &mut Table) {
    table.columns = ["`GUARD`", "`EXISTS` or `MEXISTS`"];
    let (side, total) = (&mut Side::start(Store::Ironbloom), scene.total_items);
    for first in (0..total).step_by(scene.size as usize) {
        scene.create_guarding(side, &scene.key_of(first));
    }
    scene.fill_in_bulk(side);
    scene.assert_guards(side);

    for lookup in [plain("EXISTS", 1), plain("MEXISTS", 100)] {
        let guard = plain("GUARD", lookup.batch);
        lookup_rows(guard, scene, table, |numbers| {
            // Each gets its own half, or the second would find the first one's lines in the cache.
            let middle = numbers.start.midpoint(numbers.end);
            let halves = Costs {
                ours: guard.run(side, scene, numbers.start..middle),
                peer: lookup.run(side, scene, middle..numbers.end),
                baseline: None,
                floor: Some(lookup.floor(side, scene, middle..numbers.end)),
            };
            halves.per(0.5)
        });
    }
}
