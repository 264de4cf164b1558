//! Sorts and grades the rows of a matrix. Other types than these are widened in `stdlib/Sort.sac`.

mod counting;
mod distribute;
mod keys;
#[cfg_attr(not(target_arch = "x86_64"), path = "no_lanes.rs")]
mod lanes;
mod quantile;

use std::mem::MaybeUninit;

use bytemuck::{cast, cast_slice_mut};
use saccade_runtime::library::abi::{elements, elements_mut};
use saccade_runtime::pool::for_each_block;

use crate::scratch::{filled, with_room};
use crate::shared_slice::SharedSlice;
use distribute::for_each_chunk;
use keys::Keyed;
use lanes::vectorised;

/// With fewer rows than this, the threads share each row, where it is long enough.
const ROWS_TO_SHARE_OUT: usize = 16;
/// A block of short rows holds about this many elements.
const BLOCK_ELEMENTS: usize = 2048;
/// Marks an index whose key may equal the one before in the bits that were sorted.
const TIED: i32 = i32::MIN;

/// Calls `work` with each block of whole rows, and its offset.
fn for_each_rows<T: Send>(
    elements: &mut [T],
    length: usize,
    work: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    let (count, elements) = (elements.len(), SharedSlice::new(elements));
    if count == 0 {
        return;
    }
    let shares_each_row = count / length < ROWS_TO_SHARE_OUT && length > distribute::LARGEST_BUCKET;
    let size = BLOCK_ELEMENTS.next_multiple_of(length);
    for_each_block(
        count.div_ceil(size),
        if shares_each_row { 0 } else { 15 * count },
        &|block| {
            // SAFETY: each block has rows of its own.
            work(block * size, unsafe {
                elements.part(block * size..count.min((block + 1) * size))
            });
        },
    );
}

/// # Safety
/// `numbers` must have the given shape.
unsafe fn sort<T: Keyed>(numbers: *mut T, shape: &[i32; 2]) {
    let [rows, length] = shape.map(|extent| extent as usize);
    // SAFETY: the caller's promise. Each key takes the place of its number.
    let keys: &mut [T::Key] = cast_slice_mut(unsafe { elements_mut(numbers, rows * length) });
    for_each_rows(keys, length, &|_, keys| {
        for_each_chunk(keys, |_, part| {
            part.iter_mut()
                .for_each(|key| *key = cast::<_, T>(*key).to_key())
        });
        for row in keys.chunks_mut(length) {
            let restore = |key| cast(T::from_key(key));
            if !counting::sort(row, restore) {
                distribute::sort(row, |_, run| {
                    run.iter_mut().for_each(|key| *key = restore(*key))
                });
            }
        }
    });
}

/// Sorts keys that hold a number's leading bits and then its index. Only numbers that are equal in those are compared
/// in full.
fn grade_row<T: Keyed<Key = u64>>(order: &mut [i32], numbers: &[T], room: &mut [MaybeUninit<u64>]) {
    let ranks = numbers.iter().map(|number| number.to_rank());
    let (lowest, highest) = vectorised(|| {
        ranks.fold((u64::MAX, 0), |(low, high), rank| {
            (low.min(rank), high.max(rank))
        })
    });
    let index_bits = numbers.len().next_power_of_two().ilog2();
    let dropped_bits = index_bits.saturating_sub(highest.saturating_sub(lowest).leading_zeros());
    let key =
        move |at: usize| (numbers[at].to_rank() - lowest) >> dropped_bits << index_bits | at as u64;
    for_each_chunk(room, |offset, part| _ = filled(part, |at| key(offset + at)));
    let runs = SharedSlice::new(order);
    // SAFETY: every place has been written.
    distribute::sort(unsafe { room.assume_init_mut() }, |at, keys| {
        // SAFETY: runs do not overlap.
        let run = unsafe { runs.part(at..at + keys.len()) };
        let mut previous = keys.first().map_or(0, |key| key >> index_bits);
        for (index, key) in run.iter_mut().zip(&*keys) {
            let is_tied = dropped_bits > 0 && key >> index_bits == previous;
            *index = (key & ((1 << index_bits) - 1)) as i32 | if is_tied { TIED } else { 0 };
            previous = key >> index_bits;
        }
    });
    if dropped_bits > 0 {
        for tied in order.chunk_by_mut(|_, &next| next < 0) {
            if tied.len() > 1 || tied[0] < 0 {
                tied.iter_mut().for_each(|index| *index &= !TIED);
                tied.sort_unstable_by_key(|&index| (numbers[index as usize].to_rank(), index));
            }
        }
    }
}

/// # Safety
/// `order` and `numbers` must have the given shape.
unsafe fn grade<T: Keyed<Key = u64>>(order: *mut i32, numbers: *const T, shape: &[i32; 2]) {
    let [rows, length] = shape.map(|extent| extent as usize);
    // SAFETY: the caller's promise.
    let (order, numbers) = unsafe {
        (
            elements_mut(order, rows * length),
            elements(numbers, rows * length),
        )
    };
    for_each_rows(order, length, &|offset, order| {
        with_room(length, |room| {
            for (order, numbers) in order
                .chunks_mut(length)
                .zip(numbers[offset..].chunks(length))
            {
                grade_row(order, numbers, room);
            }
        });
    });
}

macro_rules! sorts {
    ($($name:ident: $type:ty),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(numbers: *mut $type, shape: &[i32; 2]) {
            // SAFETY: the numbers have that shape.
            unsafe { sort(numbers, shape) }
        }
    )*};
}

sorts!(sac_science_sort_doubles: f64, sac_science_sort_floats: f32, sac_science_sort_longs: i64, sac_science_sort_ints: i32);

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_grade_doubles(
    order: *mut i32,
    numbers: *const f64,
    shape: &[i32; 2],
) {
    // SAFETY: both arrays have that shape.
    unsafe { grade(order, numbers, shape) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_grade_longs(
    order: *mut i32,
    numbers: *const i64,
    shape: &[i32; 2],
) {
    // SAFETY: both arrays have that shape.
    unsafe { grade(order, numbers, shape) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_differ_only_in_their_last_bits_are_graded_stably() {
        for count in [0, 1, 2, 1000, 40_001] {
            let number = |at: u64| {
                if at.is_multiple_of(100) {
                    -1e300
                } else {
                    f64::from_bits(1f64.to_bits() + at * at % 97)
                }
            };
            let numbers: Vec<f64> = (0..count).map(number).collect();
            let (mut order, mut expected) =
                (vec![0; numbers.len()], Vec::from_iter(0..count as i32));
            grade_row(
                &mut order,
                &numbers,
                &mut vec![MaybeUninit::uninit(); numbers.len()],
            );
            expected.sort_by(|&a, &b| numbers[a as usize].total_cmp(&numbers[b as usize]));
            assert!(order == expected, "{count} numbers");
        }
    }
}
