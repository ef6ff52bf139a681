//! What the same work cost each side, and how many short timings become five runs.
//!
//! A shared machine changes speed from one second to the next. So the sides take short turns, and
//! the turns are dealt out to the runs as cards are, which gives all the same share of that.

/// Each timed row is the median of this many runs.
pub const RUNS: usize = 5;
/// How many rounds [`in_rounds`] takes.
pub const ROUNDS: u64 = 5 * RUNS as u64;

#[derive(Clone, Copy)]
pub struct Costs {
    pub ours: f64,
    pub peer: f64,
    /// Another build of ours.
    pub baseline: Option<f64>,
    /// A lookup of the same items in a missing key: what the server spends whatever a module does.
    pub floor: Option<f64>,
}

impl Costs {
    pub fn per(self, units: f64) -> Self {
        Self::combine(&[self], |cost| cost[0] / units)
    }

    pub fn median(all: &[Self]) -> Self {
        Self::combine(all, median)
    }

    fn sum(all: &[Self]) -> Self {
        Self::combine(all, |costs| costs.iter().sum())
    }

    fn combine(all: &[Self], reduce: impl Fn(Vec<f64>) -> f64) -> Self {
        let optional = |field: fn(&Self) -> Option<f64>| {
            all.iter().map(field).collect::<Option<_>>().map(&reduce)
        };
        Self {
            ours: reduce(all.iter().map(|costs| costs.ours).collect()),
            peer: reduce(all.iter().map(|costs| costs.peer).collect()),
            baseline: optional(|costs| costs.baseline),
            floor: optional(|costs| costs.floor),
        }
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A figure that does not vary, and so has no range.
pub fn once(costs: Costs) -> Vec<Costs> {
    vec![costs]
}

/// The runs of work that is too long to do in rounds.
pub fn once_a_run(work: impl FnMut() -> Costs) -> Vec<Costs> {
    std::iter::repeat_with(work).take(RUNS).collect()
}

/// The runs of work that costs the same each time. A run is the mean of all but its slowest round.
pub fn in_rounds(round: impl FnMut(u64) -> Costs) -> Vec<Costs> {
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let total = |costs: &Costs| costs.ours + costs.peer + costs.baseline.unwrap_or(0.0);
    let run = |mut rounds: Vec<Costs>| {
        rounds.sort_by(|a, b| total(a).total_cmp(&total(b)));
        rounds.pop();
        Costs::sum(&rounds).per(rounds.len() as f64)
    };
    deal(&rounds).map(run).collect()
}

/// Timings of a filter as it fills. None is left out, since a slow turn may be the one that grew it.
#[derive(Default)]
pub struct Turns(Vec<(Costs, u64)>);

impl Turns {
    pub fn push(&mut self, costs: Costs, items: u64) {
        self.0.push((costs, items));
    }

    /// Each run's cost for an item.
    pub fn runs(&self) -> Vec<Costs> {
        let run = |turns: Vec<(Costs, u64)>| {
            let (costs, items): (Vec<_>, Vec<_>) = turns.into_iter().unzip();
            Costs::sum(&costs).per(items.iter().sum::<u64>() as f64)
        };
        deal(&self.0).map(run).collect()
    }
}

fn deal<T: Copy>(turns: &[T]) -> impl Iterator<Item = Vec<T>> {
    (0..RUNS.min(turns.len())).map(|run| turns[run..].iter().step_by(RUNS).copied().collect())
}
