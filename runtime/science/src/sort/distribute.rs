//! A parallel sort, which cuts the keys into buckets and sorts each on its own. With AVX-512 both are steps of a quicksort.
//! Without, a sample chooses buckets that fit the cache, and within one a counting pass leaves each item near its place.
//! Crowded keys get finer bins or the standard sort, so no input takes quadratic time.

use std::mem::MaybeUninit;
use std::ops::{AddAssign, Range};

use saccade_runtime::pool::for_each_block;

use super::keys::Key;
use super::lanes::{self, vectorised};
use crate::scratch::with_room;
use crate::shared_slice::SharedSlice;

/// Up to here, all the items make one bucket.
pub const LARGEST_BUCKET: usize = 1 << 15;
const USUAL_BUCKET: usize = 1 << 12;
const MOST_BUCKETS: usize = 1 << 11;
const SAMPLES_PER_BUCKET: usize = 16;
const SPLITTER_BINS: usize = 1 << 16;
/// The pieces of the input that threads share out.
const CHUNKS: usize = 32;
const LONGEST_INSERTION: usize = 24;

/// Bins of equal width over the range of some keys. The outer bins also take what lies beyond.
#[derive(Clone, Copy)]
struct Bins {
    lowest: u64,
    shift: u32,
    last: usize,
}

impl Bins {
    fn covering(keys: impl Iterator<Item = u64>, at_most: usize) -> Bins {
        let (lowest, highest) = keys.fold((u64::MAX, 0), |(low, high), key| {
            (low.min(key), high.max(key))
        });
        let span = highest - lowest;
        let shift = (u64::BITS - span.leading_zeros()).saturating_sub(at_most.ilog2());
        Bins {
            lowest,
            shift,
            last: (span >> shift) as usize,
        }
    }

    fn of(self, key: u64) -> usize {
        ((key.saturating_sub(self.lowest) >> self.shift) as usize).min(self.last)
    }
}

/// Tells each key's bucket, such that the buckets of a sample are about equally full.
struct Splitter {
    bins: Bins,
    bucket_of_bin: Vec<u16>,
}

impl Splitter {
    fn new(count: usize, buckets: usize, key: impl Fn(usize) -> u64) -> Self {
        // The golden ratio spreads the sample without falling in step with a period of the input.
        let place = |draw: usize| {
            (u128::from((draw as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)) * count as u128) >> 64
        };
        let sample: Vec<u64> = (0..buckets * SAMPLES_PER_BUCKET)
            .map(|draw| key(place(draw) as usize))
            .collect();
        let bins = Bins::covering(sample.iter().copied(), SPLITTER_BINS);
        let mut bucket_of_bin = vec![0u16; bins.last + 1];
        sample
            .iter()
            .for_each(|&key| bucket_of_bin[bins.of(key)] += 1);
        let mut below = 0;
        for bin in &mut bucket_of_bin {
            let bucket = (below / SAMPLES_PER_BUCKET).min(buckets - 1);
            below += usize::from(std::mem::replace(bin, bucket as u16));
        }
        Splitter {
            bins,
            bucket_of_bin,
        }
    }

    fn bucket(&self, key: u64) -> u16 {
        self.bucket_of_bin[self.bins.of(key)]
    }
}

/// Calls `work` with each chunk of a slice and its offset; on several threads if the slice is long.
pub fn for_each_chunk<T: Send>(slice: &mut [T], work: impl Fn(usize, &mut [T]) + Sync) {
    let count = slice.len();
    if count <= LARGEST_BUCKET {
        return vectorised(|| work(0, slice));
    }
    let slice = SharedSlice::new(slice);
    for_each_block(CHUNKS, count, &|number| {
        let range = chunk(number, count);
        // SAFETY: chunks do not overlap.
        vectorised(|| work(range.start, unsafe { slice.part(range) }));
    });
}

fn chunk(number: usize, count: usize) -> Range<usize> {
    count * number / CHUNKS..count * (number + 1) / CHUNKS
}

/// Sorts the items in place, and gives each run of them to `finish` with its offset, while it is in the cache.
pub fn sort<I: Key>(items: &mut [I], finish: impl Fn(usize, &mut [I]) + Sync) {
    let sort_run = |offset: usize, run: &mut [I]| {
        sort_bucket(run);
        vectorised(|| finish(offset, run));
    };
    let count = items.len();
    if count <= LARGEST_BUCKET {
        return sort_run(0, items);
    }
    let buckets = if lanes::is_supported() {
        halve_repeatedly(items)
    } else {
        distribute(items)
    };
    let items = SharedSlice::new(items);
    for_each_block(buckets.len(), 20 * count, &|bucket| {
        // SAFETY: buckets do not overlap.
        sort_run(buckets[bucket].start, unsafe {
            items.part(buckets[bucket].clone())
        });
    });
}

/// Moves the items into buckets, and tells where those lie.
fn halve_repeatedly<I: Key>(items: &mut [I]) -> Vec<Range<usize>> {
    let (count, items) = (items.len(), SharedSlice::new(items));
    let mut buckets = Vec::from_iter(std::iter::once(0..count));
    while buckets.len() < CHUNKS {
        let mut halves: Vec<_> = buckets.into_iter().map(|bucket| [bucket, 0..0]).collect();
        for_each_part(&mut halves, 2 * count, &|_, [lower, upper]| {
            // SAFETY: buckets do not overlap.
            let middle = lower.start + lanes::halve(unsafe { items.part(lower.clone()) });
            *upper = middle..lower.end;
            lower.end = middle;
        });
        buckets = halves.concat();
    }
    buckets
}

/// The same without AVX-512.
fn distribute<I: Key>(items: &mut [I]) -> Vec<Range<usize>> {
    with_room(items.len(), |room| {
        let buckets = distribute_into(room, |at| items[at]);
        // SAFETY: every place has been written.
        let room = unsafe { room.assume_init_mut() };
        for_each_chunk(items, |offset, part| {
            part.copy_from_slice(&room[offset..offset + part.len()])
        });
        buckets
    })
}

fn distribute_into<I: Key>(
    room: &mut [MaybeUninit<I>],
    item: impl Fn(usize) -> I + Sync + Copy,
) -> Vec<Range<usize>> {
    let count = room.len();
    let buckets = (count / USUAL_BUCKET).min(MOST_BUCKETS);
    let splitter = Splitter::new(count, buckets, |at| item(at).into());

    // For each chunk: each item's bucket; and for each bucket how many items it gets, then where the next one goes.
    let mut chunks: Vec<(Vec<u16>, Vec<usize>)> = vec![Default::default(); CHUNKS];
    for_each_part(&mut chunks, 5 * count, &|number, (homes, counts)| {
        *homes = chunk(number, count)
            .map(|at| splitter.bucket(item(at).into()))
            .collect();
        *counts = vec![0; buckets];
        tally(homes, counts);
    });
    let mut end = 0;
    let lay_out = |bucket: usize| {
        let start = end;
        chunks
            .iter_mut()
            .for_each(|(_, counts)| end += std::mem::replace(&mut counts[bucket], end));
        start..end
    };
    let ranges = (0..buckets).map(lay_out).collect();
    let room = SharedSlice::new(room);
    for_each_part(&mut chunks, 5 * count, &|number, (homes, next)| {
        // Copies stay in registers, whatever the stores below may touch.
        let (next, room, item) = (&mut next[..], room, item);
        for (at, &home) in chunk(number, count).zip(&*homes) {
            let (item, place) = (item(at), next[usize::from(home)]);
            next[usize::from(home)] = place + 1;
            // SAFETY: the counts gave each item a place of its own.
            unsafe { room.part(place..place + 1)[0].write(item) };
        }
    });
    ranges
}

fn for_each_part<T: Send>(parts: &mut [T], cycles: usize, work: &(dyn Fn(usize, &mut T) + Sync)) {
    let (count, parts) = (parts.len(), SharedSlice::new(parts));
    // SAFETY: each block has a part of its own.
    for_each_block(count, cycles, &|number| {
        work(number, unsafe { &mut parts.part(number..number + 1)[0] })
    });
}

/// The homes are worked out in a pass of their own, as a processor may hold back every load until it knows the
/// addresses of the stores before it.
fn tally<T: AddAssign + From<u8>>(homes: &[u16], counts: &mut [T]) {
    homes
        .iter()
        .for_each(|&home| counts[usize::from(home)] += T::from(1));
}

fn sort_bucket<I: Key>(items: &mut [I]) {
    if !lanes::order(items, None) {
        match sort_by_counting(items) {
            Some(sorted) => items.copy_from_slice(&sorted),
            None => items.sort_unstable(),
        }
    }
}

/// Gives nothing where counting does not pay.
fn sort_by_counting<I: Key>(items: &[I]) -> Option<Vec<I>> {
    if !(64..=LARGEST_BUCKET).contains(&items.len()) {
        return None;
    }
    let bins = Bins::covering(items.iter().map(|&item| item.into()), 2 * items.len());
    if bins.last == 0 {
        return None;
    }
    let mut next = vec![0u16; bins.last + 1];
    let homes: Vec<u16> = items
        .iter()
        .map(|&item| bins.of(item.into()) as u16)
        .collect();
    tally(&homes, &mut next);
    let (mut end, mut crowded) = (0, Vec::new());
    for bin in &mut next {
        let start = end;
        end += std::mem::replace(bin, start);
        if usize::from(end - start) > LONGEST_INSERTION {
            crowded.push(start.into()..end.into());
        }
    }
    let mut sorted = items.to_vec();
    for (&item, &home) in items.iter().zip(&homes) {
        let place = next[usize::from(home)];
        next[usize::from(home)] = place + 1;
        sorted[usize::from(place)] = item;
    }
    for bin in crowded {
        let bin: &mut [I] = &mut sorted[bin];
        match sort_by_counting(bin) {
            Some(finer) => bin.copy_from_slice(&finer),
            None => bin.sort_unstable(),
        }
    }
    settle(&mut sorted);
    Some(sorted)
}

/// Insertion sort, for items that are all near their places. Most move by at most two, which takes no branch.
fn settle<I: Key>(items: &mut [I]) {
    items[..3].sort_unstable();
    let (mut second, mut greatest) = (items[1], items[2]);
    for at in 3..items.len() {
        let item = items[at];
        let third = second.min(item);
        second = second.max(item).min(greatest);
        greatest = greatest.max(item);
        let mut place = at - 2;
        while place > 0 && items[place - 1] > third {
            items[place] = items[place - 1];
            place -= 1;
        }
        items[place] = third;
    }
    let count = items.len();
    items[count - 2..].copy_from_slice(&[second, greatest]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_sort_on_awkward_keys() {
        let noise = |at: usize| {
            (at as u64)
                .wrapping_mul(0xd134_2543_de82_ef95)
                .rotate_left(29)
                .wrapping_mul(at as u64 | 1)
        };
        let patterns: [&(dyn Fn(usize) -> u64 + Sync); 6] = [
            &noise,
            &|_| 7,
            &|at| u64::MAX - at as u64,
            &|at| noise(at) % 5,
            &|at| noise(at) >> (at % 64),
            &|at| {
                if at % 1000 == 0 {
                    u64::MAX
                } else {
                    noise(at) % 100_000
                }
            },
        ];
        for count in [
            0,
            1,
            7,
            9,
            31,
            63,
            64,
            100,
            129,
            257,
            1000,
            LARGEST_BUCKET,
            LARGEST_BUCKET + 1,
            40_001,
        ] {
            for pattern in patterns {
                let keys: Vec<u64> = (0..count).map(pattern).collect();
                check(&keys);
                check(&keys.iter().map(|&key| key as u32).collect::<Vec<_>>());
            }
        }
    }

    fn check<I: Key>(keys: &[I]) {
        let (mut expected, mut sorted, mut distributed) =
            (keys.to_vec(), keys.to_vec(), keys.to_vec());
        expected.sort_unstable();
        sort(&mut sorted, |at, run| {
            assert!(run == &expected[at..at + run.len()])
        });
        assert!(sorted == expected, "{} items", keys.len());
        // The way of processors without AVX-512.
        assert!(
            sort_by_counting(keys).is_none_or(|sorted| sorted == expected),
            "{} items",
            keys.len()
        );
        if keys.len() > LARGEST_BUCKET {
            distribute(&mut distributed)
                .into_iter()
                .for_each(|bucket| distributed[bucket].sort_unstable());
            assert!(distributed == expected, "{} items", keys.len());
        }
    }
}
