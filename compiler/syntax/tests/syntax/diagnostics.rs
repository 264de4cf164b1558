//! Each kind of message, with the source that it quotes.

use insta::assert_snapshot;
use saccade_syntax::{Sources, parse_text};

use crate::{Library, in_body, parse, render};

fn errors(source: &str) -> String {
    parse(source)
        .err()
        .unwrap_or_else(|| panic!("accepted: {source}"))
}

fn each_file(lines: &str) -> String {
    lines
        .trim()
        .lines()
        .map(|line| errors(line.trim()))
        .collect()
}

fn each_body(lines: &str) -> String {
    lines
        .trim()
        .lines()
        .map(|line| errors(&in_body(line.trim())))
        .collect()
}

#[test]
fn missing_semicolons_are_all_reported() {
    assert_snapshot!(errors(
        "int f()\n{\n    a = g(1)\n    b = a\n    return b\n}\nint g() {\n  i++\n  j = 1;\n}"
    ));
}

#[test]
fn each_function_reports_its_first_error() {
    assert_snapshot!(errors(
        "int f() { x = ; y = ; }\nint g() { return 1; }\nint h() { 1 = 2; }\nint i() { x = * ; }"
    ));
}

#[test]
fn an_error_outside_functions_hides_its_consequences() {
    assert_snapshot!(errors("use Time: all\n\nminutes f() { return 1 >>> 2; }"));
}

#[test]
fn unknown_types() {
    assert_snapshot!(each_file(
        "real f() {}
         int f(real[.] v) {}
         int f() { real[.] v; }
         int f() { return (real) x; }
         struct Body { int a; }; int f() { Body b; }
         int f(string s) {}
         int f() { return (Time::hours[.]) h; }
         <T> T f(T x) {} T g() {}"
    ));
}

#[test]
fn brackets() {
    let nested =
        "int f()\n{\n    if (a) {\n        x = 1;\n    return x;\n}\n\nint g() { return 1; }";
    assert_snapshot!(
        errors(nested)
            + &errors("int f() {\n")
            + &each_body("x = f(1, 2; \n x = [1, 2); \n x = 1; }")
    );
}

#[test]
fn habits_from_c() {
    let bodies = "
        int x = 1;
        x = 1; int y;
        for (int i = 0; i < n; i++) {}
        int v[3];
        v = {1, 2};
        if (x = 1) {}
        x = i++;
        x = double(i);
        { x = 1; }";
    assert_snapshot!(each_body(bodies) + &each_file("int main(void) {} \n int f(int *p) {}"));
}

#[test]
fn tokens() {
    let bodies = r#"
        x = a @ b;
        größe = 1;
        x = "open;
        x = 'a;
        x = 'ab';
        /* open
        x = 12abc;
        x = 089;
        x = 1e;
        x = 1.2.3;
        x = 1.5l;
        x = 0x1.8;
        x = 99999999999999999999l;"#;
    assert_snapshot!(each_body(bodies));
}

#[test]
fn numbers_that_do_not_fit_are_warned_of() {
    let source = in_body("x = [-2147483648, 0xffffffff, 255ub, 2147483648, 256ub, 1e39f];");
    let mut sources = Sources::new();
    let file = parse_text("test.sac", &source, &mut sources, &mut Library::default()).unwrap();
    assert_snapshot!(render(&file.warnings, &sources));
}

#[test]
fn statements() {
    assert_snapshot!(each_body(
        "f(x) = 1;
         m[1:2:3:4] = v;
         a + 1, b = f();
         a = 1, b = 2;
         x;
         x +;
         x = a b;
         x = use;
         x = [1, .];
         x = a[..., ...];"
    ));
}

#[test]
fn with_loops_and_comprehensions() {
    assert_snapshot!(each_body(
        "x = with {} : generate(s);
         x = with {} : fold(+);
         x = with {} : fold(1, 2);
         x = with {} : genarray(+);
         x = with { (iv < u) : 1; } : void;
         x = with { (l <= iv > u) : 1; } : void;
         x = with { (l <= iv < u) : 1 } : void;
         x = { [i, j] -> 1 | [j, i] < s };
         x = { iv -> a | b };"
    ));
}

#[test]
fn items() {
    assert_snapshot!(each_file(
        r#"use Nowhere: all;
           use Time;
           use Time: all; module M;
           #pragma linkname "f"
           int f(...) {}
           <T: whole> T f() {}
           int[*,+] f() {}
           int[n-1] f() {}
           int[1.5] f() {}
           int while() {}
           x = 1;"#
    ));
}
