//! Quicksort in the lanes of AVX-512, with bitonic networks for the short ranges (after Bramas, 2017).
//!
//! A key takes one or two 32-bit words. All but comparisons work on words, so both sizes share the code.

use std::arch::x86_64::*;
use std::ops::Range;

use super::keys::Key;

const WORDS: usize = 16;
/// The most vectors that a network sorts.
const LONGEST_NETWORK: usize = 16;
/// The vectors that a partition reads at a time. Three times as many are fewer than the longest network.
const BATCH: usize = 4;
/// The exclusive or of two keys and the smaller is the larger, and costs less than a maximum.
const XOR_OF_THREE: i32 = 0x96;

pub fn is_supported() -> bool {
    is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("popcnt")
}

/// Lets the compiler use the same instructions for the loops in `work`, where the processor has them.
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[target_feature(enable = "avx512f")]
    fn wide<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    // SAFETY: the processor has the instructions.
    if is_supported() {
        unsafe { wide(work) }
    } else {
        work()
    }
}

/// Orders the keys as far as is needed to put each of the sorted `places` right; without any, all of them.
/// False if the processor lacks the instructions.
pub fn order<K: Key>(keys: &mut [K], places: Option<&[usize]>) -> bool {
    if !is_supported() {
        return false;
    }
    let depth = 2 * keys.len().max(1).ilog2();
    // SAFETY: the processor has the instructions.
    unsafe { quicksort(keys, 0, places, depth) };
    true
}

/// Takes one step of the sort, and gives a place before which no key is larger than any after it.
pub fn halve<K: Key>(keys: &mut [K]) -> usize {
    // SAFETY: the processor has the instructions.
    if is_supported() && keys.len() > LONGEST_NETWORK * lanes::<K>() {
        unsafe { divide(keys) }.end
    } else {
        0
    }
}

const fn words<K>() -> usize {
    size_of::<K>() / 4
}

const fn lanes<K>() -> usize {
    WORDS / words::<K>()
}

/// The first `count` lanes or words.
fn mask(count: usize) -> u16 {
    ((1u32 << count.min(WORDS)) - 1) as u16
}

/// The keys start at the place `first`. Past `depth`, the pivots have been bad, and the standard sort takes over.
#[target_feature(enable = "avx512f,popcnt")]
fn quicksort<K: Key>(keys: &mut [K], first: usize, places: Option<&[usize]>, depth: u32) {
    let count = keys.len();
    if let Some(places) = places
        && places
            .get(places.partition_point(|&at| at < first))
            .is_none_or(|&at| at >= first + count)
    {
        return;
    }
    match count.div_ceil(lanes::<K>()) {
        0 => return,
        1 => return network::<K, 1>(keys),
        2 => return network::<K, 2>(keys),
        3..=4 => return network::<K, 4>(keys),
        5..=8 => return network::<K, 8>(keys),
        9..=LONGEST_NETWORK => return network::<K, LONGEST_NETWORK>(keys),
        _ if depth == 0 => return keys.sort_unstable(),
        _ => {}
    }
    let Range { start, end } = divide(keys);
    quicksort(&mut keys[..start], first, places, depth - 1);
    quicksort(&mut keys[end..], first + end, places, depth - 1);
}

/// Moves the smaller keys before the range that it gives, and the larger ones after it. Those within are in place.
#[target_feature(enable = "avx512f,popcnt")]
fn divide<K: Key>(keys: &mut [K]) -> Range<usize> {
    let count = keys.len();
    let mut sample = [keys[0]; WORDS];
    let sample = &mut sample[..lanes::<K>()];
    for (at, key) in sample.iter_mut().enumerate() {
        *key = keys[(2 * at + 1) * count / (2 * lanes::<K>())];
    }
    network::<K, 1>(sample);
    let pivot = sample[sample.len() / 2];
    match partition(keys, pivot) {
        // The pivot is the least key, so its copies are in place once they stand first.
        0 => {
            let next = pivot
                .into()
                .checked_add(1)
                .and_then(|next| K::try_from(next).ok());
            0..next.map_or(count, |next| partition(keys, next))
        }
        below => below..below,
    }
}

/// The lanes that are below `pivot`; and the vector with those first, and with the others first.
#[inline]
#[target_feature(enable = "avx512f")]
fn split<K: Key>(vector: __m512i, pivot: K) -> (u16, __m512i, __m512i) {
    if words::<K>() == 1 {
        let lower = _mm512_cmplt_epu32_mask(vector, _mm512_set1_epi32(pivot.into() as i32));
        (
            lower,
            _mm512_mask_compress_epi32(vector, lower, vector),
            _mm512_mask_compress_epi32(vector, !lower, vector),
        )
    } else {
        let lower = _mm512_cmplt_epu64_mask(vector, _mm512_set1_epi64(pivot.into() as i64));
        let upper = _mm512_mask_compress_epi64(vector, !lower, vector);
        (
            lower.into(),
            _mm512_mask_compress_epi64(vector, lower, vector),
            upper,
        )
    }
}

/// Moves the keys below `pivot` to the front, and counts them.
///
/// A batch from each end is set aside, which leaves gaps to write into. The next batch is read at the end with the
/// smaller gap, so both then have room for all of it.
#[target_feature(enable = "avx512f,popcnt")]
fn partition<K: Key>(keys: &mut [K], pivot: K) -> usize {
    let (count, batch) = (keys.len(), BATCH * lanes::<K>());
    assert!(count >= 3 * batch);
    let start = keys.as_mut_ptr();
    // Places a vector that holds so many keys, between what has been placed from the two ends.
    let place = |placed: &mut Range<usize>, vector: __m512i, length: usize| {
        let (below, lower, upper) = split(vector, pivot);
        let below = below.count_ones() as usize;
        placed.end -= length - below;
        // SAFETY: each gap has room for `length` keys.
        unsafe {
            _mm512_mask_storeu_epi32(
                start.add(placed.start).cast(),
                mask(length * words::<K>()),
                lower,
            );
            _mm512_mask_storeu_epi32(
                start.add(placed.end).cast(),
                mask((length - below) * words::<K>()),
                upper,
            );
        }
        placed.start += below;
    };
    // Reads a batch, or its first keys. The other lanes are never below the pivot.
    let read = |first: usize, length: usize| {
        let mut vectors = [_mm512_set1_epi32(-1); BATCH];
        for (number, vector) in vectors.iter_mut().enumerate() {
            let active = mask((length * words::<K>()).saturating_sub(number * WORDS));
            // SAFETY: the active words lie inside the keys.
            *vector = unsafe {
                _mm512_mask_loadu_epi32(
                    *vector,
                    active,
                    start.add(first + number * lanes::<K>()).cast(),
                )
            };
        }
        vectors
    };
    let rest = count % batch;
    let (ends, odd) = (
        [read(0, batch), read(count - batch, batch)],
        read(batch, rest),
    );
    let (mut unread, mut placed) = (batch + rest..count - batch, 0..count);
    while !unread.is_empty() {
        let first = if unread.start - placed.start <= placed.end - unread.end {
            unread.start += batch;
            unread.start - batch
        } else {
            unread.end -= batch;
            unread.end
        };
        for vector in read(first, batch) {
            place(&mut placed, vector, lanes::<K>());
        }
    }
    for &vector in ends.as_flattened() {
        place(&mut placed, vector, lanes::<K>());
    }
    for (number, vector) in odd.into_iter().enumerate() {
        place(
            &mut placed,
            vector,
            rest.saturating_sub(number * lanes::<K>()).min(lanes::<K>()),
        );
    }
    placed.start
}

/// Exchanges the lanes whose numbers differ in these bits.
#[inline]
#[target_feature(enable = "avx512f")]
fn flipped<K>(vector: __m512i, bits: usize) -> __m512i {
    let numbers = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    _mm512_permutexvar_epi32(
        _mm512_xor_si512(numbers, _mm512_set1_epi32((bits * words::<K>()) as i32)),
        vector,
    )
}

#[inline]
#[target_feature(enable = "avx512f")]
fn order_vectors<K>(a: __m512i, b: __m512i) -> (__m512i, __m512i) {
    let least = if words::<K>() == 1 {
        _mm512_min_epu32(a, b)
    } else {
        _mm512_min_epu64(a, b)
    };
    (
        least,
        _mm512_ternarylogic_epi32::<XOR_OF_THREE>(least, a, b),
    )
}

/// Orders the pairs of lanes whose numbers differ in these bits, if there are such lanes.
#[inline]
#[target_feature(enable = "avx512f")]
fn order_lanes<K, const BITS: usize>(vector: __m512i) -> __m512i {
    if BITS >= lanes::<K>() {
        return vector;
    }
    let upper =
        const { [0xaaaa, 0xcccc, 0xf0f0, 0xff00, 0][(BITS * words::<K>()).ilog2() as usize] };
    let other = flipped::<K>(vector, BITS);
    _mm512_mask_ternarylogic_epi32::<XOR_OF_THREE>(
        order_vectors::<K>(vector, other).0,
        upper,
        vector,
        other,
    )
}

/// Takes these steps of `order_lanes`, each with constant shuffles.
macro_rules! order_lanes {
    ($key:ty, $vector:expr, $($bits:literal),*) => {{
        $($vector = order_lanes::<$key, $bits>($vector);)*
    }};
}

/// Merges sorted runs of `RUN / 2` vectors in pairs.
#[inline]
#[target_feature(enable = "avx512f")]
fn merge<K, const RUN: usize>(vectors: &mut [__m512i]) {
    let reversed = |vector| flipped::<K>(vector, lanes::<K>() - 1);
    for run in vectors.as_chunks_mut::<RUN>().0 {
        for low in 0..RUN / 2 {
            let (least, greatest) = order_vectors::<K>(run[low], reversed(run[RUN - 1 - low]));
            (run[low], run[RUN - 1 - low]) = (least, reversed(greatest));
        }
        for gap in [4, 2, 1] {
            for low in 0..RUN {
                if 4 * gap <= RUN && low & gap == 0 {
                    (run[low], run[low + gap]) = order_vectors::<K>(run[low], run[low + gap]);
                }
            }
        }
        for vector in run {
            order_lanes!(K, *vector, 8, 4, 2, 1);
        }
    }
}

/// Sorts keys that fit in so many vectors.
#[target_feature(enable = "avx512f")]
fn network<K, const VECTORS: usize>(keys: &mut [K]) {
    let (start, size) = (keys.as_mut_ptr().cast::<i32>(), keys.len() * words::<K>());
    let place = |vector: usize| {
        (
            mask(size.saturating_sub(vector * WORDS)),
            start.wrapping_add(vector * WORDS),
        )
    };
    let mut vectors = [_mm512_set1_epi32(-1); VECTORS];
    for (number, vector) in vectors.iter_mut().enumerate() {
        let (active, address) = place(number);
        // SAFETY: the active words lie inside the keys.
        *vector = unsafe { _mm512_mask_loadu_epi32(*vector, active, address) };
        order_lanes!(K, *vector, 1, 3, 1, 7, 2, 1);
        if lanes::<K>() > 8 {
            order_lanes!(K, *vector, 15, 4, 2, 1);
        }
    }
    merge::<K, 2>(&mut vectors);
    merge::<K, 4>(&mut vectors);
    merge::<K, 8>(&mut vectors);
    merge::<K, 16>(&mut vectors);
    for (number, vector) in vectors.into_iter().enumerate() {
        let (active, address) = place(number);
        // SAFETY: as above.
        unsafe { _mm512_mask_storeu_epi32(address, active, vector) };
    }
}
