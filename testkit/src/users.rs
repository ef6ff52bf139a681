//! A population of small sets, as an application that keeps one for each user has.

/// Each user's items: from 5 to 2,000, with a median of 9 and a long tail (Pareto's, of shape 1.1).
pub fn items_per_user(users: u64) -> impl Iterator<Item = usize> {
    let quantile = move |user: u64| (user * 7919 % users + 1) as f64 / users as f64;
    (0..users).map(move |user| (5.0 / quantile(user).powf(1.0 / 1.1)).min(2000.0) as usize)
}
