//! faer's QR, symmetric eigenvalue and singular value decompositions. Their matrices are finite and not empty.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder;
use faer::linalg::solvers::Qr;
use faer::{Conj, Mat, MatMut, Par, Side};

use crate::strips::for_each_strip;
use crate::{matrix, view};

fn fill(target: MatMut<f64>, values: &[f64]) {
    target
        .row_mut(0)
        .copy_from(faer::RowRef::from_slice(values));
}

/// Applies the reflections to strips of the identity. Those after a strip's last column would leave it as it is.
fn thin_q(qr: &Qr<f64>) -> Mat<f64> {
    let (rows, (block, columns)) = (qr.Q_basis().nrows(), qr.Q_coeff().shape());
    let mut q = Mat::identity(rows, columns);
    for_each_strip(q.as_mut(), columns, &|first, strip| {
        let count = columns.min((first + strip.ncols()).next_multiple_of(block));
        let room = householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<f64>(
            rows,
            block,
            strip.ncols(),
        );
        householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
            qr.Q_basis().subcols(0, count),
            qr.Q_coeff().subcols(0, count),
            Conj::No,
            strip,
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(room)),
        );
    });
    q
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_dense_qr(
    q: *mut f64,
    r: *mut f64,
    a: *const f64,
    &[m, n]: &[i32; 2],
    wants_q: bool,
) {
    // SAFETY: the matrices have these shapes.
    unsafe {
        let qr = view(a, m, n).qr();
        matrix(r, m.min(n), n).copy_from(qr.thin_R());
        if wants_q {
            matrix(q, m, m.min(n)).copy_from(thin_q(&qr));
        }
    }
}

/// Says whether the iteration converged.
#[unsafe(no_mangle)]
unsafe extern "C" fn sac_dense_eigh(
    values: *mut f64,
    vectors: *mut f64,
    a: *const f64,
    n: i32,
    wants_vectors: bool,
) -> bool {
    // SAFETY: the matrices have these shapes.
    unsafe {
        let (a, values) = (view(a, n, n), matrix(values, 1, n));
        if !wants_vectors {
            return a
                .self_adjoint_eigenvalues(Side::Lower)
                .map(|found| fill(values, &found))
                .is_ok();
        }
        let Ok(found) = a.self_adjoint_eigen(Side::Lower) else {
            return false;
        };
        values
            .row_mut(0)
            .copy_from(found.S().column_vector().transpose());
        matrix(vectors, n, n).copy_from(found.U());
        true
    }
}

/// Says whether the iteration converged.
#[unsafe(no_mangle)]
unsafe extern "C" fn sac_dense_svd(
    u: *mut f64,
    values: *mut f64,
    vt: *mut f64,
    a: *const f64,
    &[m, n]: &[i32; 2],
    wants_vectors: bool,
) -> bool {
    let k = m.min(n);
    // SAFETY: the matrices have these shapes.
    unsafe {
        let (a, values) = (view(a, m, n), matrix(values, 1, k));
        if !wants_vectors {
            return a
                .singular_values()
                .map(|found| fill(values, &found))
                .is_ok();
        }
        let Ok(found) = a.thin_svd() else {
            return false;
        };
        values
            .row_mut(0)
            .copy_from(found.S().column_vector().transpose());
        matrix(u, m, k).copy_from(found.U());
        matrix(vt, k, n).copy_from(found.V().transpose());
        true
    }
}
