//! How the hard cases of the grammar are read. Each snapshot shows a source line and its tree.

use insta::assert_snapshot;
use saccade_syntax::ast::{FunctionKind, Item};
use saccade_syntax::{Sources, parse_text};

use crate::{Library, in_body, parse, print};

fn each_line(lines: &str, show: impl Fn(&str) -> String) -> String {
    lines
        .trim()
        .lines()
        .map(str::trim)
        .map(|line| format!("{line}\n    {}\n", show(line)))
        .collect()
}

/// Each line is the body of a function that follows `items`.
fn statements(items: &str, lines: &str) -> String {
    each_line(lines, |line| {
        let file = parse(&format!("{items} {}", in_body(line)))
            .unwrap_or_else(|errors| panic!("{errors}"));
        let Some(Item::Function(main)) = file.items.last() else {
            panic!("`main` is last")
        };
        let FunctionKind::Defined { body, .. } = &main.kind else {
            panic!("`main` has a body")
        };
        print::block(&body.statements)
    })
}

fn whole(source: &str) -> String {
    format!(
        "{}\n\n{}",
        source.trim(),
        print::file(&parse(source).unwrap_or_else(|errors| panic!("{errors}")))
    )
}

#[test]
fn precedence() {
    let lines = "
        x = a || b && c | d ^ e & f == g < h ++ i << j + k * l;
        x = a * b + c << d ++ e < f == g & h ^ i | j && k || l;
        x = a - b - c / d / e;
        x = a ? b ? c : d : e ? f : g;
        x = -a[1].f * !b;
        x = a M::+ b M::* c;
        x = -(a, b) + *(a, b);
        x = -(a) * b - (c)[0];
        x = -(v)[1];
        x = a*-b + - -c;
        x = a<-1;";
    assert_snapshot!(statements("use Time: {};", &lines.replace("M::", "Time::")));
}

#[test]
fn slices_and_tuples() {
    let lines = "
        x = a[1:-1, ::2] + a[:, k::-1] + a[Time::k::2] + a[i - 1:(-1), ...];
        x = a[c ? i : k : 5] + a[[1:, .]] + a[::];
        a[1:].f, b = (b, a[:1]);";
    let with_operator = statements("int :- (int a, int b) {}", "x = a[1:-1] + a[1: -1];");
    assert_snapshot!(statements("", lines) + &with_operator);
}

#[test]
fn functions_as_arguments_and_constants() {
    let source = "
const struct S ORIGIN = S{0, 0};
<T> T[Time::N] f(int[n] v, int, T parts(int[n], T &x), void done()) {
    const = g(+, Time::>>>, x -> x | 1, (a, b) -> (b, a), () -> { [i] -> h(j -> i | j) | [i] < [2] });
    return with {} : fold((a, b) -> a, 0);
}";
    assert_snapshot!(whole(source));
}

#[test]
fn user_operators_match_longest() {
    let items = "use Time: all; int ** (int a, int b) {} int<+>(int a, int b) {} int (@) (int a) {} int ⊗ (int a) {}";
    let lines = "
        x = -2 ** 2 ** 3 * 4;
        x = a<+>b<-c;
        x = a***b;
        x = @@a + <+>(1, 2) + ⊗b;
        x = t >>> 3 >> 1;
        x = t Time::>>> 3 Time::+-1;
        x = with {} : fold(<+>, 0);";
    assert_snapshot!(statements(items, lines));
}

#[test]
fn a_name_is_a_type_only_where_one_is_known() {
    let lines = "
        x = (t) -y;
        x = (u) -y;
        x = -(t)y + (:t[.]) y;
        x = [t] ++ [u] ++ [:double] ++ [struct S];
        x = (minutes) -y + (secret) -y;
        x = (Time::minutes) -y + (Time::noon) -y;
        t[2] x; u[2] = t(x.t);
        int t; t[0] = f(t) + a[t] + (t + 1);";
    assert_snapshot!(statements("typedef int t; use Imports: all;", lines));
}

#[test]
fn types_pass_on_through_import_but_not_use() {
    let parses = |items: &str| parse(&format!("{items} minutes f() {{}}")).is_ok();
    assert!(parses("use Imports: all;") && parses("use Time: {minutes};"));
    assert!(
        !parses("use Uses: all;")
            && !parses("use Time: all except {minutes};")
            && !parses("use Time: {>>>};")
    );
}

#[test]
fn a_mentioned_module_is_loaded_only_to_decide_on_a_type() {
    let source = "A::t f(B::t x) { return C::f(x E::+ 1, g(D::object)) + (Time::minutes) 1; }\n#pragma effect F::object";
    let mut library = Library::default();
    assert!(parse_text("test.sac", source, &mut Sources::new(), &mut library).is_ok());
    assert_eq!(library.asked, ["Time"]);
}

#[test]
fn literals() {
    let lines = r#"
        x = [0, 017, 0x1F, 0xfd, 0xe+1, 100b, 3S, 5l, 5LL, 200ub, 7us, 4u, 4ui, 1ul, 18446744073709551615ull];
        x = [1.5, 2., .5, 1e3, 1.5E-3, 09.5, 0f, 3d, 0.1f, 0x1.8p-1, 0x1.fffffep+3f, 0x1p-1074];
        x = ['a', '\n', '\0', '\101', '\x41', '\q', '\'', '"', true];
        x = "a\tb\"" /* joined */ "\303\251é // text";"#;
    assert_snapshot!(statements("", lines));
}

#[test]
fn simple_statements() {
    let lines = "
        x++; --x; a[i]++; ++a[i].f; x = x ++ y; x = ++x;
        a, b = f(); a[i, j][k].f <<= 1; x ^= y; f(x);
        for (i = 0, j = 1; i < j; i++, j--);
        for (i, j = f(); c; f(), i += 2) { break; continue; }
        for (continue = 0; c; continue++) break = 1;
        if (a) if (b) x = 1; else x = 2;
        if (a); else if (b) { return; } else while (c) if (d) f();
        do x++; while (c);
        return (a, b); return (a + b) * 2; return ();
        if (c) { iv -> f(iv) | iv < s };
        all = all(genarray(step, width)); fold = main;";
    assert_snapshot!(statements("", lines));
}

#[test]
fn selections_and_structs() {
    let lines = "
        x = a[1.] + a[., 1] + a[[i, ., j]] + a[..., 0] + a[[i, j]] + a[i, j] + a[[]];
        x = S{} + S{1, 2}.f + Time::S{.a = 1, .b = T{2}};";
    assert_snapshot!(statements("", lines));
}

#[test]
fn with_loops() {
    let lines = "
        x = with { (. < iv < .) : a[iv] < 1; } : modarray(a);
        x = with { (l + 1 <= iv = [i, j] <= c ? u : v step s width w) { y = i; } : y; } : genarray(s, 0);
        x = with { (. <= [i] <= . step [width]) : p.step; (l <= [] < (a < b)) : 0; } : genarray(s);
        x = c ? with {} : fold(Time::+, 0) * 2 : with {} : foldfix(f(p, q), 0, 1);
        a, b = with { (l <= iv < u) : (1, o); } : (fold(++, []), propagate(o));
        with { #pragma wlcomp Tile(f([2]), 3) (l <= iv < u) #pragma nocuda { f(); }; (l <= iv < u) : void; } : void;";
    assert_snapshot!(statements("", lines));
}

#[test]
fn comprehensions() {
    let lines = "
        x = { iv -> a[iv] < 1 || (p | q) | iv < s };
        x = { [i, j] -> 1 | [1, 1] <= [i, j]; [i, j] -> 2 | l < [i, j] <= u step s width w };
        x = { [., i, ...] -> m[i] | [i] < [n] step [2] };
        x = { i -> { j -> c ? 1 : 2 | j < t } | . <= i < s };";
    assert_snapshot!(statements("", lines));
}

#[test]
fn signatures() {
    assert_snapshot!(whole(
        "
struct S { int a, b; double[3] c; };
struct S f(struct S s) { int[.] v, w; struct S t; }
inline int[m], bool[*] g(int[n,3,.] a, int[d:s,2:t,+] b, int[d>0:_] c, int[] e) | m <= n, ok(S{1}), p | q {}
noinline <T: number, U> T[n] -(T[n] a, U &u) { T x; x = (T) u; }
<T: real>T[*]++(T a) { return [:T]; }
int h(int T) { return (T) - 1; }
specialize int g(int[2,3,4] a);
int prototype();"
    ));
}

#[test]
fn modules_and_pragmas() {
    assert_snapshot!(whole(
        r#"
#pragma safe
class C deprecated "old"; external classtype;
#pragma freefun "free"
import Time: all except {>>>, all};
export {C, +, <+>}; provide all;
external typedef handle;
objdef C Object=make(1);
external objdef C Other;
#pragma linkname "other"
external int, ... scan(handle h, ...);
  #pragma linksign [0, 1] #pragma effect Object, Time::Clock
#pragma noinline
Time::minutes now() {}
#pragma barrier
<T> T id(T x) {}"#
    ));
}
