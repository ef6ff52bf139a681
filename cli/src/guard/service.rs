//! `keep`: starts the threads of every guard and stream, and serves their figures.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{panic, process, thread};

use anyhow::Result;

use super::fed;
use super::follower::Follower;
use super::keeper::Keeper;
use super::scan_slots::ScanSlots;
use super::status::KeptGuard;
use super::stream::Stream;
use crate::Context;
use crate::client::{Endpoint, Server};
use crate::report::listener::Listener;
use crate::report::metrics;
use crate::spec::ServiceSpec;

/// Returns when it is cancelled.
pub fn keep(spec: ServiceSpec, endpoint: &Arc<Endpoint>, context: &Context) -> Result<()> {
    exit_on_panic();
    let context = &Context { log: context.log.for_service(), ..context.clone() };
    let listener = spec.metrics.map(|address| Listener::bind(address, context)).transpose()?;
    let guards = Vec::from_iter(spec.guards.into_iter().map(|spec| KeptGuard::new(spec, context)));
    // Each database has its own, so that a long transaction in one holds up no other's guards.
    let slots_for =
        |guard: &KeptGuard| (guard.spec.database_url.clone(), ScanSlots::new(spec.scans_at_a_time));
    let slots = BTreeMap::from_iter(guards.iter().map(slots_for));
    let connect = || Server::new(endpoint, Server::PROMPT);

    thread::scope(|scope| {
        let mut streams = BTreeMap::new();
        for guard in &guards {
            let slots = &slots[&guard.spec.database_url];
            scope.spawn(move || Keeper::new(guard, connect(), slots).run());
            let Some(follow) = &guard.spec.follow else {
                scope.spawn(move || fed::renew(guard, connect()));
                continue;
            };
            let stream = streams
                .entry((&guard.spec.database_url, &follow.publication))
                .or_insert_with(|| Stream::new(follow.clone()));
            let tap = stream.tap(&follow.column, guard.proof_interval());
            scope.spawn(move || Follower::new(guard, connect(), tap).run());
        }
        for stream in streams.into_values() {
            scope.spawn(|| stream.run(&context.cancel));
        }
        if let Some(listener) = listener {
            serve(listener, &guards, connect(), context);
        }
    });
    context.log.say("stopped");
    Ok(())
}

fn serve(listener: Listener, guards: &[KeptGuard], mut server: Server, context: &Context) {
    let sets = Vec::from_iter(guards.iter().map(|guard| guard.spec.guard.set.clone()));
    let page = || {
        let mut page = metrics::scrape(&mut server, &sets, &context.log);
        guards.iter().for_each(|guard| guard.add_metrics(&mut page));
        page
    };
    listener.serve(context, page, || guards.iter().filter_map(KeptGuard::trouble).collect());
}

/// A guard that had lost one of its threads could be vouched for without being audited. Once the
/// process has gone its leases lapse, and its supervisor starts another.
fn exit_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(1);
    }));
}
