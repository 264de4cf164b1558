//! Each case is a text and what it becomes, which a second formatting leaves alone.

use saccade_format::{Dependency, Refusal, Vocabulary};

fn formatted(text: &[u8]) -> Result<Vec<u8>, Refusal> {
    let vocabulary = Vocabulary::of(text, &mut |dependency| match dependency {
        Dependency::Module(name) if name == "Powers" => {
            Some(b"module Powers; int ** (int a, int b) { return a; }".into())
        }
        Dependency::Include(name) if name == "show.h" => {
            Some(b"#define SHOW(x) printf(#x)\n".into())
        }
        _ => None,
    });
    saccade_format::format(text, &vocabulary)
}

#[track_caller]
fn check(before: &str, after: &str) {
    for text in [before, after] {
        assert_eq!(
            String::from_utf8(formatted(text.as_bytes()).unwrap()).unwrap(),
            after
        );
    }
}

/// For statements, whose indentation is lost first.
#[track_caller]
fn check_indentation(body: &str) {
    let flush: Vec<_> = body.lines().map(str::trim_start).collect();
    check(
        &format!("void f()\n{{{}\n}}", flush.join("\n")),
        &format!("void f()\n{{{body}\n}}\n"),
    );
}

#[track_caller]
fn check_statement(head: &str, before: &str, after: &str) {
    check(
        &format!("{head}void f() {{{before}}}"),
        &format!("{head}void f() {{ {after} }}\n"),
    );
}

#[test]
fn operators_and_brackets_are_spaced() {
    for (before, after) in [
        (
            "x=-a*-b+f (c , d)[i,j-1] ;",
            "x = -a * -b + f(c, d)[i, j - 1];",
        ),
        (
            "for(i=0;i<n;i++)if(!p&&q)s+=v++w;",
            "for (i = 0; i < n; i++) if (!p && q) s += v ++ w;",
        ),
        (
            "y={[i]->a[i] . mass|[i]<[n]};",
            "y = { [i] -> a[i].mass | [i] < [n] };",
        ),
        (
            "y=with{(.<=iv<=. step[2]):0;}:fold(+,0);",
            "y = with { (. <= iv <= . step [2]) : 0; } : fold(+, 0);",
        ),
        (
            "u[1 : -1,::2]=c?u[.,i]:v[k::-1];",
            "u[1:-1, ::2] = c ? u[., i] : v[k::-1];",
        ),
        (
            "b=Body{ .mass=1.0 };e=[ : int];",
            "b = Body{.mass = 1.0}; e = [:int];",
        ),
        (
            "T[ n , . ] a;return(scan((x,y)->x+y,Array::+(a,b)));",
            "T[n,.] a; return (scan((x, y) -> x + y, Array::+(a, b)));",
        ),
    ] {
        check_statement("", before, after);
    }
}

#[test]
fn signatures_keep_their_patterns_tight() {
    check(
        "< T:real >T[ d > 0 : shp ],int f (T[m, n] a,File &f)|m<=n{}",
        "<T: real> T[d>0:shp], int f(T[m,n] a, File &f) | m <= n {}\n",
    );
}

#[test]
fn bodies_without_braces_follow_their_heads() {
    check_indentation(
        "
    for (i = 0; i < n; i++)
        if (a)
            x = 1;
        else if (b &&
                 c) {
            x = 2;
        } else
            do
                x++;
            while (x < 3);
    REPEAT(x)
    y = 0;",
    );
}

#[test]
fn further_lines_hang_or_align() {
    check_indentation(
        "
    a = with {
        ([0] <= iv < [n]) {
            t = 1;
        } :
            f(t,
              2);
    } : genarray([n], 0);
    b = { [i] -> a[i]
        | [i] < [n] };
    c = i == 0 ? 1
               : i == 1 ? 2
               : 3;
    d = a
        + b;",
    );
}

#[test]
fn users_operators_stay_whole() {
    check_statement("use Powers: all;\n", "x=a**b*-c;", "x = a ** b * -c;");
    check_statement(
        "int is-even(int x) {}\n",
        "x=is-even(a)-odd;",
        "x = is-even(a) - odd;",
    );
    check_statement("int :- (int a, int b) {}\n", "x=v[1: -1];", "x = v[1: -1];");
}

#[test]
fn nothing_is_split_where_a_module_is_unknown() {
    check_statement("use Lost: all;\n", "x=f( a<dot>b,c );", "x=f(a<dot>b, c);");
    check_statement("#include \"lost.h\"\n", "SHOW(a,b );", "SHOW(a,b );");
}

#[test]
fn macros_and_their_arguments_are_kept() {
    check_statement(
        "#include \"show.h\"\n#define  TWO \\\n   1+1\n",
        "SHOW(a+b,c);x=a+b;",
        "SHOW(a+b,c); x = a + b;",
    );
    let branches = "#if 0\n  it's { no SaC\n#elif A\nint f(int a) {\n#else\nint f() {\n#endif\n    return 0;\n}\n";
    check(branches, branches);
}

#[test]
fn comments_move_with_their_code() {
    check(
        "\n\nvoid f() {\n\n/* a\n * b */\nx=1;   // c  \n       // d\n\n\n\ny=2;// e\n\n}",
        "void f() {\n    /* a\n     * b */\n    x = 1;   // c\n             // d\n\n    y = 2; // e\n}\n",
    );
}

#[test]
fn line_endings_and_encodings_survive() {
    check(
        "\u{feff}// é\r\nvoid f() {\r\n\tx=1;\r\n}",
        "\u{feff}// é\r\nvoid f() {\r\n    x = 1;\r\n}\r\n",
    );
    assert_eq!(formatted(b"  // \xe9\n").unwrap(), b"// \xe9\n");
    check("", "");
}

#[test]
fn text_whose_brackets_do_not_match_is_refused() {
    for (text, at) in [
        ("void f() { x = (1; }", 19),
        ("void f() {", 9),
        ("x /* y", 2),
    ] {
        assert_eq!(formatted(text.as_bytes()).unwrap_err().place.start, at);
    }
}
