//! Quicksort in the lanes of AVX-512, with bitonic networks for the short ranges (after Bramas, 2017).
//!
//! A key takes one or two 32-bit words. All but comparisons work on words, so both sizes share the code.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::keys::Key;
use crate::scratch::with_room;

const WORDS: usize = 16;
/// The most vectors that a network sorts.
const LONGEST_NETWORK: usize = 16;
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
    if is_supported() { unsafe { wide(work) } } else { work() }
}

/// Orders the keys as far as is needed to put each of the sorted `places` right; without any, all of them.
/// False if the processor lacks the instructions.
pub fn order<K: Key>(keys: &mut [K], places: Option<&[usize]>) -> bool {
    if !is_supported() {
        return false;
    }
    let count = keys.len();
    let depth = 2 * count.max(1).ilog2();
    // SAFETY: the processor has the instructions.
    let mut run = |scratch: &mut [MaybeUninit<K>]| unsafe { quicksort(keys, 0, places, scratch, depth) };
    if count <= LONGEST_NETWORK * lanes::<K>() {
        run(&mut []);
    } else {
        with_room(count + WORDS, run);
    }
    true
}

/// Takes one step of the sort, and gives a place before which no key is larger than any after it.
pub fn halve<K: Key>(keys: &mut [K]) -> usize {
    let mut middle = 0;
    if is_supported() && !keys.is_empty() {
        // SAFETY: the processor has the instructions.
        with_room(keys.len() + WORDS, |scratch| middle = unsafe { divide(keys, scratch) }.end);
    }
    middle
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
fn quicksort<K: Key>(
    keys: &mut [K],
    first: usize,
    places: Option<&[usize]>,
    scratch: &mut [MaybeUninit<K>],
    depth: u32,
) {
    let count = keys.len();
    if let Some(places) = places
        && places.get(places.partition_point(|&at| at < first)).is_none_or(|&at| at >= first + count)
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
    let Range { start, end } = divide(keys, scratch);
    quicksort(&mut keys[..start], first, places, scratch, depth - 1);
    quicksort(&mut keys[end..], first + end, places, scratch, depth - 1);
}

/// Moves the smaller keys before the range that it gives, and the larger ones after it. Those within are in place.
#[target_feature(enable = "avx512f,popcnt")]
fn divide<K: Key>(keys: &mut [K], scratch: &mut [MaybeUninit<K>]) -> Range<usize> {
    let count = keys.len();
    let mut sample = [keys[0]; WORDS];
    let sample = &mut sample[..lanes::<K>()];
    for (at, key) in sample.iter_mut().enumerate() {
        *key = keys[(2 * at + 1) * count / (2 * lanes::<K>())];
    }
    network::<K, 1>(sample);
    let pivot = sample[sample.len() / 2];
    match partition(keys, pivot, scratch) {
        // The pivot is the least key, so its copies are in place once they stand first.
        0 => {
            let next = pivot.into().checked_add(1).and_then(|next| K::try_from(next).ok());
            0..next.map_or(count, |next| partition(keys, next, scratch))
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
        (lower, _mm512_mask_compress_epi32(vector, lower, vector), _mm512_mask_compress_epi32(vector, !lower, vector))
    } else {
        let lower = _mm512_cmplt_epu64_mask(vector, _mm512_set1_epi64(pivot.into() as i64));
        let upper = _mm512_mask_compress_epi64(vector, !lower, vector);
        (lower.into(), _mm512_mask_compress_epi64(vector, lower, vector), upper)
    }
}

/// Moves the keys below `pivot` to the front, and counts them.
#[target_feature(enable = "avx512f,popcnt")]
fn partition<K: Key>(keys: &mut [K], pivot: K, scratch: &mut [MaybeUninit<K>]) -> usize {
    let count = keys.len();
    assert!(scratch.len() >= count + WORDS);
    let (keys, scratch) = (keys.as_mut_ptr(), scratch.as_mut_ptr().cast::<K>());
    let mut below = 0;
    let mut step = |at: usize, active: u16| {
        // SAFETY: the active words lie inside the keys. `below` is at most `at`, so the store to the keys covers only
        // words that have been read. The scratch has a vector to spare.
        unsafe {
            let vector = _mm512_mask_loadu_epi32(_mm512_set1_epi32(-1), active, keys.add(at).cast());
            let (mask, lower, upper) = split(vector, pivot);
            _mm512_storeu_epi32(scratch.add(at - below).cast(), upper);
            _mm512_mask_storeu_epi32(keys.add(below).cast(), active, lower);
            below += mask.count_ones() as usize;
        }
    };
    let rest = count % lanes::<K>();
    for vector in 0..count / lanes::<K>() {
        step(vector * lanes::<K>(), u16::MAX);
    }
    step(count - rest, mask(rest * words::<K>()));
    // SAFETY: the scratch holds the other keys.
    unsafe { keys.add(below).copy_from_nonoverlapping(scratch, count - below) };
    below
}

/// Exchanges the lanes whose numbers differ in these bits.
#[inline]
#[target_feature(enable = "avx512f")]
fn flipped<K>(vector: __m512i, bits: usize) -> __m512i {
    let numbers = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    _mm512_permutexvar_epi32(_mm512_xor_si512(numbers, _mm512_set1_epi32((bits * words::<K>()) as i32)), vector)
}

#[inline]
#[target_feature(enable = "avx512f")]
fn order_vectors<K>(a: __m512i, b: __m512i) -> (__m512i, __m512i) {
    let least = if words::<K>() == 1 { _mm512_min_epu32(a, b) } else { _mm512_min_epu64(a, b) };
    (least, _mm512_ternarylogic_epi32::<XOR_OF_THREE>(least, a, b))
}

/// Orders the pairs of lanes whose numbers differ in each of these sets of bits in turn, as far as there are such lanes.
#[inline]
#[target_feature(enable = "avx512f")]
fn order_lanes<K, const STEPS: usize>(mut vector: __m512i, steps: [usize; STEPS]) -> __m512i {
    for bits in steps {
        if bits < lanes::<K>() {
            let upper = [0xaaaa, 0xcccc, 0xf0f0, 0xff00][(bits * words::<K>()).ilog2() as usize];
            let other = flipped::<K>(vector, bits);
            vector = _mm512_mask_ternarylogic_epi32::<XOR_OF_THREE>(
                order_vectors::<K>(vector, other).0,
                upper,
                vector,
                other,
            );
        }
    }
    vector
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
            *vector = order_lanes::<K, 4>(*vector, [8, 4, 2, 1]);
        }
    }
}

/// Sorts keys that fit in so many vectors.
#[target_feature(enable = "avx512f")]
fn network<K, const VECTORS: usize>(keys: &mut [K]) {
    let (start, size) = (keys.as_mut_ptr().cast::<i32>(), keys.len() * words::<K>());
    let place = |vector: usize| (mask(size.saturating_sub(vector * WORDS)), start.wrapping_add(vector * WORDS));
    let mut vectors = [_mm512_set1_epi32(-1); VECTORS];
    for (number, vector) in vectors.iter_mut().enumerate() {
        let (active, address) = place(number);
        // SAFETY: the active words lie inside the keys.
        *vector = order_lanes::<K, 6>(unsafe { _mm512_mask_loadu_epi32(*vector, active, address) }, [1, 3, 1, 7, 2, 1]);
        if lanes::<K>() > 8 {
            *vector = order_lanes::<K, 4>(*vector, [15, 4, 2, 1]);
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
