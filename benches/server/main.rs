//! Server CPU per item under a pipelined load: ours beside the module that `REDISBLOOM_SO` names,
//! or beside native sets without one. `docs/benchmarks.md` explains the method.
//!
//! Arguments: `--full` for every scene, `--chart FILE` for an SVG of the headline rows, and any
//! other word to run only the scenes whose names contain it.

#[path = "../../tests/server/harness/mod.rs"]
mod harness;

#[path = "../../tests/server/support/imported.rs"]
mod imported;
mod keys;
mod load;
mod pauses;
mod repeats;
mod report;
mod scene;
mod throughput;

use self::load::Contest;
use self::report::Report;
use self::scene::Scene;

fn main() {
    let (mut full, mut chart, mut only) = (false, None, Vec::new());
    let mut args = std::env::args().skip(1);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--bench" => {}
            "--full" => full = true,
            "--chart" => chart = args.next(),
            _ => only.push(arg),
        }
    }
    let is_wanted = |name: &str| only.is_empty() || only.iter().any(|word| name.contains(word));

    let mut report = Report::new(harness::peer_path().map_or("Redis sets", |_| "RedisBloom"));
    for scene in Scene::list(full).into_iter().filter(|scene| is_wanted(&scene.to_string())) {
        throughput::run(&mut Contest::start(), &scene, &mut report);
    }
    if is_wanted("small keys") {
        keys::run(&mut Contest::start(), &mut report);
    }
    if is_wanted("repeats") {
        repeats::run(&mut Contest::start(), &mut report);
    }
    if is_wanted("pauses") {
        pauses::run(&mut Contest::start(), full, &mut report);
    }
    if let Some(path) = chart {
        report.draw(&path).expect("the chart can be written");
    }
}
