//! Folding, fusion and hoisting, and the cases that each must refuse.

use insta::assert_snapshot;

use crate::Ir;

#[test]
fn shifted_read_folds_into_its_consumer() {
    let ir = Ir::optimised(
        "double[.] f(double[n] x) {
            twice = x * 2.0;
            return { [i] -> twice[i + 1] + 1.0 | [i] < [n - 1] };
        }",
        "f(x)",
    );
    assert_eq!(ir.count("with"), 1);
    assert_snapshot!(ir.with_source());
}

#[test]
fn structural_functions_are_index_maps() {
    let ir = Ir::optimised(
        "double f(double[n] x, double[m] y, int k) {
            joined = reverse(rotate([k], x)) ++ shift([1], take([k], drop([2], y)));
            return sum(where(joined > 0.0, joined, 0.0));
        }",
        "f(x, y, k)",
    );
    assert_eq!(ir.count("with"), 1);
    assert!(!ir.contains("fresh"));
}

#[test]
fn reshape_and_transpose_fold_into_a_sum() {
    let ir = Ir::optimised(
        "double f(double[n] x, int k) { return sum(abs(transpose(reshape([k, n / k], x + 1.0)))); }",
        "f(x, k)",
    );
    assert_eq!(ir.count("with"), 1);
    assert!(!ir.contains("fresh"));
}

#[test]
fn costly_element_read_twice_is_stored() {
    let ir = Ir::optimised(
        "double[.] f(double[n] x) {
            waves = { [i] -> sin(x[i]) };
            return { [i] -> waves[i] + waves[i + 1] | [i] < [n - 1] };
        }",
        "f(x)",
    );
    assert_eq!((ir.count("with"), ir.count("sin")), (2, 1));
}

#[test]
fn work_stays_before_a_clock_but_not_before_a_print() {
    let source = |between: &str| {
        format!("double f(double[n] x) {{ twice = x * 2.0; {between}; return sum(twice); }}")
    };
    assert_eq!(
        Ir::optimised(&source("MTClock::touch()"), "f(x)").count("with"),
        2
    );
    assert_eq!(
        Ir::optimised(&source("printf(\"now\")"), "f(x)").count("with"),
        1
    );
}

#[test]
fn producer_that_can_fail_stays_before_a_print() {
    let ir = Ir::optimised(
        "int f(double[n] x) { shares = 100 / toi(x); printf(\"now\"); return sum(shares); }",
        "f(x)",
    );
    assert_eq!(ir.count("with"), 2);
}

#[test]
fn column_is_stored_before_its_matrix_is_updated() {
    let ir = Ir::optimised(
        "double[m,n] f(double[m,n] a) {
            column = a[., 0];
            a[0, 0] = 1.0;
            return { [i,j] -> a[i,j] - column[i] };
        }",
        "f(a)",
    );
    assert_eq!(ir.count("with"), 2);
    assert_snapshot!(ir.with_source());
}

#[test]
fn folds_over_one_array_fuse() {
    let ir = Ir::optimised(
        "double f(double[n] x) { return (maxval(x) - minval(x)) / sum(x); }",
        "f(x)",
    );
    assert_eq!(ir.count("with"), 1);
    assert_snapshot!(ir.with_source());
}

#[test]
fn map_that_needs_a_fold_does_not_fuse_with_it() {
    assert_eq!(
        Ir::optimised("double[n] f(double[n] x) { return x - maxval(x); }", "f(x)").count("with"),
        2
    );
}

#[test]
fn row_sums_leave_the_loop_over_columns() {
    let ir = Ir::optimised(
        "double[m,n] f(double[m,n] a) { return { [i,j] -> a[i,j] / sum(a[i]) }; }",
        "f(a)",
    );
    assert_eq!(ir.count("with"), 3);
    assert_snapshot!(ir.with_source());
}

#[test]
fn element_wise_work_on_matrices_is_one_run() {
    let ir = Ir::optimised(
        "double[m,n] f(double[m,n] a, double[m,n] b) { return a + 2.0 * b; }",
        "f(a, b)",
    );
    assert_eq!((ir.count("with"), ir.count("reshape")), (1, 3));
}
