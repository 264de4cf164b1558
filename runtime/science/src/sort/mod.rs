//! Sorts and grades the rows of a matrix. Narrower types than these are widened in `stdlib/Sort.sac`.

mod distribute;
#[cfg(target_arch = "x86_64")]
mod lanes;
mod quantile;

use std::mem::MaybeUninit;

use saccade_runtime::library::abi::{elements, elements_mut, reserved};
use saccade_runtime::library::checked;
use saccade_runtime::pool::for_each_block;

use crate::shared_slice::SharedSlice;

#[cfg(target_arch = "x86_64")]
use lanes::order as order_in_lanes;

#[cfg(not(target_arch = "x86_64"))]
fn order_in_lanes(_keys: &mut [u64], _places: Option<&[usize]>) -> bool {
    false
}

const SIGN: u64 = 1 << 63;
/// With fewer rows than this, the threads share each row, where it is long enough.
const ROWS_TO_SHARE_OUT: usize = 16;

/// A number that maps to an unsigned key of the same order, and back.
trait Keyed: Copy + Send + Sync {
    fn to_key(self) -> u64;
    fn from_key(key: u64) -> Self;

    /// Equal for numbers that a stable order must not tell apart.
    fn to_rank(self) -> u64 {
        self.to_key()
    }
}

impl Keyed for i64 {
    fn to_key(self) -> u64 {
        self as u64 ^ SIGN
    }

    fn from_key(key: u64) -> Self {
        (key ^ SIGN) as i64
    }
}

impl Keyed for f64 {
    /// Every NaN comes last, as in NumPy.
    fn to_key(self) -> u64 {
        let bits = if self.is_nan() { f64::NAN.abs() } else { self }.to_bits();
        bits ^ ((bits as i64 >> 63) as u64 | SIGN)
    }

    fn from_key(key: u64) -> Self {
        f64::from_bits(key ^ ((!key as i64 >> 63) as u64 | SIGN))
    }

    fn to_rank(self) -> u64 {
        // Adding zero turns -0.0 into 0.0.
        (self + 0.0).to_key()
    }
}

/// Calls `work` with the offset of each row, and room for one item for each of its elements.
fn for_each_row<I: Send>(rows: usize, length: usize, work: &(dyn Fn(usize, &mut [MaybeUninit<I>]) + Sync)) {
    let mut room = checked(|| reserved::<I>(rows * length));
    let room = SharedSlice::new(room.spare_capacity_mut());
    let cycles = if rows < ROWS_TO_SHARE_OUT && length > distribute::LARGEST_BUCKET { 0 } else { 30 * rows * length };
    // SAFETY: each row has a part of its own.
    for_each_block(rows, cycles, &|row| work(row * length, unsafe { room.part(row * length..(row + 1) * length) }));
}

/// # Safety
/// `numbers` must have the given shape.
unsafe fn sort<T: Keyed>(numbers: *mut T, shape: &[i32; 2]) {
    let [rows, length] = shape.map(|extent| extent as usize);
    // SAFETY: the caller's promise.
    let numbers = SharedSlice::new(unsafe { elements_mut(numbers, rows * length) });
    for_each_row(rows, length, &|start, room| {
        // SAFETY: a row is read before any of it is written, and its runs do not overlap.
        let item = move |at| unsafe { numbers.read(start + at) }.to_key();
        distribute::sort(room, item, |at, keys| {
            // SAFETY: as above.
            let run = unsafe { numbers.part(start + at..start + at + keys.len()) };
            run.iter_mut().zip(keys).for_each(|(number, &key)| *number = T::from_key(key));
        });
    });
}

/// # Safety
/// `order` and `numbers` must have the given shape.
unsafe fn grade<T: Keyed>(order: *mut i32, numbers: *const T, shape: &[i32; 2]) {
    let [rows, length] = shape.map(|extent| extent as usize);
    // SAFETY: the caller's promise.
    let (order, numbers) = unsafe { (elements_mut(order, rows * length), elements(numbers, rows * length)) };
    let order = SharedSlice::new(order);
    for_each_row(rows, length, &|start, room| {
        let item = move |at: usize| (numbers[start + at].to_rank(), at as i32);
        distribute::sort(room, item, |at, items| {
            // SAFETY: runs do not overlap.
            let run = unsafe { order.part(start + at..start + at + items.len()) };
            run.iter_mut().zip(items).for_each(|(index, item)| *index = item.1);
        });
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_sort_doubles(numbers: *mut f64, shape: &[i32; 2]) {
    // SAFETY: the numbers have that shape.
    unsafe { sort(numbers, shape) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_sort_longs(numbers: *mut i64, shape: &[i32; 2]) {
    // SAFETY: the numbers have that shape.
    unsafe { sort(numbers, shape) }
}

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
