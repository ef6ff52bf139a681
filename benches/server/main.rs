//! Server CPU and memory per item: ours beside the module that `REDISBLOOM_SO` names, or beside
//! native sets without one. `IRONBLOOM_BASELINE_SO` names another build of ours to time as well.
//! `docs/benchmarks.md` explains the method, and [`options::USAGE`] the arguments.

#[path = "../../tests/server/support/imported.rs"]
mod imported;

mod break_even;
mod chart;
mod contest;
mod costs;
mod guard;
mod keys;
mod load;
mod memory;
mod op;
mod options;
mod pauses;
mod per_user;
mod repeats;
mod report;
mod scene;
mod side;
mod throughput;
mod whole_keys;

use ironbloom::filter::Family;

use self::contest::Contest;
use self::options::Options;
use self::report::Report;
use self::scene::Scene;

const FAMILIES: [Family; 2] = [Family::Bloom, Family::Cuckoo];

fn main() {
    let options = Options::parse();
    if options.memory {
        memory::run(&options);
        break_even::run();
    } else {
        time_sections(&options);
    }
}

fn time_sections(options: &Options) {
    let report = Report::new(options);
    for scene in Scene::list(options) {
        report.section(&scene.to_string(), "ns an item", |table| {
            throughput::run(&mut Contest::start(), &scene, table);
        });
    }
    let scene = Scene::range(10_000_000, options);
    report.section(&scene.to_string(), "ns an item", |table| {
        throughput::run(&mut Contest::start(), &scene, table);
    });
    report.section(&format!("{scene} beside GETBIT"), "ns an item", |table| {
        throughput::run(&mut Contest::with_bitmap(), &scene, table);
    });
    report.section(&format!("{scene}, whole keys"), "µs a command", |table| {
        whole_keys::run(&scene, table);
    });
    for family in FAMILIES {
        let prefix = family.pick("BF", "CF");
        let scene = Scene::reserved(family, 10_000_000, options);
        report.section(
            &format!("{prefix} guard of {}", scene.size_name()),
            "ns an item",
            |table| {
                guard::run(&scene, table);
            },
        );
        // In cache, where a fixed cost for each command would show most.
        let scene = Scene::reserved(family, 100_000, options).with_at_most(1_000_000);
        report.section(&format!("{prefix} beside mode"), "ns an item", |table| {
            throughput::run(&mut Contest::of_modes(), &scene, table);
        });
        report.section(&format!("{prefix} small keys"), "ns a key", |table| {
            keys::run(&mut Contest::start(), family, table);
        });
        report.section(&format!("{prefix} per-user keys"), "ns a command or key", |table| {
            per_user::run(&mut Contest::start(), family, options, table);
        });
    }
    let items = options.max_items.min(4_000_000);
    report.section("CF repeats", "ns an add", |table| {
        repeats::run(&mut Contest::start(), items, table);
    });
    if options.full || !options.sections.is_empty() {
        let items = options.max_items.min(if options.full { 5_000_000 } else { 1_000_000 });
        let title = format!("Longest pauses with {} items", scene::short(items));
        report.section(&title, "longest command, µs", |table| {
            pauses::run(&mut Contest::start(), items, table);
        });
    }
}
