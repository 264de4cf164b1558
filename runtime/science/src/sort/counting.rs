//! Sorts keys that lie close together, such as labels, by counting them.

use super::keys::Key;
use super::lanes::vectorised;

/// The counts should stay in the second cache.
const MOST_COUNTS: usize = 1 << 16;
/// With fewer keys for each count, the branches of the filling are too hard to predict.
const KEYS_PER_COUNT: usize = 8;
/// So many keys mostly show that the range is too wide.
const SAMPLE: usize = 64;

fn range<I: Key>(keys: &[I]) -> (u64, u64) {
    let widen = |(low, high): (I, I), &key: &I| (low.min(key), high.max(key));
    let (low, high) = vectorised(|| keys.iter().fold((keys[0], keys[0]), widen));
    (low.into(), high.into() - low.into())
}

/// Sorts the keys and maps them by `finish`, or leaves them as they are and gives false.
pub fn sort<I: Key>(keys: &mut [I], finish: impl Fn(I) -> I) -> bool {
    let most = (keys.len() / KEYS_PER_COUNT).min(MOST_COUNTS) as u64;
    if keys.len() < SAMPLE || range(&keys[..SAMPLE]).1 >= most {
        return false;
    }
    let (lowest, width) = range(keys);
    if width >= most {
        return false;
    }
    let mut counts = vec![0; width as usize + 1];
    for &key in &*keys {
        counts[(key.into() - lowest) as usize] += 1;
    }
    let mut rest = keys;
    for (offset, count) in counts.into_iter().enumerate() {
        let key = I::try_from(lowest + offset as u64)
            .ok()
            .expect("it lies between two keys");
        let (run, later) = rest.split_at_mut(count);
        run.fill(finish(key));
        rest = later;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn close_keys_are_counted_and_one_far_key_prevents_that() {
        let mut keys: Vec<u64> = (0..1000).map(|at| u64::MAX - at * at % 17).collect();
        let mut expected = keys.clone();
        expected.sort_unstable();
        let mut with_outlier = [&keys[..], &[0]].concat();
        assert!(sort(&mut keys, |key| key));
        assert_eq!(keys, expected);
        assert!(!sort(&mut with_outlier, |key| key));
    }
}
