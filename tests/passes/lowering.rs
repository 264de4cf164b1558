//! Schedules and memory, in the loop IR.

use insta::assert_snapshot;

use crate::Ir;

#[test]
fn periodic_read_has_an_interior_and_reuses_nothing() {
    let ir = Ir::lowered(
        "double[n] f(double[n] x) { return x + rotate([1], x); }",
        "f(x)",
    );
    assert_eq!((ir.count("sweep"), ir.count("allocate or reuse")), (1, 0));
    assert_snapshot!(ir.with_source());
}

#[test]
fn map_reuses_its_dying_operand() {
    assert_eq!(
        Ir::lowered("double[n] f(double[n] x) { return x * 2.0; }", "f(x)")
            .count("allocate or reuse"),
        1
    );
}

#[test]
fn array_that_is_only_read_is_borrowed() {
    let ir = Ir::lowered("double f(double[n] x) { return x[0] + x[n - 1]; }", "f(x)");
    assert_eq!(ir.count("retain") + ir.count("release"), 0);
}

#[test]
fn loop_of_updates_tests_the_count_once() {
    let ir = Ir::lowered(
        "double[n] f(double[n] x) { for (i = 1; i < n; i++) x[i] += x[i - 1]; return x; }",
        "f(x)",
    );
    assert_eq!(
        (ir.count("unique"), ir.count("update"), ir.count("store")),
        (1, 0, 1)
    );
    assert_snapshot!(ir.with_source());
}

#[test]
fn cells_are_built_in_their_parent() {
    let ir = Ir::lowered(
        "double[m,n] f(double[m,n] a) { return { [i] -> a[i] / sum(a[i]) }; }",
        "f(a)",
    );
    assert_eq!(ir.count("allocate"), 1);
}

#[test]
fn any_operator_gets_a_register_tile() {
    let ir = Ir::lowered(
        "double[m,n] f(double[m,k] a, double[k,n] b) { return { [i,j] -> minval(a[i] + b[.,j]) }; }",
        "f(a, b)",
    );
    // Six rows, each with an accumulator.
    assert!(ir.contains("(inf, inf, inf, inf, inf, inf)"));
}

#[test]
fn stencil_in_a_time_loop_gets_a_ring_of_rows() {
    let source = |step: &str| {
        format!(
            "double[m,n] f(double[m,n] u, int k) {{ for (t = 0; t < k; t++) u = {step}; return u; }}"
        )
    };
    assert_eq!(
        Ir::lowered(&source("rotate([1,0], u) + rotate([-1,0], u)"), "f(a, k)").count("scratch"),
        1
    );
    assert_eq!(
        Ir::lowered(&source("u + reverse(u)"), "f(a, k)").count("scratch"),
        0
    );
}
