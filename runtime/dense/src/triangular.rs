//! LU and Cholesky factorisations in place, and solves with their factors.
//!
//! Both take a strip of columns at a time as their panel, and subtract its product from the strips to its right. The
//! thread that updates the first of those goes on to factorise it, beside the other updates. faer's own factorisations
//! would use one thread, and multiply by a pivot's reciprocal, which hides that equal rows are singular.

use std::array::from_fn;
use std::ops::Range;
use std::sync::OnceLock;

use faer::linalg::matmul::matmul;
use faer::perm::swap_rows_idx;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par, unzip, zip};
use pulp::Arch;

use crate::Real;
use crate::strips::{STRIP, for_each_strip};

/// Up to this many rows or columns are worked on one by one. More are halved, so that most work is in products.
const LEAF: usize = 8;

fn half_of(count: usize) -> usize {
    (count / 2).next_multiple_of(LEAF)
}

#[inline(never)]
fn subtract_product<T: Real>(c: MatMut<T>, a: MatRef<T>, b: MatRef<T>) {
    matmul(c, Accum::Add, a, b, T::MINUS_ONE, Par::Seq);
}

#[derive(Clone, Copy, PartialEq)]
enum Triangle {
    /// The diagonal counts as ones.
    UnitLower,
    Lower,
    Upper,
}

fn substitute<T: Real>(t: MatRef<T>, triangle: Triangle, mut b: MatMut<T>) {
    let n = t.nrows();
    let is_upper = triangle == Triangle::Upper;
    if n > LEAF {
        let (top_left, top_right, bottom_left, bottom_right) = t.split_at(half_of(n), half_of(n));
        let (top, bottom) = b.split_at_row_mut(half_of(n));
        let ((first, mut x), across, (second, mut y)) = match is_upper {
            true => ((bottom_right, bottom), top_right, (top_left, top)),
            false => ((top_left, top), bottom_left, (bottom_right, bottom)),
        };
        substitute(first, triangle, x.rb_mut());
        subtract_product(y.rb_mut(), across, x.rb());
        return substitute(second, triangle, y);
    }
    Arch::new().dispatch(
        #[inline(always)]
        || {
            for step in 0..n {
                let i = if is_upper { n - 1 - step } else { step };
                for k in if is_upper { i + 1..n } else { 0..i } {
                    let (row, known) = b.rb_mut().two_rows_mut(i, k);
                    let factor = t[(i, k)];
                    zip!(row, known.rb()).for_each(
                        #[inline(always)]
                        |unzip!(x, y)| *x -= factor * *y,
                    );
                }
                if triangle != Triangle::UnitLower {
                    let pivot = t[(i, i)];
                    zip!(b.rb_mut().row_mut(i)).for_each(
                        #[inline(always)]
                        |unzip!(x)| *x /= pivot,
                    );
                }
            }
        },
    );
}

/// Factorises some columns of a panel, which has had all updates from the columns before them. Each column adds the row
/// of its pivot to `swaps`.
fn lu_columns<T: Real>(panel: &mut Mat<T>, columns: Range<usize>, swaps: &mut Vec<usize>) {
    let Range { start, end } = columns;
    if columns.len() <= LEAF {
        return Arch::new().dispatch(
            #[inline(always)]
            || eliminate(panel, columns, swaps),
        );
    }
    let half = half_of(columns.len());
    lu_columns(panel, start..start + half, swaps);
    let (corner, mut upper, lower, rest) =
        panel.get_mut(start.., start..end).split_at_mut(half, half);
    substitute(corner.rb(), Triangle::UnitLower, upper.rb_mut());
    subtract_product(rest, lower.rb(), upper.rb());
    lu_columns(panel, start + half..end, swaps);
}

#[inline(always)]
fn eliminate<T: Real>(panel: &mut Mat<T>, columns: Range<usize>, swaps: &mut Vec<usize>) {
    for k in columns.clone() {
        let candidates = &panel.col_as_slice(k)[k..];
        let mut largest = 0;
        for candidate in candidates {
            largest = largest.max(candidate.magnitude());
        }
        let best = k + candidates
            .iter()
            .position(|candidate| candidate.magnitude() == largest)
            .unwrap_or(0);
        swaps.push(best);
        swap_rows_idx(panel.as_mut(), k, best);
        let pivot = panel[(k, k)];
        if pivot == T::ZERO {
            continue;
        }
        for below in &mut panel.col_as_slice_mut(k)[k + 1..] {
            *below /= pivot;
        }
        for j in k + 1..columns.end {
            let factor = panel[(k, j)];
            let (source, target) = panel.get_mut(k + 1.., ..).two_cols_mut(k, j);
            let (Some(source), Some(target)) =
                (source.try_as_col_major_mut(), target.try_as_col_major_mut())
            else {
                unreachable!("a panel is column-major")
            };
            for (x, &y) in target
                .as_slice_mut()
                .iter_mut()
                .zip(&*source.as_slice_mut())
            {
                *x -= factor * y;
            }
        }
    }
}

/// Copies between a row-major and a column-major matrix, a few rows at a time so that both stay in the cache.
fn copy<T: Real>(mut target: MatMut<T>, source: MatRef<T>) {
    const ROWS: usize = 32;
    for first in (0..source.nrows()).step_by(ROWS) {
        let rows = ROWS.min(source.nrows() - first);
        target
            .rb_mut()
            .subrows_mut(first, rows)
            .copy_from(source.subrows(first, rows));
    }
}

/// Factorises a copy whose columns are contiguous, for the search of the pivots. Gives their rows.
fn lu_panel<T: Real>(strip: MatMut<T>) -> Vec<usize> {
    let mut panel = Mat::zeros(strip.nrows(), strip.ncols());
    let mut swaps = Vec::with_capacity(strip.ncols());
    copy(panel.as_mut(), strip.rb());
    lu_columns(&mut panel, 0..strip.ncols(), &mut swaps);
    copy(strip, panel.as_ref());
    swaps
}

fn cholesky_panel<T: Real>(mut strip: MatMut<T>) {
    let width = strip.ncols();
    if width <= LEAF {
        return cholesky_leaf(strip);
    }
    let half = half_of(width);
    cholesky_panel(strip.rb_mut().subcols_mut(0, half));
    let (_, _, lower, mut rest) = strip.split_at_mut(half, half);
    subtract_product(
        rest.rb_mut(),
        lower.rb(),
        lower.rb().subrows(0, width - half).transpose(),
    );
    cholesky_panel(rest);
}

/// A pivot that is not positive leaves a zero or NaN on the diagonal, which the library looks for.
fn cholesky_leaf<T: Real>(mut strip: MatMut<T>) {
    let width = strip.ncols();
    let mut corner = [[T::ZERO; LEAF]; LEAF];
    for j in 0..width {
        for i in j..width {
            let mut rest = strip[(i, j)];
            for (&x, &y) in corner[i][..j].iter().zip(&corner[j]) {
                rest -= x * y;
            }
            corner[i][j] = if i == j {
                rest.root()
            } else {
                rest / corner[j][j]
            };
            strip[(i, j)] = corner[i][j];
        }
    }
    // Only the last leaf of the matrix is narrower, and it has no rows below its corner.
    let (count, below) = (strip.nrows() - width, strip.get_mut(width.., ..));
    if count > 0 {
        Arch::new().dispatch(
            #[inline(always)]
            || divide_by_corner(below, &corner),
        );
    }
}

/// Solves each row with the corner's transpose. Several rows are turned, so that they lie side by side in the lanes.
#[inline(always)]
fn divide_by_corner<T: Real>(mut rows: MatMut<T>, corner: &[[T; LEAF]; LEAF]) {
    const LANES: usize = 4;
    assert!(rows.ncols() == LEAF && rows.col_stride() == 1);
    let reciprocals: [T; LEAF] = from_fn(|j| T::ONE / corner[j][j]);
    for first in (0..rows.nrows()).step_by(LANES) {
        // Lanes past the end repeat the last row.
        let last = rows.nrows() - 1;
        let places: [*mut T; LANES] =
            from_fn(|lane| rows.rb_mut().ptr_at_mut(last.min(first + lane), 0));
        let mut columns = [[T::ZERO; LANES]; LEAF];
        for j in 0..LEAF {
            // SAFETY: each place starts a row of `LEAF` elements.
            let mut rest = places.map(|row| unsafe { *row.add(j) });
            for k in 0..j {
                rest = from_fn(|lane| rest[lane] - columns[k][lane] * corner[j][k]);
            }
            columns[j] = rest.map(|x| x * reciprocals[j]);
        }
        for (lane, row) in places.into_iter().enumerate() {
            // SAFETY: as above.
            unsafe { row.cast::<[T; LEAF]>().write(from_fn(|j| columns[j][lane])) };
        }
    }
}

/// Factorises a strip from its diagonal down, and gives the swaps that this has made.
fn factorise_panel<T: Real>(strip: MatMut<T>, is_lu: bool) -> Vec<usize> {
    if is_lu {
        return lu_panel(strip);
    }
    cholesky_panel(strip);
    Vec::new()
}

fn swap_rows<T: Real>(mut rows: MatMut<T>, swaps: &[usize]) {
    for (row, &other) in swaps.iter().enumerate() {
        swap_rows_idx(rows.rb_mut(), row, other);
    }
}

/// Gives the swaps of each panel, counted from its diagonal. They have been made in it and to its right.
fn factorise<T: Real>(mut a: MatMut<T>, is_lu: bool) -> Vec<Vec<usize>> {
    let n = a.nrows();
    let mut swaps = vec![factorise_panel(
        a.rb_mut().subcols_mut(0, STRIP.min(n)),
        is_lu,
    )];
    for done in (STRIP..n).step_by(STRIP) {
        let (panel, right) = a
            .rb_mut()
            .get_mut(done - STRIP.., done - STRIP..)
            .split_at_col_mut(STRIP);
        let (corner, lower) = panel.rb().split_at_row(STRIP);
        let next_swaps = OnceLock::new();
        for_each_strip(right, STRIP, &|first, mut strip| {
            swap_rows(strip.rb_mut(), &swaps[swaps.len() - 1]);
            let (mut upper, mut rest) = strip.split_at_row_mut(STRIP);
            if is_lu {
                substitute(corner, Triangle::UnitLower, upper.rb_mut());
                subtract_product(rest.rb_mut(), lower, upper.rb());
            } else {
                let beside = lower.subrows(first, upper.ncols()).transpose();
                subtract_product(
                    rest.rb_mut().get_mut(first.., ..),
                    lower.get(first.., ..),
                    beside,
                );
            }
            if first == 0 {
                _ = next_swaps.set(factorise_panel(rest, is_lu));
            }
        });
        swaps.extend(next_swaps.into_inner());
    }
    swaps
}

/// `order` holds the numbers of the rows, and is swapped with them.
pub fn lu<T: Real>(mut a: MatMut<T>, order: &mut [i32]) {
    let swaps = factorise(a.rb_mut(), true);
    for_each_strip(a, 0, &|first, mut strip| {
        for (panel, swaps) in swaps.iter().enumerate().skip(first / STRIP + 1) {
            swap_rows(strip.rb_mut().get_mut(panel * STRIP.., ..), swaps);
        }
    });
    for (panel, swaps) in swaps.iter().enumerate() {
        for (row, &other) in swaps.iter().enumerate() {
            order[panel * STRIP..].swap(row, other);
        }
    }
}

/// The upper triangle must be zero. Only its part in the diagonal blocks is overwritten, and has to be cleared.
pub fn cholesky<T: Real>(mut a: MatMut<T>) {
    factorise(a.rb_mut(), false);
    let n = a.nrows();
    for row in 0..n {
        a.rb_mut()
            .row_mut(row)
            .get_mut(row + 1..(row + 1).next_multiple_of(STRIP).min(n))
            .fill(T::ZERO);
    }
}

/// Solves with the factors of `lu`, if `b` is in their order, or with that of `cholesky`.
pub fn solve<T: Real>(factors: MatRef<T>, b: MatMut<T>, is_lu: bool) {
    for_each_strip(b, factors.nrows(), &|_, mut strip| {
        substitute(
            factors,
            if is_lu {
                Triangle::UnitLower
            } else {
                Triangle::Lower
            },
            strip.rb_mut(),
        );
        substitute(
            if is_lu { factors } else { factors.transpose() },
            Triangle::Upper,
            strip,
        );
    });
}
