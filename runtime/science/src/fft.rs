//! Discrete Fourier transforms of all the lines along one axis. `stdlib/FFT.sac` cuts long lines into short ones.

use std::sync::{Arc, Mutex};

use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftDirection, FftPlannerScalar};
use saccade_runtime::library::abi::elements_mut;
use saccade_runtime::pool::for_each_block;

use crate::shared_slice::SharedSlice;

/// Neighbouring lines are gathered together, so that each cache line is fetched once.
const LINES_GATHERED: usize = 16;
/// A block of short lines holds about this many elements.
const BLOCK_ELEMENTS: usize = 4096;
const PLANS_KEPT: usize = 8;

type Plan = Arc<dyn Fft<f64>>;

fn plan(length: usize, direction: FftDirection) -> Plan {
    static RECENT: Mutex<Vec<Plan>> = Mutex::new(Vec::new());
    let fresh = || FftPlannerScalar::new().plan_fft(length, direction);
    // Never waiting keeps this safe in the child of a fork.
    let Ok(mut recent) = RECENT.try_lock() else {
        return fresh();
    };
    let known = recent
        .iter()
        .position(|plan| plan.len() == length && plan.fft_direction() == direction);
    let plan = known.map_or_else(fresh, |at| recent.remove(at));
    recent.insert(0, Arc::clone(&plan));
    recent.truncate(PLANS_KEPT);
    plan
}

fn transform_rows(plan: &Plan, data: &mut [Complex64], cycles: usize) {
    let (total, block) = (data.len(), BLOCK_ELEMENTS.next_multiple_of(plan.len()));
    let data = SharedSlice::new(data);
    for_each_block(total.div_ceil(block), cycles, &|number| {
        // SAFETY: each block has rows of its own.
        plan.process(unsafe { data.part(number * block..total.min((number + 1) * block)) });
    });
}

fn transform_columns(plan: &Plan, data: &mut [Complex64], columns: usize, cycles: usize) {
    let (length, strips) = (plan.len(), columns.div_ceil(LINES_GATHERED));
    let matrices = data.len() / (length * columns);
    let data = SharedSlice::new(data);
    for_each_block(matrices * strips, cycles, &|number| {
        let (matrix, first) = (number / strips, number % strips * LINES_GATHERED);
        let width = LINES_GATHERED.min(columns - first);
        let strip_row = |row| {
            let start = (matrix * length + row) * columns + first;
            // SAFETY: each block has columns of its own, and uses one row of them at a time.
            unsafe { data.part(start..start + width) }
        };
        let mut lines = vec![Complex64::ZERO; width * length];
        for row in 0..length {
            strip_row(row)
                .iter()
                .enumerate()
                .for_each(|(line, &value)| lines[line * length + row] = value);
        }
        plan.process(&mut lines);
        for row in 0..length {
            strip_row(row)
                .iter_mut()
                .enumerate()
                .for_each(|(line, value)| *value = lines[line * length + row]);
        }
    });
}

/// Transforms along the middle axis, in place and without scaling.
#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_fft(data: *mut Complex64, shape: &[i32; 3], inverse: bool) {
    let [outer, length, inner] = shape.map(|extent| extent as usize);
    // SAFETY: the data have that shape.
    let data = unsafe { elements_mut(data, outer * length * inner) };
    if data.is_empty() {
        return;
    }
    let plan = plan(
        length,
        if inverse {
            FftDirection::Inverse
        } else {
            FftDirection::Forward
        },
    );
    let cycles = 3 * data.len() * length.ilog2() as usize;
    if inner == 1 {
        transform_rows(&plan, data, cycles)
    } else {
        transform_columns(&plan, data, inner, cycles)
    }
}
