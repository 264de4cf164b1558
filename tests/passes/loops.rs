//! The rules that reshape with-loops and the user's own loops.

use insta::assert_snapshot;

use crate::Ir;

#[test]
fn nested_with_loops_are_scalarised() {
    let ir = Ir::optimised(
        "double[m,n] f(double[m,n] a, double[m] x) { return { [i] -> a[i] * x[i] }; }",
        "f(a, x)",
    );
    assert_eq!(ir.count("with"), 1);
    assert_snapshot!(ir.with_source());
}

#[test]
fn fold_over_rows_becomes_an_array_of_folds() {
    let ir = Ir::optimised(
        "double[m,n] f(double[m,k] a, double[k,n] b) {
            return { [i] -> with { ([0] <= [p] < [k]) : a[i,p] * b[p]; } : fold(+, genarray([n], 0.0)) | [i] < [m] };
        }",
        "f(a, b)",
    );
    assert_eq!((ir.count("with"), ir.count("for")), (2, 0));
    assert_snapshot!(ir.with_source());
}

#[test]
fn sum_of_sums_is_one_fold() {
    let ir = Ir::optimised(
        "double f(double[m,n] a, double[m] x) { return sum({ [i] -> sum(a[i] * x[i]) }); }",
        "f(a, x)",
    );
    assert_eq!(ir.count("with"), 1);
}

#[test]
fn maximum_of_sums_stays_two_folds() {
    assert_eq!(
        Ir::optimised(
            "double f(double[m,n] a) { return maxval({ [i] -> sum(a[i]) }); }",
            "f(a)"
        )
        .count("with"),
        2
    );
}

#[test]
fn product_in_for_loops_becomes_a_contraction() {
    let ir = Ir::optimised(
        "double[m,n] f(double[m,k] a, double[k,n] b) {
            c = genarray([m,n], 0.0);
            for (i = 0; i < m; i++)
                for (j = 0; j < n; j++)
                    for (p = 0; p < k; p++)
                        c[i,j] += a[i,p] * b[p,j];
            return c;
        }",
        "f(a, b)",
    );
    assert_eq!(
        (ir.count("with"), ir.count("for"), ir.count("check")),
        (2, 0, 0)
    );
    assert_snapshot!(ir.with_source());
}

#[test]
fn recurrence_stays_a_loop_without_checks() {
    let ir = Ir::optimised(
        "double[n] f(double[n] x) { for (i = n - 2; i >= 0; i--) x[i] += x[i + 1]; return x; }",
        "f(x)",
    );
    assert_eq!(
        (ir.count("with"), ir.count("for"), ir.count("check")),
        (0, 1, 0)
    );
    assert_snapshot!(ir.with_source());
}

#[test]
fn accumulator_that_steers_the_loop_is_no_fold() {
    let ir = Ir::optimised(
        "double f(double[n] x) { s = 0.0; for (i = 0; i < n; i++) if (s < 9.0) s += x[i]; return s; }",
        "f(x)",
    );
    assert_eq!((ir.count("with"), ir.count("for")), (0, 1));
}

#[test]
fn columns_of_an_updated_table_are_read_from_a_transposed_copy() {
    let ir = Ir::optimised(
        "double[n,n] f(double[n,n] t) {
            for (i = n - 1; i >= 0; i--)
                for (j = i + 1; j < n; j++)
                    t[i,j] = maxval({ [k] -> t[i,k] + t[k,j] | [k] < [n] });
            return t;
        }",
        "f(a)",
    );
    assert_eq!(ir.count("update"), 2);
    assert_snapshot!(ir.with_source());
}

#[test]
fn recurrence_does_not_read_what_it_has_just_written() {
    let scan = |back: i32| {
        let source = format!(
            "double[n] f(double[n] x) {{ for (j = 2; j < n; j++) x[j] = x[j] + x[j-{back}]; return x; }}"
        );
        Ir::optimised(&source, "f(x)").with_source()
    };
    assert_snapshot!(scan(1) + &scan(2));
}

#[test]
fn step_of_an_elimination_is_raised_even_if_it_changes_the_pivot_row() {
    let loops = |first: &str| {
        let source = format!(
            "double[m,n] f(double[m,n] a, int k) {{
                for (p = 0; p < k; p++) for (i = {first}; i < m; i++) {{
                    factor = a[i,p] / a[p,p];
                    for (j = p; j < n; j++) a[i,j] -= factor * a[p,j];
                }}
                return a;
            }}"
        );
        Ir::optimised(&source, "f(a, k)").count("for")
    };
    assert_eq!((loops("p + 1"), loops("p")), (1, 1));
}

#[test]
fn cells_of_like_elements_become_an_axis() {
    let cells = |cell: &str| {
        let source =
            format!("double[n,2] f(double[n,2] a) {{ return {{ [i] -> {cell} | [i] < [n] }}; }}");
        Ir::optimised(&source, "f(reshape([k,2], x))").count("mul")
    };
    assert_eq!((cells("a[i] * 3.0"), cells("a[i] * a[i,0]")), (1, 2));
}
