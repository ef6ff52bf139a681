use super::*;
use crate::client::{RangeStats, RebuildStats};

const EVERY: Duration = Duration::from_secs(600);
const AS_OF: u64 = 5000;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn policy() -> Policy {
    Policy::new("ours".into(), EVERY)
}

/// A healthy guard, changed by `change`.
fn filter(change: impl FnOnce(&mut Stats, &mut GuardStats)) -> [Option<Stats>; 1] {
    let mut guard = GuardStats {
        label: Some("ours".into()),
        max_lag: Some(seconds(1)),
        as_of: AS_OF,
        ..Default::default()
    };
    let mut stats = Stats {
        items: 900,
        capacity: 1000,
        layers: 1,
        state: GuardState::On,
        ..Default::default()
    };
    change(&mut stats, &mut guard);
    let is_off = matches!(stats.state, GuardState::Off(_));
    [Some(Stats { guard: (!is_off).then_some(guard), ..stats })]
}

fn look(policy: &mut Policy, filters: &[Option<Stats>], stream: Stream, now: u64) -> Verdict {
    policy.observe(filters);
    policy.judge(&Look { filters, stream: &stream, now: seconds(now) })
}

fn first_look(change: impl FnOnce(&mut Stats, &mut GuardStats)) -> Verdict {
    look(&mut policy(), &filter(change), Stream::NotNeeded, 0)
}

/// The ages at which generations are replaced, if each was built with this many missed rows.
fn pauses(mut policy: Policy, missed: &[u64]) -> Vec<u64> {
    let pause = |&missed: &u64| {
        (0..).find(|&age| {
            let filters = filter(|_, guard| (guard.age, guard.missed) = (seconds(age), missed));
            look(&mut policy, &filters, Stream::NotNeeded, 9999) == Verdict::Rebuild(Cause::Due)
        })
    };
    missed.iter().filter_map(pause).collect()
}

#[test]
fn a_guard_is_rebuilt_when_it_is_lost_or_nearly_full() {
    assert_eq!(first_look(|_, _| ()), Verdict::Healthy);
    assert_eq!(
        look(&mut policy(), &[None], Stream::NotNeeded, 0),
        Verdict::Rebuild(Cause::Missing)
    );
    let off = first_look(|stats, _| stats.state = GuardState::Off("restart".into()));
    assert_eq!(off, Verdict::Rebuild(Cause::Off("restart".into())));
    assert_eq!(first_look(|stats, _| stats.items = 951), Verdict::Rebuild(Cause::NearlyFull));
    assert_eq!(
        first_look(|stats, _| stats.state = GuardState::Suspended),
        Verdict::Wait(Obstacle::Suspended)
    );
}

#[test]
fn another_worker_is_waited_for_only_while_it_lives() {
    let rebuild = |idle| {
        first_look(|stats, _| {
            stats.rebuild = Some(RebuildStats { items: 0, age: 99, idle, lease: 60 })
        })
    };
    assert_eq!(rebuild(60), Verdict::Wait(Obstacle::AnotherRebuild));
    assert_eq!(rebuild(61), Verdict::Rebuild(Cause::Abandoned));

    let foreign = |max_lag, lag| {
        first_look(|_, guard| {
            (guard.label, guard.max_lag, guard.lag) = (None, max_lag, seconds(lag))
        })
    };
    assert_eq!(foreign(Some(seconds(3600)), 1), Verdict::Wait(Obstacle::AnotherKeeper));
    assert_eq!(foreign(Some(seconds(3600)), 4), Verdict::Rebuild(Cause::OtherSettings));
    assert_eq!(foreign(None, 0), Verdict::Rebuild(Cause::OtherSettings));
}

#[test]
fn a_gap_needs_a_rebuild_unless_another_keeper_closes_it() {
    let lagging =
        filter(|stats, guard| (stats.state, guard.lag) = (GuardState::Lagging, seconds(2)));
    let since =
        |filters: &[_], since| look(&mut policy(), filters, Stream::UpSince(vec![since]), 0);
    assert_eq!(since(&lagging, AS_OF + 1), Verdict::Rebuild(Cause::Gap));
    assert_eq!(since(&lagging, AS_OF), Verdict::Wait(Obstacle::Lagging));
    assert_eq!(since(&filter(|_, _| ()), AS_OF + 1), Verdict::Healthy);
    assert_eq!(look(&mut policy(), &[None], Stream::Down, 0), Verdict::Wait(Obstacle::StreamDown));
}

#[test]
fn audits_come_early_after_a_start_or_a_find_and_then_ever_later() {
    assert_eq!(
        pauses(policy(), &[0, 0, 0, 0, 0, 0, 7, 7, 0]),
        [60, 120, 240, 480, 600, 600, 60, 60, 120]
    );
    assert_eq!(pauses(Policy::new("ours".into(), seconds(5)), &[0, 0]), [5, 5]);
    let mut slow = policy();
    slow.note_rebuild(seconds(20));
    assert_eq!(pauses(slow, &[0, 0, 0]), [200, 400, 600]);

    let old = filter(|_, guard| guard.age = seconds(300));
    assert_eq!(look(&mut policy(), &old, Stream::NotNeeded, 59), Verdict::Healthy);
    assert_eq!(look(&mut policy(), &old, Stream::NotNeeded, 60), Verdict::Rebuild(Cause::Due));
}

#[test]
fn a_lease_lapses_once_rebuilds_have_failed_for_twice_the_interval() {
    let mut policy = policy();
    policy.note_failure(seconds(100));
    policy.note_failure(seconds(900));
    assert!(policy.may_renew(seconds(1299)) && !policy.may_renew(seconds(1300)));
    policy.note_rebuild(seconds(1));
    assert!(policy.may_renew(seconds(1300)));

    policy.observe(&filter(|_, guard| guard.age = 3 * EVERY));
    policy.note_failure(seconds(1300));
    assert!(!policy.may_renew(seconds(1300)));
    policy.observe(&filter(|_, _| ()));
    assert!(policy.may_renew(seconds(9999)), "another keeper has rebuilt it");

    policy.observe(&[None]);
    policy.note_failure(seconds(9999));
    policy.observe(&filter(|_, _| ()));
    assert!(!policy.is_failing(), "another keeper has built it anew");
}

#[test]
fn a_range_is_rebuilt_when_its_ids_rise_towards_its_end() {
    let mut policy = policy();
    let mut with_top = |top| {
        let range = Some(RangeStats { low: 1, high: 1000, items: 900, top: Some(top) });
        look(
            &mut policy,
            &filter(|stats, _| (stats.range, stats.capacity) = (range, 2000)),
            Stream::NotNeeded,
            0,
        )
    };
    assert_eq!(with_top(960), Verdict::Healthy);
    assert_eq!(with_top(960), Verdict::Healthy);
    assert_eq!(with_top(961), Verdict::Rebuild(Cause::NearlyFull));
}
