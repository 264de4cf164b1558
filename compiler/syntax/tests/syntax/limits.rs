//! Deep input is refused and long input is accepted, neither at the cost of the stack.

use saccade_syntax::MAX_DEPTH;

use crate::{in_body, parse};

/// One statement of each kind that nests, with about `levels` levels.
fn nested(levels: usize) -> Vec<String> {
    let assign = |before: &str, after: &str| {
        format!("x = {}1{};", before.repeat(levels), after.repeat(levels))
    };
    vec![
        assign("(", ")"),
        assign("[", "]"),
        assign("f(", ")"),
        assign("- ", ""),
        assign("(int)", ""),
        assign("", " + 1"),
        assign("", "[0]"),
        assign("a < b ? 1 : ", ""),
        "if (a == 1) x = a + 1; else ".repeat(levels) + "x = 0;",
        "while (c) ".repeat(levels) + ";",
    ]
}

fn on_large_stack(test: fn()) {
    std::thread::Builder::new()
        .stack_size(64 << 20)
        .spawn(test)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn nesting_within_the_limit_is_accepted() {
    on_large_stack(|| {
        for statement in nested(MAX_DEPTH - 10) {
            assert!(parse(&in_body(&statement)).is_ok(), "{}", &statement[..30]);
        }
    });
}

#[test]
fn nesting_beyond_the_limit_is_refused() {
    on_large_stack(|| {
        for statement in nested(10_000) {
            let message = parse(&in_body(&statement)).err().unwrap();
            assert!(
                message.starts_with("error: nesting is too deep"),
                "{}",
                &statement[..30]
            );
        }
    });
}

#[test]
fn chains_inside_brackets_add_up() {
    on_large_stack(|| {
        let chain = " + 1".repeat(MAX_DEPTH / 2);
        assert!(parse(&in_body(&format!("x = ((1{chain}){chain}){chain};"))).is_err());
        assert!(parse(&in_body(&format!("x = [1{chain}, 1{chain}, 1{chain}];"))).is_ok());
    });
}

#[test]
fn length_is_not_depth() {
    assert!(parse(&in_body(&format!("x = [{}0];", "-1.5, ".repeat(200_000)))).is_ok());
    assert!(parse(&in_body(&"if (a) { x = x + 1; }".repeat(2 * MAX_DEPTH))).is_ok());
}

#[test]
fn an_operator_has_a_short_name() {
    assert!(parse(&format!("int {} (int a) {{}}", "@".repeat(64))).is_ok());
    assert!(
        parse(&format!("int {} (int a) {{}}", "@".repeat(65)))
            .unwrap_err()
            .contains("too long")
    );
}

#[test]
fn an_endless_name_is_cut_between_characters() {
    for start in ["a", "ab", "abc"] {
        assert!(parse(&format!("export {{ {start}{} }};", "⊗".repeat(1000))).is_err());
    }
}
