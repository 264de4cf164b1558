//! Factorisations of dense matrices, on faer's kernels.
//!
//! This crate is an object of its own, linked into the programs that call a `sac_dense_*` function. It knows the runtime
//! only through `saccade.h`, so a change there does not build faer again. Each function's contract is its declaration in
//! `stdlib/`. faer runs on one thread; where threads share the work, its parts depend only on the extents.

mod decompositions;
mod strips;
mod triangular;

use faer::MatMut;

/// `float` or `double`.
trait Real: faer::traits::RealField + Copy + std::ops::SubAssign + std::ops::DivAssign {
    const ZERO: Self;
    const ONE: Self;
    const MINUS_ONE: Self;

    /// An integer that is ordered as the magnitudes are, with NaN last. Its maximum vectorises.
    fn magnitude(self) -> i64;
    fn root(self) -> Self;
}

macro_rules! real {
    ($type:ty, $lu:ident, $cholesky:ident, $substitute:ident) => {
        impl Real for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const MINUS_ONE: Self = -1.0;

            #[inline(always)]
            fn magnitude(self) -> i64 {
                self.abs().to_bits() as i64
            }

            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $lu(a: *mut $type, order: *mut i32, n: i32) {
            if n > 0 {
                // SAFETY: the matrix is square, and there is a place in the order for each row.
                unsafe {
                    triangular::lu(
                        matrix(a, n, n),
                        std::slice::from_raw_parts_mut(order, n as usize),
                    )
                }
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $cholesky(a: *mut $type, n: i32) {
            // SAFETY: the matrix is square.
            triangular::cholesky(unsafe { matrix(a, n, n) });
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $substitute(
            b: *mut $type,
            factors: *const $type,
            &[n, width]: &[i32; 2],
            is_lu: bool,
        ) {
            // SAFETY: the matrices have these shapes, and the factors are only read.
            unsafe { triangular::solve(view(factors, n, n), matrix(b, n, width), is_lu) }
        }
    };
}

real!(f64, sac_dense_lu, sac_dense_cholesky, sac_dense_solve);
real!(
    f32,
    sac_dense_lu_float,
    sac_dense_cholesky_float,
    sac_dense_solve_float
);

/// An empty array's pointer may be null.
fn non_null<T>(data: *const T) -> *mut T {
    if data.is_null() {
        std::ptr::dangling_mut()
    } else {
        data.cast_mut()
    }
}

/// # Safety
/// `data` must be a row-major matrix of this shape that nothing else uses.
unsafe fn matrix<'a, T>(data: *mut T, rows: i32, columns: i32) -> MatMut<'a, T> {
    // SAFETY: the caller's promise.
    unsafe {
        MatMut::from_raw_parts_mut(
            non_null(data),
            rows as usize,
            columns as usize,
            columns as isize,
            1,
        )
    }
}

/// # Safety
/// `data` must be a row-major matrix of this shape that nothing changes.
unsafe fn view<'a, T>(data: *const T, rows: i32, columns: i32) -> faer::MatRef<'a, T> {
    // SAFETY: the caller's promise.
    unsafe {
        faer::MatRef::from_raw_parts(
            non_null(data),
            rows as usize,
            columns as usize,
            columns as isize,
            1,
        )
    }
}
