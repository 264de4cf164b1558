//! The interpreter notices what a faulty pass would leave in the loop IR.

use saccade_ir::{Stage, parse, verify};

/// Runs statements that start with an array `a` of two sevens, and end with an `i32` called `status`.
fn run(statements: &str) -> i32 {
    let text = format!(
        "f0 entry \"main\" {{
            new: buffer i32[2] = allocate
            store new[0] = 7i32
            store new[1] = 7i32
            a: i32[2] = seal new
            {}
            yield status
        }}",
        statements.replace("; ", "\n")
    );
    let program = parse(&text).unwrap();
    verify(&program, Stage::Loops).unwrap();
    saccade_interpret::run_with_counts(&program, &[])
        .end
        .unwrap()
}

#[test]
fn an_update_copies_only_what_is_shared() {
    let update =
        "own: buffer i32[2] = unique a; store own[0] = 1i32; status: i32 = a[0]; release own";
    assert_eq!(run(update), 1);
    assert_eq!(run(&format!("retain a; {update}; release a")), 7);
}

#[test]
#[should_panic(expected = "arrays have leaked")]
fn a_missing_release_is_a_leak() {
    run("status: i32 = a[0]");
}

#[test]
#[should_panic(expected = "used after its last release")]
fn an_early_release_shows() {
    run("release a; status: i32 = a[0]");
}

#[test]
#[should_panic(expected = "memory is reached through a buffer")]
fn an_array_cannot_be_written() {
    run("store a[0] = 1i32; status: i32 = a[0]; release a");
}

#[test]
fn blocks_that_depend_on_their_order_give_another_result() {
    let race = "own: buffer i32[2] = open a; parallel 3 work 0 |block: index| {; number: i32 = convert block; store own[0] = number; }";
    assert_eq!(
        run(&format!("{race}; status: i32 = load own[0]; release own")),
        0
    );
}

#[test]
fn text_that_is_no_ir_is_refused_at_its_line() {
    let error = parse("f0 \"f\" {\n  x: f64 = add 1.0, y\n}").unwrap_err();
    assert_eq!(error.to_string(), "line 2: expected a value");
}
