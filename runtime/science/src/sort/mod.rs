//! Sorts and grades the rows of a matrix. Other types than these are widened in `stdlib/Sort.sac`.

mod distribute;
mod keys;
#[cfg_attr(not(target_arch = "x86_64"), path = "no_lanes.rs")]
mod lanes;
mod quantile;

use std::mem::MaybeUninit;

use saccade_runtime::library::abi::{elements, elements_mut};
use saccade_runtime::pool::for_each_block;

use crate::scratch::with_room;
use crate::shared_slice::SharedSlice;
use keys::Keyed;
use lanes::vectorised;

/// With fewer rows than this, the threads share each row, where it is long enough.
const ROWS_TO_SHARE_OUT: usize = 16;
/// A block of short rows holds about this many elements.
const BLOCK_ELEMENTS: usize = 2048;
/// Marks an index whose key may equal the one before in the bits that were sorted.
const TIED: i32 = i32::MIN;

/// Calls `work` with the offset of each row, and room for one key for each of its elements.
fn for_each_row<K>(rows: usize, length: usize, work: &(dyn Fn(usize, &mut [MaybeUninit<K>]) + Sync)) {
    let shares_each_row = rows < ROWS_TO_SHARE_OUT && length > distribute::LARGEST_BUCKET;
    let cycles = if shares_each_row { 0 } else { 15 * rows * length };
    let height = BLOCK_ELEMENTS.div_ceil(length.max(1));
    for_each_block(rows.div_ceil(height), cycles, &|block| {
        with_room(length, |room| {
            (block * height..rows.min((block + 1) * height)).for_each(|row| work(row * length, room))
        });
    });
}

/// # Safety
/// `numbers` must have the given shape.
unsafe fn sort<T: Keyed>(numbers: *mut T, shape: &[i32; 2]) {
    let [rows, length] = shape.map(|extent| extent as usize);
    // SAFETY: the caller's promise.
    let numbers = SharedSlice::new(unsafe { elements_mut(numbers, rows * length) });
    for_each_row(rows, length, &|start, room| {
        // SAFETY: a row is read before any of it is written, and its runs do not overlap.
        let key = move |at| unsafe { numbers.read(start + at) }.to_key();
        distribute::sort(room, key, |at, keys| {
            // SAFETY: as above.
            let run = unsafe { numbers.part(start + at..start + at + keys.len()) };
            vectorised(|| run.iter_mut().zip(keys).for_each(|(number, &key)| *number = T::from_key(key)));
        });
    });
}

/// Sorts keys that hold a number's leading bits and then its index. Only numbers that are equal in those are compared
/// in full.
fn grade_row<T: Keyed<Key = u64>>(order: &mut [i32], numbers: &[T], room: &mut [MaybeUninit<u64>]) {
    let ranks = numbers.iter().map(|number| number.to_rank());
    let (lowest, highest) =
        vectorised(|| ranks.fold((u64::MAX, 0), |(low, high), rank| (low.min(rank), high.max(rank))));
    let index_bits = numbers.len().next_power_of_two().ilog2();
    let dropped_bits = index_bits.saturating_sub(highest.saturating_sub(lowest).leading_zeros());
    let key = move |at: usize| (numbers[at].to_rank() - lowest) >> dropped_bits << index_bits | at as u64;
    let runs = SharedSlice::new(order);
    distribute::sort(room, key, |at, keys| {
        // SAFETY: runs do not overlap.
        let run = unsafe { runs.part(at..at + keys.len()) };
        let mut previous = keys.first().map_or(0, |key| key >> index_bits);
        for (index, key) in run.iter_mut().zip(keys) {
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
    let (order, numbers) = unsafe { (elements_mut(order, rows * length), elements(numbers, rows * length)) };
    let order = SharedSlice::new(order);
    for_each_row(rows, length, &|start, room| {
        // SAFETY: each row has a part of its own.
        grade_row(unsafe { order.part(start..start + length) }, &numbers[start..start + length], room);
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
unsafe extern "C" fn sac_science_grade_doubles(order: *mut i32, numbers: *const f64, shape: &[i32; 2]) {
    // SAFETY: both arrays have that shape.
    unsafe { grade(order, numbers, shape) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_grade_longs(order: *mut i32, numbers: *const i64, shape: &[i32; 2]) {
    // SAFETY: both arrays have that shape.
    unsafe { grade(order, numbers, shape) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_differ_only_in_their_last_bits_are_graded_stably() {
        for count in [0, 1, 2, 1000, 40_001] {
            let number =
                |at: u64| if at.is_multiple_of(100) { -1e300 } else { f64::from_bits(1f64.to_bits() + at * at % 97) };
            let numbers: Vec<f64> = (0..count).map(number).collect();
            let (mut order, mut expected) = (vec![0; numbers.len()], Vec::from_iter(0..count as i32));
            grade_row(&mut order, &numbers, &mut vec![MaybeUninit::uninit(); numbers.len()]);
            expected.sort_by(|&a, &b| numbers[a as usize].total_cmp(&numbers[b as usize]));
            assert!(order == expected, "{count} numbers");
        }
    }
}
