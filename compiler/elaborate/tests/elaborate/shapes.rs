//! What is settled at compile time, as seen in the IR.

use saccade_ir::{Expr, Function, Op, Program, Statement};

use crate::program;

fn function<'p>(program: &'p Program, name: &str) -> &'p Function {
    program
        .functions
        .iter()
        .find(|function| function.name == name)
        .expect("the function is not expanded")
}

fn count(function: &Function, test: impl Fn(&Op) -> bool) -> usize {
    let mut count = 0;
    function
        .body
        .walk(&mut |statement: &Statement| count += usize::from(test(&statement.op)));
    count
}

fn instances(program: &Program, name: &str) -> usize {
    program
        .functions
        .iter()
        .filter(|function| function.name == name)
        .count()
}

#[test]
fn patterns_share_extents_and_prove_selections() {
    let program = program(
        "
        noinline double[m,n] matmul(double[m,k] a, double[k,n] b) {
            return { [i,j] -> with { ([0] <= [p] < [k]) : a[i,p] * b[p,j]; } : fold(+, 0.0) };
        }
        int main() {
            c = matmul(genarray([unknown(), unknown()], 1.0), genarray([unknown(), unknown()], 1.0));
            return dim(c);
        }",
    );
    let matmul = function(&program, "matmul");
    assert_eq!(matmul.body.params.len(), 5);
    assert_eq!(count(matmul, |op| matches!(op, Op::Check(_))), 0);
    insta::assert_snapshot!(matmul);
}

#[test]
fn index_vectors_are_never_arrays() {
    let program = program(
        "
        noinline double[d:shp] rolled(double[d:shp] u) { return { iv -> u[mod(iv + 1, shp)] | iv < shp }; }
        int main() { return dim(rolled(genarray([unknown(), unknown(), unknown()], 1.0))); }",
    );
    let rolled = function(&program, "rolled");
    assert_eq!(count(rolled, |op| matches!(op, Op::With(_))), 1);
    assert_eq!(
        count(rolled, |op| matches!(
            op,
            Op::Pure(Expr::Pack(_) | Expr::Constant(_)) | Op::Check(_)
        )),
        0
    );
}

#[test]
fn small_vectors_and_structs_cross_calls_and_loops_as_scalars() {
    let program = program(
        "
        struct Body { double[3] at; double[3] speed; };
        noinline struct Body moved(struct Body b, int steps) {
            for (t = 0; t < steps; t++) b.at += 0.5 * b.speed;
            return b;
        }
        int main() { return toi(sum(moved(Body{}, unknown()).at)); }",
    );
    let moved = function(&program, "moved");
    assert_eq!((moved.body.params.len(), moved.body.results.len()), (7, 6));
    assert_eq!(
        count(moved, |op| matches!(
            op,
            Op::With(_) | Op::Pure(Expr::Pack(_))
        )),
        0
    );
}

#[test]
fn a_recursion_declared_for_any_rank_keeps_the_rank_that_it_has() {
    let program = program(
        "
        double[*] halve(double[*] v) { return shape(v)[0] <= 1 ? v : halve(take(shape(v) / 2, v)) * 2.0; }
        int main() { return dim(halve(genarray([unknown()], 1.0))); }",
    );
    let main = function(&program, "main");
    assert_eq!(main.values.as_integer(main.body.results[0]), Some(1));
    assert_eq!(instances(&program, "halve"), 1);
}

#[test]
fn a_nested_update_does_not_copy_the_row() {
    let program = program(
        "
        noinline int[.,.] set(int[.,.] a, int i, int j) { a[i][j] = 0; return a; }
        int main() { return dim(set(genarray([unknown(), unknown()], 1), 0, 0)); }",
    );
    let set = function(&program, "set");
    assert!(
        matches!(set.values.definition(set.body.results[0]), Some(Expr::Update(_, index, _)) if index.len() == 2)
    );
}

#[test]
fn a_large_literal_is_one_constant() {
    let elements = (0..5000)
        .map(|element| element.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    let program = program(&format!("int main() {{ return [{elements}][unknown()]; }}"));
    assert!(function(&program, "main").body.size() < 20);
}

#[test]
fn rank_raising_recursion_has_few_instances() {
    let program = program(
        "
        int[*] grow(int[*] a, int n) { return n == 0 ? a : grow([a, a], n - 1); }
        int main() { return dim(grow(0, unknown())); }",
    );
    assert_eq!(instances(&program, "grow"), 2);
}

#[test]
fn an_extent_that_cannot_be_computed_is_refused() {
    let cases = [
        (
            "noinline int f(int n) { return n > 5000 ? 0 : f(n + 1) + 1; }",
            "nest too deeply",
        ),
        (
            "noinline int f(int n) { while (n > 0) n = n % 5 + 1; return n; }",
            "too many steps",
        ),
        (
            "noinline int f(int n) { return toi(Elementary::jn(0, tod(n))); }",
            "`jn`",
        ),
    ];
    for (function, reason) in cases {
        let text = format!(
            "use Array: all;\n{function}\nconst int N = f(3);\nint first(int[N] v) {{ return v[0]; }}"
        );
        let (_, messages) = crate::elaborate_files(&text, &[]);
        assert!(messages.contains(reason), "{messages}");
    }
}
