//! One snapshot for each kind of mistake.

use crate::elaborate_files;

/// Each case is a test whose snapshot holds the messages for a program and its modules.
macro_rules! cases {
    ($($name:ident: $text:expr $(, $module:literal => $source:expr)*;)*) => {$(
        #[test]
        fn $name() {
            let (_, messages) = elaborate_files(&unindent($text), &[$(($module, &unindent($source))),*]);
            assert!(!messages.is_empty(), "the program was accepted");
            insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(messages) });
        }
    )*};
}

fn unindent(text: &str) -> String {
    text.trim()
        .lines()
        .map(|line| line.trim().to_owned() + "\n")
        .collect()
}

const COUNTER: &str = "
    class Counter;
    classtype int;
    export all;
    Counter make() { return to_Counter(0); }
    void bump(Counter &c) { }
    int finish(Counter c) { return from_Counter(c); }";

cases! {
    unknown_module: "use Arrays: all;";
    modules_in_a_circle: "use A: all;", "A" => "module A; use B: all;", "B" => "module B; use A: all;";
    file_is_another_module: "use A: all;", "A" => "module B;";
    deprecated_module: "use Old: all; int main() { return 0; }", "Old" => r#"module Old deprecated "use New instead";"#;
    names_not_on_offer: "
        use Math: { sqrtt };
        import A: { shown };
        int main() { return A::hidden(); }",
        "A" => "module A; provide { shown }; int shown() { return 1; } int hidden() { return 2; }";
    wrong_main: "int main(int argc) { return 0; }";
    missing_use: r#"
        use Array: all except { sum };
        int main() {
            printf("%f", sqrt(2.0));
            StdIO::fflush(stdout);
            x = sum([1]);
            return toi("1");
        }"#;
    near_names: "
        use Array: all;
        struct Point { int across; };
        int main() {
            total = maxvall([1]);
            p = Point{};
            return totl + p.acros + p.z + Pint{}.across;
        }";
    variables_without_values: "
        use Array: all;
        int f(bool c) {
            int declared;
            if (c) partial = 1;
            if (c) mixed = 1; else mixed = 1.0;
            turning = 1;
            while (c) turning = tod(turning);
            return declared + partial + mixed;
        }
        int main() { return 0; }";
    no_instance_for_types: "
        use Array: all;
        int half(int x) { return x / 2; }
        int main() { return half(1 + 2.0) + half(true); }";
    wrong_counts: "
        int, int two(int x) { return x; }
        int main() {
            a, b = two();
            c = two(1);
            two(1);
            d, e = 1;
            return _add_SxS_(1);
        }";
    element_type_clashes: "
        int f(int n) {
            double d;
            d = n;
            if (n) n = [1, 2.0];
            x = true ? 1 : 'c';
            y = (double)n;
            z = _mod_SxS_(1.0, 2.0);
            return 0.5;
        }
        int main() { return 0; }";
    misplaced_exits: "
        int f(bool c) { if (c) return 1; }
        int main() {
            x = with { ([0] <= iv < [1]) { return 1; } : 1; } : genarray([1], 0);
            break;
            return 0;
        }";
    with_loop_mistakes: "
        use Array: all;
        int main() {
            a = with { ([0] <= iv < [3]) : 1.0; } : genarray([3], 0);
            b = with { (. <= iv < [3]) : 1; } : fold(+, 0);
            c = with { ([0] <= [i, i] < [3]) : (1, 2); } : modarray(a);
            d = with { } : genarray([3]);
            e = { [i] -> a[i + 1] };
            return 0;
        }";
    bad_types: r#"
        struct Loop { struct Loop next; };
        struct Twice { int a; int a; };
        typedef int[.] open;
        struct Twice { int b; };
        struct Ragged { int[.] row; };
        objdef int Number = main();
        int main() {
            rows = [Ragged{}];
            words = ["a"];
            pair = Twice{1, 2, 3};
            return 0;
        }"#;
    bad_signatures: "
        int ranks(int[m:a,n:b] x) { return 0; }
        int roles(int[n] a, int[2:n] b) { return 0; }
        int real_extent(double n, int[n] a) { return 0; }
        int twice(int a, int a, int &b) { return 0; }
        <T> int unbound(int a) { return 0; }
        int main() { return 0; }";
    bad_externals: r#"
        external int short_list(int x);
        #pragma linksign [0]
        external int injected(int x);
        #pragma linkname "f(); g"
        external int, ... scan();
        int main() { n, x = scan(); return 0; }"#;
    external_result_of_unknown_shape: "
        external int[.] numbers();
        int main() { x = numbers(); return 0; }";
    unique_objects_misused: "
        use Counter: all;
        void lose(Counter &c) { n = finish(c); }
        int main() {
            a = make(); b = make(); c = make();
            n = finish(a);
            bump(a);
            while (true) n = finish(b);
            with { ([0] <= iv < [2]) { bump(c); }; } : void;
            bump(make());
            return 0;
        }", "Counter" => COUNTER;
    error_in_a_generic_instance: "
        use Array: all;
        <T> T twice(T x) { return x + x; }
        int main() { b = twice(true); return twice(1); }";
    ambiguous_call: "use A: all; use B: all; int main() { return version(); }",
        "A" => "module A; export all; int version() { return 1; }",
        "B" => "module B; export all; int version() { return 2; }";
    certain_failure_in_the_library: "use Array: all; int main() { return sum([1, 2] + [1, 2, 3]); }";
    several_certain_failures: "
        use Array: all;
        noinline int third(int[.] v) { return v[2]; }
        int main() {
            a = [1, 2] + [1, 2, 3];
            b = a[7];
            c = reshape([2], [1, 2, 3]);
            d = third([1]);
            e = third([1]);
            return b + c[0] + d + e + [1][1];
        }";
    unused_values: "
        use Array: all;
        int main() { v = [1, 2]; past = v[2]; return 0; }";
    unused_value_of_a_wrong_shape: "use Array: all; int main() { v = [1, 2] + [1]; return 0; }";
    alias_of_an_array_type: "
        typedef int[2] pair;
        typedef pair[3] pairs;
        #pragma alias
        int main() { return 0; }";
    array_for_a_generic_scalar: "
        <T> T same(T x) { return x; }
        int main() { return same([1]); }";
    literal_too_large: "int main() { return 4294967296; }";
    external_without_linksign: "external int half(int x); int main() { return half(4); }";
    index_past_a_named_extent: "
        use Array: all;
        noinline int last(int[n] v) { return v[n]; }
        int main() { return last(iota(100)); }";
    external_with_descriptors: "
        external int first(int[.] v);
        #pragma refcounting [1]
        int main() { return first([1]); }";
    no_instance_for_shapes: "
        int f(int x) { return 0; }
        int f(int[.] x) { return 1; }
        int main() { return f([[1]]); }";
    pattern_mismatch: "
        int dot(int[n] a, int[n] b) { return n; }
        int main() { return dot([1, 2], [3]); }";
    constraint_violated: "
        use Array: all;
        int front(int k, int[n] v) | k < n { return v[k]; }
        int main() { return front(2, [1, 2]); }";
    declared_shape_contradicted: "int main() { int[2] v; v = [1, 2, 3]; return 0; }";
    error_in_a_loop: "
        use Array: all;
        int main() { v = [0.5]; s = 0; for (i = 0; i < 1; i++) s += v[i]; return toi(s); }";
    uncalled_functions: "
        use Array: all;
        <T> T suits_some(T x) { return x + x; }
        <T> double suits_a_callers_struct(T body) { return body.mass; }
        <T: real> T suits_none(T total, int parts) { return total / parts; }
        int misuses_its_function(int f(double), int x) { return f(x); }
        int main() { return 0; }";
    literals_that_cannot_adapt: "
        use Array: all;
        int pick(long x) { return 1; }
        int pick(short x) { return 2; }
        ubyte negative() { return -1; }
        int main() { a = 1f * 16777217; b = 2.0 * (1 / 2); c = [1l, 2.5]; return pick(1); }";
    function_arguments_misused: "
        use Array: all;
        int apply(int f(int), int x) { return f(x); }
        int pass_on(double g(double)) { return apply(g, 1); }
        int returned(int f(int)) { return f; }
        <T> int open(int f(T)) { return 0; }
        int main() {
            stored = x -> x;
            if (true) late = 1;
            a = apply((x, y) -> x, 1) + apply(x -> tod(x), 1) + apply(x -> x + late, 1);
            return apply(missing, 1) + apply(1, 1) + abs(x -> x) + apply(max, 1);
        }";
    unique_object_captured: "
        use Counter: all;
        int apply(int f()) { return f(); }
        int main() { c = make(); return apply(() -> finish(c)); }", "Counter" => COUNTER;
    ever_larger_function: "
        use Array: all;
        int grow(int f(int), int g(int), int n) {
            return n == 0 ? f(0) : grow(x -> g(f(x)), g, n - 1) + grow(f, x -> f(g(x)), n - 1);
        }
        int main() { return grow(abs, abs, 3); }";
    constants_misused: "
        use A: all; use B: all;
        const int TWICE = 1;
        const int TWICE = 2;
        const int WRONG = 0.5;
        int main() { return SIZE; }",
        "A" => "module A; export all; const int SIZE = 1;",
        "B" => "module B; export all; const int SIZE = 2;";
    constant_with_effects: "const int NOISE = Rand::random(0, 9); int main() { return NOISE; }";
    constant_extent_in_a_circle: "
        use Array: all;
        struct Row { int[N] cells; };
        const int N = shape(Row{}.cells)[0] + 1;
        int main() { return 0; }";
    negative_extent: "use Array: all; const int N = 1 - 2; int f(int[N] v) { return 0; } int main() { return 0; }";
    slices_misused: "
        use Array: all;
        int main() {
            v = [1, 2, 3];
            a = v[1:5]; b = v[1:, 0]; c = v; c[1:] = v;
            return sum(a) + sum(b) + sum(c);
        }";
    rank_error_in_a_loop: "
        use Array: all;
        int main() {
            v = [1, 2];
            total = 0;
            for (i = 0; i < Hiding::hideValue(2); i++) total += v[i, i];
            for (i = 0; i < Hiding::hideValue(2); i++) if (i > 5) total += v[0, 0];
            return total + sum({ [i] -> i * v + [v, v] | [i] < [Hiding::hideValue(2)] });
        }";
    habits_from_numpy: "
        use Array: all;
        int main() {
            v = [1.0, 2.0]; m = [v, v];
            a = v**2;
            a = sin(v);
            a = sum(m, 0);
            a = max(v);
            a = 2 * pi;
            a = roll(v, 1);
            a = m.T;
            a = m[:, None];
            a = where(v > 0);
            a = 0 < v < 2;
            a = reshape(m, [4]);
            a = norm(v);
            return 0;
        }";
    shapes_from_numpy: "
        use Array: all;
        use Math: all;
        use Statistics: all;
        int main() {
            v = [1.0, 2.0]; m = [v, v];
            a = sin(v);
            b = v[-1];
            c = m - v;
            d = sum(toi(m), 0);
            return toi(sum(a) + b + sum(c)) + sum(d);
        }";
    filled_row_from_numpy: "use Array: all; int main() { m = [[1, 2]]; m[0] = 0; return sum(m); }";
    joined_masks_from_numpy: "use Array: all; int main() { v = [1, 2]; return toi(v > 0 && v < 2); }";
    axis_last_from_numpy: "use Statistics: all; int main() { a = mean([1.0], 0); return 0; }";
    syntax_from_python: "
        int f() { return mean(m, axis=0); }
        int g() { return zeros((2, 3)); }
        int h() { return map(lambda x: x, v); }
        int main() { for (i in range(3)) x = i; return 0; }";
    imaginary_number_from_python: "int main() { return 1j; }";
    matrix_product_from_numpy: "int main() { return a @ b; }";
    too_many_axes: "use Array: all; int main() { a = genarray(genarray([32], 1), [0]); return dim(a); }";
}
