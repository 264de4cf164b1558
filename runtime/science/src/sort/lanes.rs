//! Quicksort in the lanes of AVX-512, with bitonic networks for the short ranges (after Bramas, 2017).

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

const LANES: usize = 8;
const LONGEST_NETWORK: usize = 16 * LANES;

/// Orders the keys as far as is needed to put each of the sorted `places` right; without any, all of them.
/// False if the processor lacks the instructions.
pub fn order(keys: &mut [u64], places: Option<&[usize]>) -> bool {
    if !is_x86_feature_detected!("avx512f") || !is_x86_feature_detected!("popcnt") {
        return false;
    }
    let mut scratch = Vec::with_capacity(if keys.len() > LONGEST_NETWORK { keys.len() + LANES } else { 0 });
    let depth = 2 * keys.len().max(1).ilog2();
    // SAFETY: the processor has the instructions.
    unsafe { quicksort(keys, 0, places, scratch.spare_capacity_mut(), depth) };
    true
}

/// The keys start at the place `first`. Past `depth`, the pivots have been bad, and the standard sort takes over.
#[target_feature(enable = "avx512f,popcnt")]
fn quicksort(keys: &mut [u64], first: usize, places: Option<&[usize]>, scratch: &mut [MaybeUninit<u64>], depth: u32) {
    let count = keys.len();
    let is_wanted = |places: &[usize]| {
        places[places.partition_point(|&at| at < first)..].first().is_some_and(|&at| at < first + count)
    };
    if !places.is_none_or(is_wanted) {
        return;
    }
    match count.div_ceil(LANES) {
        0 => return,
        1 => return network::<1>(keys),
        2 => return network::<2>(keys),
        3..=4 => return network::<4>(keys),
        5..=8 => return network::<8>(keys),
        9..=16 => return network::<16>(keys),
        _ if depth == 0 => return keys.sort_unstable(),
        _ => {}
    }
    let mut sample: [u64; LANES] = std::array::from_fn(|at| keys[(2 * at + 1) * count / (2 * LANES)]);
    network::<1>(&mut sample);
    let pivot = sample[LANES / 2];
    let mut below = partition(keys, pivot, scratch);
    if below > 0 {
        quicksort(&mut keys[..below], first, places, scratch, depth - 1);
    } else {
        // The pivot is the least key, so its copies are in place once they stand first.
        below = pivot.checked_add(1).map_or(count, |next| partition(keys, next, scratch));
    }
    quicksort(&mut keys[below..], first + below, places, scratch, depth - 1);
}

/// The first `count` lanes.
fn mask(count: usize) -> u8 {
    ((1u32 << count.min(LANES)) - 1) as u8
}

/// Moves the keys below `pivot` to the front, and counts them.
#[target_feature(enable = "avx512f,popcnt")]
fn partition(keys: &mut [u64], pivot: u64, scratch: &mut [MaybeUninit<u64>]) -> usize {
    let count = keys.len();
    assert!(scratch.len() >= count + LANES);
    let (keys, scratch) = (keys.as_mut_ptr(), scratch.as_mut_ptr().cast::<u64>());
    let pivot = _mm512_set1_epi64(pivot as i64);
    let mut below = 0;
    let mut step = |at: usize, active: u8| {
        // SAFETY: the active lanes lie inside the keys. `below` is at most `at`, so the store to the keys covers only
        // lanes that have been read. The scratch has a vector to spare.
        unsafe {
            let vector = _mm512_maskz_loadu_epi64(active, keys.add(at).cast());
            let lower = _mm512_cmplt_epu64_mask(vector, pivot) & active;
            _mm512_storeu_epi64(scratch.add(at - below).cast(), _mm512_maskz_compress_epi64(!lower, vector));
            _mm512_mask_storeu_epi64(keys.add(below).cast(), active, _mm512_maskz_compress_epi64(lower, vector));
            below += lower.count_ones() as usize;
        }
    };
    for vector in 0..count / LANES {
        step(vector * LANES, u8::MAX);
    }
    step(count - count % LANES, mask(count % LANES));
    // SAFETY: the scratch holds the other keys.
    unsafe { keys.add(below).copy_from_nonoverlapping(scratch, count - below) };
    below
}

/// Each lane's number with these bits flipped.
#[inline]
#[target_feature(enable = "avx512f")]
fn flipped(vector: __m512i, bits: i64) -> __m512i {
    let lanes = _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7);
    _mm512_permutexvar_epi64(_mm512_xor_si512(lanes, _mm512_set1_epi64(bits)), vector)
}

/// The exclusive or of two keys and the smaller is the larger, and costs less than a maximum.
const XOR_OF_THREE: i32 = 0x96;

/// Orders the pairs of lanes whose numbers differ in `bits`.
#[inline]
#[target_feature(enable = "avx512f")]
fn order_lanes(vector: __m512i, bits: i64) -> __m512i {
    let upper = match bits {
        1 => 0b1010_1010,
        2 | 3 => 0b1100_1100,
        _ => 0b1111_0000,
    };
    let other = flipped(vector, bits);
    _mm512_mask_ternarylogic_epi64::<XOR_OF_THREE>(_mm512_min_epu64(vector, other), upper, vector, other)
}

#[inline]
#[target_feature(enable = "avx512f")]
fn order_vectors(a: __m512i, b: __m512i) -> (__m512i, __m512i) {
    let least = _mm512_min_epu64(a, b);
    (least, _mm512_ternarylogic_epi64::<XOR_OF_THREE>(least, a, b))
}

/// Merges sorted runs of `RUN / 2` vectors in pairs.
#[inline]
#[target_feature(enable = "avx512f")]
fn merge<const RUN: usize>(vectors: &mut [__m512i]) {
    for run in vectors.as_chunks_mut::<RUN>().0 {
        for low in 0..RUN / 2 {
            let (least, greatest) = order_vectors(run[low], flipped(run[RUN - 1 - low], 7));
            (run[low], run[RUN - 1 - low]) = (least, flipped(greatest, 7));
        }
        for gap in [4, 2, 1] {
            for low in 0..RUN {
                if 4 * gap <= RUN && low & gap == 0 {
                    (run[low], run[low + gap]) = order_vectors(run[low], run[low + gap]);
                }
            }
        }
        for vector in run {
            *vector = order_lanes(order_lanes(order_lanes(*vector, 4), 2), 1);
        }
    }
}

/// Sorts keys that fit in so many vectors.
#[target_feature(enable = "avx512f")]
fn network<const VECTORS: usize>(keys: &mut [u64]) {
    let (start, count) = (keys.as_mut_ptr(), keys.len());
    let place = |vector: usize| (mask(count.saturating_sub(vector * LANES)), start.wrapping_add(vector * LANES).cast());
    let mut vectors = [_mm512_set1_epi64(-1); VECTORS];
    for (number, vector) in vectors.iter_mut().enumerate() {
        let (active, address) = place(number);
        // SAFETY: the active lanes lie inside the keys.
        *vector = unsafe { _mm512_mask_loadu_epi64(*vector, active, address) };
        for bits in [1, 3, 1, 7, 2, 1] {
            *vector = order_lanes(*vector, bits);
        }
    }
    merge::<2>(&mut vectors);
    merge::<4>(&mut vectors);
    merge::<8>(&mut vectors);
    merge::<16>(&mut vectors);
    for (number, vector) in vectors.into_iter().enumerate() {
        let (active, address) = place(number);
        // SAFETY: as above.
        unsafe { _mm512_mask_storeu_epi64(address, active, vector) };
    }
}
