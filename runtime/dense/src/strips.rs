//! Shares the columns of a matrix among the runtime's threads.

use std::ffi::c_void;

use faer::MatMut;
use faer::reborrow::Reborrow;

/// The columns in a strip: a multiple of the width of faer's register tiles.
pub const STRIP: usize = 96;

type Run = extern "C" fn(*mut c_void, i64, i64);

unsafe extern "C" {
    fn sac_parallel(run: Run, env: *mut c_void, blocks: i64, cycles: i64, uneven: bool);
}

/// Calls `body` with each strip and the number of its first column, starting them from the left. `depth` is the number
/// of multiply-adds for each element.
pub fn for_each_strip<T: Send + Sync>(
    matrix: MatMut<T>,
    depth: usize,
    body: &(dyn Fn(usize, MatMut<T>) + Sync),
) {
    extern "C" fn run(env: *mut c_void, first: i64, last: i64) {
        // SAFETY: `env` points to `work`, which outlives the region.
        let work = unsafe { *env.cast::<&(dyn Fn(usize) + Sync)>() };
        (first as usize..last as usize).for_each(work);
    }
    let matrix = matrix.rb();
    let work: &(dyn Fn(usize) + Sync) = &|number| {
        let first = number * STRIP;
        // SAFETY: the matrix was given for writing, and each strip is handed out once.
        body(first, unsafe {
            matrix
                .subcols(first, STRIP.min(matrix.ncols() - first))
                .const_cast()
        });
    };
    let cycles = matrix.nrows() * matrix.ncols() * (1 + depth / 8);
    let strips = matrix.ncols().div_ceil(STRIP);
    // SAFETY: `run` takes this environment.
    unsafe {
        sac_parallel(
            run,
            (&raw const work).cast_mut().cast(),
            strips as i64,
            cycles as i64,
            true,
        )
    }
}
