//! The steps that normalise `for` nests. Each has a case that it takes, and one that it must refuse.

use crate::Ir;

fn on_vector(loops: &str) -> Ir {
    Ir::optimised(
        &format!("double[n] f(double[n] x, double[n] y, int k) {{ {loops} return x; }}"),
        "f(x, y, k)",
    )
}

fn on_matrix(loops: &str) -> Ir {
    Ir::optimised(
        &format!("double[n,n] f(double[n,n] a, double[n,n] b, int k) {{ {loops} return a; }}"),
        "f(a, b, k)",
    )
}

#[test]
fn loops_with_steps_are_counted() {
    let heads = [
        "i = 0; i < n; i += 2",
        "i = 0; i + 1 < n; i += 2",
        "i = 1; i < k; i += 3",
        "i = 0; i < n; i += k",
    ];
    for head in heads {
        assert_eq!(
            on_vector(&format!("for ({head}) x[i] += y[i];")).count("while"),
            0,
            "{head}"
        );
    }
}

#[test]
fn loop_whose_step_changes_is_not_counted() {
    assert_eq!(
        on_vector("for (i = 1; i < n; i += i) x[i] += y[i];").count("while"),
        1
    );
}

#[test]
fn blocks_of_a_run_time_size_get_threads_unless_they_overlap() {
    let has_threads_outside = |step: &str| {
        let source = format!(
            "double[n] f(double[n] x, int k) {{
                for (i = 0; i < n; i += {step}) for (j = 1; j < 2 * k; j++) x[i + j] += x[i + j - 1];
                return x;
            }}"
        );
        Ir::lowered(&source, "f(x, k)").count("parallel") > 0
    };
    assert_eq!(
        (has_threads_outside("2 * k"), has_threads_outside("k")),
        (true, false)
    );
}

#[test]
fn affine_checks_leave_a_nest_but_those_on_data_stay() {
    assert_eq!(
        on_vector("for (i = 1; i < k; i++) x[i] += x[i - 1];").count("check"),
        0
    );
    assert_eq!(
        on_vector("for (i = 0; i < n; i++) x[toi(y[i])] *= x[i];").count("check"),
        1
    );
}

#[test]
fn spellings_of_a_product_become_two_with_loops() {
    let spellings = [
        "for (i = 0; i < n; i++) for (j = 0; j < n; j++) { a[i,j] = 0.0; for (p = 0; p < n; p++) a[i,j] += b[i,p] * b[p,j]; }",
        "for (i = 0; i < n; i++) for (p = 0; p < n; p++) for (j = 0; j < n; j++) a[i,j] += b[i,p] * b[p,j];",
        "for (p = 0; p < n; p++) for (i = 0; i < n; i++) for (j = 0; j < n; j++) a[i,j] += b[i,p] * b[p,j];",
        "for (j = 0; j < n; j++) for (p = 0; p < n; p++) for (i = 0; i < n; i++) a[i,j] += b[i,p] * b[p,j];",
    ];
    for loops in spellings {
        let ir = on_matrix(loops);
        assert_eq!((ir.count("with"), ir.count("for")), (2, 0), "{loops}");
    }
}

#[test]
fn scratch_line_is_private_unless_it_carries_a_value() {
    let has_loop = |new: &str| {
        let loops = format!(
            "line = genarray([n], 0.0);
            for (i = 0; i < n; i++) {{
                for (j = 0; j < n; j++) line[j] = {new};
                for (j = 0; j < n; j++) a[i,j] = line[n - 1 - j];
            }}"
        );
        on_matrix(&loops).count("for") > 0
    };
    assert_eq!(
        (has_loop("b[i,j]"), has_loop("line[j] + b[i,j]")),
        (false, true)
    );
}

#[test]
fn place_of_a_minimum_is_found_by_folds_unless_the_place_steers_the_search() {
    let folds = |step: &str| {
        let ir = on_vector(&format!(
            "p = 0; least = y[0]; for (i = 1; i < n; i++) {step} x[p] = least;"
        ));
        ir.count("with")
    };
    // The best strip, the best key of a strip, and the place in it.
    assert_eq!(folds("if (y[i] < least) { least = y[i]; p = i; }"), 3);
    assert_eq!(
        folds("if (x[i] > 0.0 && y[i] >= least) { least = y[i]; p = i; }"),
        2
    );
    assert_eq!(folds("if (y[i] < y[p]) p = i;"), 3);
    assert_eq!(
        folds("if (y[i] < least && i > p + 1) { least = y[i]; p = i; }"),
        0
    );
    assert_eq!(folds("if (y[i] < least) { least = x[i]; p = i; }"), 0);
}

#[test]
fn scratch_matrix_shrinks_to_a_line_unless_a_row_outlives_its_iteration() {
    let keeps_matrix = |row: &str| {
        let ir = on_matrix(&format!(
            "p = genarray([n, n + 1], 0.0);
            for (i = 1; i < n; i++) {{
                p[i,0] = b[i,0];
                for (j = 1; j < n; j++) p[i,j] = b[i,j] / (2.0 + p[i,j - 1]);
                for (j = n - 2; j >= 0; j--) a[i,j] = a[i,j + 1] * p[{row},j];
            }}"
        ));
        ir.contains("yield 0.0")
    };
    assert!(!keeps_matrix("i"));
    assert!(keeps_matrix("i - 1"));
}

#[test]
fn rank_one_update_copies_only_the_column_that_it_overwrites() {
    let arrays_of_rank_two = |factor: &str| {
        on_matrix(&format!("for (p = 0; p < n; p++)
            a = with {{ ([p + 1, 0] <= [i,j] < [n,n]) : a[i,j] - {factor} * b[p,j]; }} : modarray(a);"))
        .with_source().lines().filter(|line| line.contains(", 0..") && line.contains("] fresh")).count()
    };
    assert_eq!(arrays_of_rank_two("a[i,p]"), 0);
    assert_eq!(arrays_of_rank_two("a[j,i]"), 1);
}
