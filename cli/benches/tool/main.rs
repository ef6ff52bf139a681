//! Times the tool against real servers: `make bench-tool ARGS='SECTION... [ITEMS]'`.
//!
//! `redis-cli`, `psql`, `pgbench` and GNU `split` must be on `PATH`. `docs/benchmarks.md` has the method.

mod follow;
mod jobs;
mod keeper;

use testkit::databases::Engine;

const DEFAULT_ITEMS: u64 = 10_000_000;
/// A name, and what to run on a number of items.
type Section = (&'static str, fn(u64));
const SECTIONS: [Section; 8] = [
    ("files", jobs::files),
    ("query", jobs::query),
    ("list", |items| jobs::list(items / 10)),
    ("postgresql", |_| follow::changes(Engine::Postgres)),
    ("mariadb", |_| follow::changes(Engine::MariaDb)),
    ("mysql", |_| follow::changes(Engine::MySql)),
    ("table", follow::large_table),
    ("guards", |_| follow::hundred_guards()),
];

fn main() {
    let arguments =
        Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    let items =
        arguments.iter().find_map(|argument| argument.parse().ok()).unwrap_or(DEFAULT_ITEMS);
    let names =
        Vec::from_iter(arguments.iter().filter(|argument| argument.parse::<u64>().is_err()));
    for name in &names {
        assert!(
            SECTIONS.iter().any(|(known, _)| known == name),
            "choose from {:?}",
            SECTIONS.map(|(name, _)| name)
        );
    }
    for (name, run) in SECTIONS {
        if names.is_empty() || names.iter().any(|chosen| *chosen == name) {
            println!("\n## {name}\n");
            run(items);
        }
    }
}
