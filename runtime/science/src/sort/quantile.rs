//! Quantiles of the rows of a matrix, by selection.

use saccade_runtime::library::abi::{elements, elements_mut};
use saccade_runtime::pool::for_each_block;

use super::keys::Keyed;
use super::lanes::{self, vectorised};
use crate::scratch::{filled, with_room};
use crate::shared_slice::SharedSlice;

/// Puts the right key in each of the sorted `places`, where the keys start at the place `first`.
fn select(keys: &mut [u64], first: usize, places: &[usize]) {
    let (before, after) = places.split_at(places.len() / 2);
    if let [middle, after @ ..] = after {
        let (lower, _, upper) = keys.select_nth_unstable(middle - first);
        select(lower, first, before);
        select(upper, middle + 1, after);
    }
}

/// NumPy's interpolation, but without overflow, and exact beside an infinity.
fn between(low: f64, high: f64, weight: f64) -> f64 {
    match high - low {
        _ if weight == 0.0 || low == high => low,
        _ if weight == 0.5 => low.midpoint(high),
        gap if !gap.is_finite() => low * (1.0 - weight) + high * weight,
        gap if weight < 0.5 => low + gap * weight,
        gap => high - gap * (1.0 - weight),
    }
}

fn quantiles(row: &[f64], fractions: &[f64], skips_nan: bool, results: &mut [f64]) {
    let count = vectorised(|| row.iter().filter(|number| !number.is_nan()).count());
    if count == 0 || count < row.len() && !skips_nan {
        return results.fill(f64::NAN);
    }
    let locate = |fraction: f64| {
        let position = fraction * (count - 1) as f64;
        let below = position as usize;
        let weight = position - below as f64;
        ([below, below + usize::from(weight > 0.0)], weight)
    };
    let mut places: Vec<usize> = fractions
        .iter()
        .flat_map(|&fraction| locate(fraction).0)
        .collect();
    places.sort_unstable();
    places.dedup();
    with_room(row.len(), |room| {
        let keys = vectorised(|| filled(room, |at| row[at].to_key()));
        if !lanes::order(keys, Some(&places)) {
            select(keys, 0, &places);
        }
        for (result, &fraction) in results.iter_mut().zip(fractions) {
            let ([low, high], weight) = locate(fraction);
            *result = between(f64::from_key(keys[low]), f64::from_key(keys[high]), weight);
        }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_quantiles(
    results: *mut f64,
    numbers: *const f64,
    fractions: *const f64,
    sizes: &[i32; 3],
    skips_nan: bool,
) {
    let [rows, length, count] = sizes.map(|extent| extent as usize);
    // SAFETY: the arrays have those sizes.
    let (results, numbers, fractions) = unsafe {
        (
            elements_mut(results, rows * count),
            elements(numbers, rows * length),
            elements(fractions, count),
        )
    };
    let results = SharedSlice::new(results);
    for_each_block(rows, rows * (10 * length + 200), &|row| {
        // SAFETY: each row has results of its own.
        let results = unsafe { results.part(row * count..(row + 1) * count) };
        quantiles(
            &numbers[row * length..(row + 1) * length],
            fractions,
            skips_nan,
            results,
        );
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_selections_place_the_wanted_keys() {
        let keys: Vec<u64> = (0..5000u64).map(|at| at * at % 1013).collect();
        let (mut sorted, mut plain, mut in_lanes) = (keys.clone(), keys.clone(), keys);
        let places = [0, 1, 700, 2499, 2500, 4999];
        sorted.sort_unstable();
        select(&mut plain, 0, &places);
        let has_lanes = lanes::order(&mut in_lanes, Some(&places));
        for at in places {
            assert_eq!(plain[at], sorted[at]);
            assert!(!has_lanes || in_lanes[at] == sorted[at]);
        }
    }

    #[test]
    fn interpolation_does_not_overflow() {
        assert_eq!(between(f64::MAX / 2.0, f64::MAX, 0.5), 0.75 * f64::MAX);
        assert_eq!(between(-1e308, 1e308, 0.25), -0.5e308);
    }
}
