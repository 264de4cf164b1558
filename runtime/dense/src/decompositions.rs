//! faer's QR, symmetric eigenvalue and singular value decompositions. Their matrices are finite and not empty.

use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::householder;
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::linalg::solvers::Qr;
use faer::prelude::default;
use faer::{Conj, Mat, MatMut, MatRef, Par, Side};

use crate::strips::for_each_strip;
use crate::{matrix, view};

fn fill(target: MatMut<f64>, values: &[f64]) {
    target
        .row_mut(0)
        .copy_from(faer::RowRef::from_slice(values));
}

fn reflect(basis: MatRef<f64>, factors: MatRef<f64>, strip: MatMut<f64>) {
    let room = householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<f64>(
        basis.nrows(),
        factors.nrows(),
        strip.ncols(),
    );
    householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
        basis,
        factors,
        Conj::No,
        strip,
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(room)),
    );
}

/// The eigenvectors of the tridiagonal form, reflected back a strip at a time.
fn eigenvectors(a: MatRef<f64>, values: DiagMut<f64>) -> Option<Mat<f64>> {
    let n = a.nrows();
    let room =
        evd::self_adjoint_evd_scratch::<f64>(n, ComputeEigenvectors::Yes, Par::Seq, default());
    let mut room = MemBuffer::new(room);
    let stack = MemStack::new(&mut room);
    let (mut reduced, mut vectors) = (Mat::zeros(n, n), Mat::zeros(n, n));
    let mut factors = Mat::zeros(recommended_block_size::<f64>(n, n), n - 1);
    reduced.copy_from_triangular_lower(a);
    evd::tridiag::tridiag_in_place(
        reduced.as_mut(),
        factors.as_mut(),
        Par::Seq,
        stack,
        default(),
    );
    let basis = reduced.submatrix(1, 0, n - 1, n - 1);
    evd::tridiagonal_self_adjoint_evd(
        reduced.diagonal(),
        basis.diagonal(),
        values,
        Some(vectors.as_mut()),
        Par::Seq,
        stack,
        default(),
    )
    .ok()?;
    for_each_strip(vectors.subrows_mut(1, n - 1), n, &|_, strip| {
        reflect(basis, factors.as_ref(), strip)
    });
    Some(vectors)
}

/// Applies the reflections to strips of the identity. Those after a strip's last column would leave it as it is.
fn thin_q(qr: &Qr<f64>) -> Mat<f64> {
    let (rows, (block, columns)) = (qr.Q_basis().nrows(), qr.Q_coeff().shape());
    let mut q = Mat::identity(rows, columns);
    for_each_strip(q.as_mut(), columns, &|first, strip| {
        let count = columns.min((first + strip.ncols()).next_multiple_of(block));
        reflect(
            qr.Q_basis().subcols(0, count),
            qr.Q_coeff().subcols(0, count),
            strip,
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
        eigenvectors(a, values.row_mut(0).transpose_mut().as_diagonal_mut())
            .map(|found| matrix(vectors, n, n).copy_from(found))
            .is_some()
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
