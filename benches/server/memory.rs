//! Bits an item against items, by the server's `used_memory`, at the default error rate of 1%.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use ironbloom::filter::Family::{self, Bloom, Cuckoo};
use plotters::style::{BLACK, RGBColor};

use crate::chart::{self, BLUE, GREY, Line, ORANGE, RED};
use crate::load::Load;
use crate::op::{bulk, plain};
use crate::options::Options;
use crate::scene::{GROWING_CUCKOO, Scene, short};
use crate::side::{Side, Store};
use testkit::{Talk, peer_path};

const FEWEST_ITEMS: u64 = 10_000;
/// Small filters come as many keys with about this many items in all, to drown the server's noise.
const LEAST_TOTAL: u64 = 500_000;
/// The most items that are encoded ahead of sending.
const TURN: u64 = 200_000;
/// RedisBloom slows with each sub-filter, and gets this long unless the run is a full one.
const PATIENCE: Duration = Duration::from_secs(150);
/// How many absent items are looked up to measure a filter's error.
const STRANGERS: u64 = 200_000;

#[derive(Default)]
struct Curve {
    /// Items, and bits for each.
    points: Vec<(u64, f64)>,
    /// Measured at the end. RedisBloom's cuckoo filters promise no rate, and save memory by that.
    percent_false: Option<f64>,
}

/// Keys that grow from empty.
#[derive(Clone, Copy)]
struct Growth {
    store: Store,
    family: Family,
    /// The arguments of `RESERVE`, for a filter that cannot grow without them.
    reserve: Option<&'static str>,
    /// How often each item is added.
    copies: u32,
    most_items: u64,
}

pub fn run(options: &Options) {
    let most_items = options.max_items;
    let of = |store, family| Growth { store, family, reserve: None, copies: 1, most_items };
    let up_to = |limit: u64, growth| Growth { most_items: most_items.min(limit), ..growth };
    let thrice = |growth| up_to(10_000_000, Growth { copies: 3, ..growth });
    let (ours, theirs) =
        (|family| of(Store::Ironbloom, family), |family| of(Store::RedisBloom, family));
    let growing = Growth { reserve: Some(GROWING_CUCKOO), ..theirs(Cuckoo) };
    let growths = [
        ("`BF`", ours(Bloom)),
        ("RedisBloom's `BF`", theirs(Bloom)),
        ("`CF`", ours(Cuckoo)),
        ("RedisBloom's `CF`", theirs(Cuckoo)),
        ("RedisBloom's `CF` with `EXPANSION 2`", growing),
        ("`CF`, each item three times", thrice(ours(Cuckoo))),
        ("RedisBloom's `CF` with `EXPANSION 2`, each item three times", thrice(growing)),
        ("Set of 16-byte ids", up_to(3_000_000, of(Store::Sets, Bloom))),
    ];
    let curves = thread::scope(|scope| {
        let threads = growths.map(|(_, growth)| scope.spawn(move || growth.measure(options)));
        threads.map(|thread| thread.join().expect("the curve is measured"))
    });
    let reserved = [
        ("`BF` reserved", reserved_bloom(Store::Ironbloom, options)),
        ("RedisBloom's `BF` reserved", reserved_bloom(Store::RedisBloom, options)),
    ];
    // No filter with a rate of 1% can take less.
    let points = [FEWEST_ITEMS, most_items].map(|items| (items, 100_f64.log2())).into();
    let limit = Curve { points, percent_false: None };

    println!("\n### Memory\n\n| Bits an item | Items | Mean | Peak | False positives at the end |");
    println!("|---|--:|--:|--:|--:|");
    growths.iter().zip(&curves).for_each(|((name, _), curve)| curve.print(name));
    reserved.iter().for_each(|(name, curve)| curve.print(name));
    limit.print("Theoretical limit at 1%");

    let Some(path) = &options.chart else { return };
    let [bloom, their_bloom, cuckoo, their_cuckoo, their_growing, _, _, set] = &curves;
    let bloom = [bloom.line("ironbloom", BLUE), their_bloom.line("RedisBloom", ORANGE)];
    let cuckoo = [
        cuckoo.line("ironbloom", BLUE),
        their_growing.line("RedisBloom, EXPANSION 2", ORANGE),
        their_cuckoo.line("RedisBloom, until it refuses", RED),
    ];
    let panels = [
        ("Bloom filters without a capacity", Vec::from(bloom)),
        ("Cuckoo filters without a capacity", Vec::from(cuckoo)),
    ]
    .map(|(title, mut lines)| {
        lines.extend([
            set.line("Set of 16-byte ids", GREY),
            limit.line("Theoretical limit at 1%", BLACK),
        ]);
        lines.retain(|line| !line.points.is_empty());
        (title, lines)
    });
    chart::memory(path, &panels).expect("the chart can be written");
}

impl Curve {
    fn print(&self, name: &str) {
        let (Some(first), Some(last)) = (self.points.first(), self.points.last()) else { return };
        let bits = || self.points.iter().map(|point| point.1);
        let (mean, peak) =
            (bits().sum::<f64>() / self.points.len() as f64, bits().fold(0.0, f64::max));
        let (from, to) = (short(first.0), short(last.0));
        let error = self.percent_false.map_or(String::new(), |percent| format!("{percent:.2}%"));
        println!("| {name} | {from} to {to} | {mean:.1} | {peak:.1} | {error} |");
    }

    fn line(&self, name: &str, colour: RGBColor) -> Line<'_> {
        let error =
            self.percent_false.map_or(String::new(), |percent| format!(" ({percent:.1}% false)"));
        Line { name: format!("{name}{error}"), colour, points: &self.points }
    }
}

/// Sixteen sizes to each power of ten, which is steps of 15.5%, and `most` as the last.
fn sizes(fewest: u64, most: u64) -> impl Iterator<Item = u64> {
    let size = move |step| (fewest as f64 * 10_f64.powf(f64::from(step) / 16.0)).round() as u64;
    (0..).map(size).take_while(move |&size| size < most).chain([most])
}

/// A server for `store` and its memory without keys, unless that needs a RedisBloom that is missing.
fn start(store: Store) -> Option<(Side, f64)> {
    if store == Store::RedisBloom {
        peer_path()?;
    }
    let mut side = Side::start(store).without_histograms();
    let empty = side.used_memory();
    Some((side, empty))
}

/// Returns whether the key took every item.
fn add(side: &mut Side, scene: &Scene, key: &str, numbers: Range<u64>) -> bool {
    numbers.clone().step_by(TURN as usize).all(|first| {
        let end = numbers.end.min(first + TURN);
        let sent = side.send(bulk("BULKADD").load(side, scene, first..end, |_| key.into()));
        if side.store == Store::RedisBloom && scene.family == Cuckoo {
            return sent.is_ok() && side.ones as u64 == end - first;
        }
        sent.expect("only RedisBloom's cuckoo filter refuses items");
        true
    })
}

impl Growth {
    fn measure(self, options: &Options) -> Curve {
        let Some((mut side, empty)) = start(self.store) else { return Curve::default() };
        let scene = Scene::reserved(self.family, self.most_items, options);
        let mut keys: Vec<_> =
            (0..LEAST_TOTAL / FEWEST_ITEMS).map(|key| format!("k{key}")).collect();
        if let Some(arguments) = self.reserve {
            let prefix = side.prefix(self.family);
            side.run(Load::of_lines(
                keys.iter().map(|key| format!("{prefix}RESERVE {key} {arguments}")),
            ));
        }
        let (began, mut points, mut items) = (Instant::now(), Vec::new(), 0);
        for size in sizes(FEWEST_ITEMS, self.most_items) {
            for surplus in keys.split_off(LEAST_TOTAL.div_ceil(size) as usize) {
                side.control.check(&format!("DEL {surplus}"), "1");
            }
            let mut adds = keys.iter().flat_map(|key| (0..self.copies).map(move |_| key));
            if !adds.all(|key| add(&mut side, &scene, key, items..size)) {
                break;
            }
            items = size;
            let bits = (side.used_memory() - empty) * 8.0;
            points.push((size, bits / (size * keys.len() as u64) as f64));
            if self.store == Store::RedisBloom && !options.full && began.elapsed() > PATIENCE {
                break;
            }
        }
        let percent_false = (self.store != Store::Sets).then(|| {
            let strangers = self.most_items..self.most_items + STRANGERS;
            side.run(plain("MEXISTS", 100).load(&side, &scene, strangers, |_| keys[0].clone()));
            100.0 * side.ones as f64 / STRANGERS as f64
        });
        Curve { points, percent_false }
    }
}

/// Bits for each item of capacity, from a million up.
fn reserved_bloom(store: Store, options: &Options) -> Curve {
    let Some((mut side, empty)) = start(store) else { return Curve::default() };
    let scene = Scene::reserved(Bloom, options.max_items, options);
    let measure = |capacity: u64| {
        side.control.check("FLUSHALL SYNC", "OK");
        side.control.check(&format!("BF.RESERVE k 0.01 {capacity}"), "OK");
        // Enough to leave any compact encoding. The size then stays until the filter is full.
        add(&mut side, &scene, "k", 0..capacity / 100);
        (capacity, (side.used_memory() - empty) * 8.0 / capacity as f64)
    };
    Curve {
        points: sizes(1_000_000, options.max_items).map(measure).collect(),
        percent_false: None,
    }
}
