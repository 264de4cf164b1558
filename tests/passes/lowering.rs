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
        "double[m,100] f(double[m,100] a) { return { [i] -> a[i] / sum(a[i]) }; }",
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

#[test]
fn time_loop_swaps_buffers_through_a_spare_unless_their_length_changes() {
    let spares = |length: &str| {
        let source = format!(
            "double[.] f(double[n] x, int k) {{
                for (t = 0; t < k; t++) x = {{ [i] -> x[{length} - 1 - i] + x[i] | [i] < [{length}] }};
                return x;
            }}"
        );
        Ir::lowered(&source, "f(x, k)").count("spare")
    };
    assert_eq!((spares("n"), spares("n - t")), (1, 0));
}

#[test]
fn lanes_are_mirrored_only_if_all_accesses_run_backwards() {
    let is_mirrored = |term: &str| {
        let source = format!(
            "double[n] f(double[n] x, double[n] y) {{
                for (i = n - 1; i >= 20; i--) x[i] = x[i - 20] + {term};
                return x;
            }}"
        );
        Ir::lowered(&source, "f(x, x * 2.0)").contains(" mirrored")
    };
    assert_eq!(
        ["y[i]", "y[n - i]", "tod(i)"].map(is_mirrored),
        [true, false, false]
    );
}

#[test]
fn only_a_new_array_may_be_written_past_the_caches() {
    let bypasses = |body: &str| {
        let source = format!("double[m,n] f(double[m,n] a, int k) {{ {body} }}");
        Ir::lowered(&source, "f(a, k)").contains(" bypass ")
    };
    assert!(bypasses(
        "return { [i,j] -> a[m - 1 - i,j] | [i,j] < [m,n] };"
    ));
    assert!(!bypasses("a[k:,:] = a[k:,:] * 2.0; return a;"));
}

#[test]
fn list_is_allocated_only_if_it_is_not_just_read() {
    let allocations = |result: &str| {
        let source = format!(
            "double f(double[n] x, int k) {{ list = [x[0], x[1], x[2]]; return {result}; }}"
        );
        Ir::lowered(&source, "f(x, k)").count("allocate")
    };
    assert_eq!(
        ["sum(k > 1 ? list : x)", "list[k]"].map(allocations),
        [1, 0]
    );
}
