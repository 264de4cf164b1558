//! Programs that would take exponential time or space without a budget.

use saccade_ir::{Program, Region};

use crate::{elaborate_files, program};

fn size(program: &Program) -> usize {
    program
        .functions
        .iter()
        .map(|function| function.values.count())
        .sum()
}

#[test]
fn doubling_calls_grow_linearly() {
    let doubling = |levels: usize| {
        let level = |k: usize| {
            format!(
                "inline double[.] f{}(double[.] x) {{ return f{k}(f{k}(x)); }}\n",
                k + 1
            )
        };
        let chain: String = (0..levels).map(level).collect();
        let main =
            format!("int main() {{ return toi(sum(f{levels}(genarray([unknown()], 1.0)))); }}");
        size(&program(&format!(
            "inline double[.] f0(double[.] x) {{ return x * x; }}\n{chain}{main}"
        )))
    };
    assert!(doubling(120) < 3 * doubling(60));
}

#[test]
fn nested_loops_that_widen_take_polynomial_work() {
    let nest = |depth: usize| {
        let heads: String = (0..depth)
            .map(|k| format!("v{k} = [1]; while (unknown() > 0) {{ "))
            .collect();
        let tails: String = (0..depth)
            .rev()
            .map(|k| format!("v{k} = _cat_VxV_(v{k}, [total]); total += v{k}[0]; }} "))
            .collect();
        size(&program(&format!(
            "int main() {{ total = 0; {heads}{tails} return total; }}"
        )))
    };
    assert!(nest(30) < 5 * nest(15));
}

#[test]
fn nested_small_with_loops_are_not_all_unrolled() {
    let wrap = |inner: String, k| {
        format!("with {{ ([0] <= [i{k}] < [3]) : i{k} * {inner}; }} : fold(+, n)")
    };
    let nest = (0..20).fold("n".to_owned(), wrap);
    assert!(
        size(&program(&format!(
            "int main() {{ n = unknown(); return {nest}; }}"
        ))) < 5000
    );
}

#[test]
fn many_early_returns_do_not_nest_deeply() {
    fn depth(region: &Region) -> usize {
        1 + region
            .statements
            .iter()
            .flat_map(|statement| statement.op.regions())
            .map(depth)
            .max()
            .unwrap_or(0)
    }
    let returns: String = (0..200)
        .map(|k| format!("if (unknown() == 0) return {k};\n"))
        .collect();
    assert!(
        depth(&program(&format!("int main() {{ {returns} return -1; }}")).functions[0].body) < 20
    );
}

#[test]
fn a_chain_of_calls_past_the_limit_is_refused() {
    let link = |k: usize| format!("int f{}(int x) {{ return f{k}(x); }}\n", k + 1);
    let chain: String = (0..16_000).map(link).collect();
    let (_, messages) = elaborate_files(
        &format!("int f0(int x) {{ return x; }}\n{chain}int main() {{ return f16000(0); }}"),
        &[],
    );
    assert!(
        messages.starts_with("error: calls are nested too deeply"),
        "{messages}"
    );
}

#[test]
fn a_field_of_an_element_takes_no_code_for_the_other_fields() {
    let wide = |fields: usize| {
        let declarations: String = (0..fields).map(|k| format!("double f{k}; ")).collect();
        let updates: String = (0..fields)
            .map(|k| format!("s[t].f{k} += s[n - 1 - t].f{};\n", (k + 1) % fields))
            .collect();
        let body = format!(
            "n = unknown(); s = genarray([n], S{{}}); for (t = 0; t < n; t++) {{ {updates} }}"
        );
        size(&program(&format!(
            "struct S {{ {declarations} }}; int main() {{ {body} return toi(s[0].f0); }}"
        )))
    };
    assert!(wide(80) < 5 * wide(20));
}
