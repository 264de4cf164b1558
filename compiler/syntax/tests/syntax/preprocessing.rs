//! Users' files, through both C compilers.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use saccade_syntax::ast::{Expr, ExprKind, File, FunctionKind, Item, StmtKind};
use saccade_syntax::{Diagnostic, MAX_SOURCE_BYTES, Preprocessor, Sources, parse_file};

use crate::{Library, print, render};

type Parsed = Result<File, Vec<Diagnostic>>;

fn parse_with(compiler: &str, path: &Path) -> (Parsed, Sources) {
    let preprocessor = Preprocessor {
        program: compiler.into(),
        arguments: vec!["-DFLAG=1+2".into()],
    };
    let mut sources = Sources::new();
    (
        parse_file(path, &preprocessor, &mut sources, &mut Library::default()),
        sources,
    )
}

/// Clang is left out on a machine that lacks it, except in CI.
fn compilers() -> &'static [&'static str] {
    let has_clang = env::var("CI").is_ok_and(|ci| ci == "true")
        || Command::new("clang").arg("-v").output().is_ok();
    if has_clang {
        &["gcc", "clang"]
    } else {
        &["gcc"]
    }
}

/// Parses `source`, beside a file `side.h`, with each compiler.
fn check(source: impl AsRef<[u8]>, header: &str, inspect: impl Fn(Parsed, &Sources)) {
    let folder = tempfile::Builder::new()
        .prefix("café \"a\": 1")
        .tempdir()
        .unwrap();
    let path = folder.path().join("main.sac");
    fs::write(&path, source).unwrap();
    fs::write(folder.path().join("side.h"), header).unwrap();
    for compiler in compilers() {
        println!("with {compiler}");
        let (parsed, sources) = parse_with(compiler, &path);
        inspect(parsed, &sources);
    }
}

fn assigned_values(file: &File) -> Vec<&Expr> {
    let bodies = file.items.iter().filter_map(|item| match item {
        Item::Function(function) => match &function.kind {
            FunctionKind::Defined { body, .. } => Some(body),
            _ => None,
        },
        _ => None,
    });
    let statements = bodies.flat_map(|body| &body.statements);
    statements
        .filter_map(|it| {
            if let StmtKind::Assign { value, .. } = &it.kind {
                Some(value)
            } else {
                None
            }
        })
        .collect()
}

/// Checks the place and source text of every variable that an assigned value mentions.
fn check_variables(source: impl AsRef<[u8]>, header: &str, expected: &[&str]) {
    fn collect(expr: &Expr, sources: &Sources, found: &mut Vec<String>) {
        match &expr.kind {
            ExprKind::Call { arguments, .. } => {
                arguments.iter().for_each(|it| collect(it, sources, found))
            }
            ExprKind::Variable(name) => {
                let place = sources.locate(expr.span);
                found.push(format!(
                    "{name} {}:{} {}",
                    place.line,
                    place.column,
                    sources.text(expr.span)
                ));
            }
            _ => {}
        }
    }
    check(source, header, |parsed, sources| {
        let file = parsed.unwrap_or_else(|errors| panic!("{}", render(&errors, sources)));
        let mut found = Vec::new();
        assigned_values(&file)
            .iter()
            .for_each(|value| collect(value, sources, &mut found));
        assert_eq!(found, expected);
    });
}

fn check_error(source: &str, header: &str, place: &str, words: &str) {
    check(source, header, |parsed, sources| {
        let message = render(&parsed.unwrap_err(), sources);
        assert!(
            message.contains(place) && message.contains(words),
            "{message}"
        );
    });
}

#[test]
fn columns_survive_blanks_and_comments() {
    let source =
        "int f() {\n\tx =   a /* é\n */ + /*é*/b; // c\n\n\n\n\n\n\n\n\n\n\n y = c\\\n  + d; }";
    check_variables(source, "", &["a 2:8 a", "b 3:12 b", "c 14:6 c", "d 15:5 d"]);
}

#[test]
fn an_expansion_has_the_span_of_its_use() {
    let source = "#define SUM a + b\n#define F(x, y) g(x) + y\n#define NOTHING\n#define G g\n\
                  int f() {\nx = SUM + c + F(d,\n  e) + h; y = NOTHING i + FLAG + G(j) + F;\n}";
    let expected = [
        "a 6:5 SUM",
        "b 6:5 SUM",
        "c 6:11 c",
        "d 6:15 F(d,\n  e)",
        "e 6:15 F(d,\n  e)",
        "h 7:8 h",
        "i 7:23 i",
        "j 7:36 j",
        "F 7:41 F",
    ];
    check_variables(source, "", &expected);
}

#[test]
fn skipped_groups_and_directives_do_not_shift_spans() {
    let source = "#define N n\nint f() { x = N\n#if 0\n it's + N\n#endif\n#undef N\n + N;\n\
                  #line 1 \"elsewhere\"\n y =  a;\n z = b; }";
    check_variables(source, "", &["n 2:15 N", "N 7:4 N", "a 9:7 a", "b 10:6 b"]);
}

#[test]
fn includes_are_followed_and_recorded() {
    let source = "#include \"side.h\"\n#include \"side.h\"\nint f() { x = a; }";
    let header = "// A header.\nint g() {  y = b; }\n";
    check_variables(source, header, &["b 2:16 b", "b 2:16 b", "a 3:15 a"]);
    check(source, header, |_, sources| {
        let read: Vec<_> = sources
            .files_read()
            .filter(|(path, _)| path.ends_with("side.h"))
            .collect();
        assert!(matches!(read[..], [(_, bytes)] if bytes == header.as_bytes()));
    });
}

#[test]
fn odd_encodings_read_like_the_clean_file() {
    let source =
        b"\xef\xbb\xbf#define A \\\r\n a\r\nint f() { // caf\xe9\r\n /* \xe9 */ x = A + b;\r\n}";
    check_variables(source, "", &["a 4:14 A", "b 4:18 b"]);
}

#[test]
fn strings_keep_their_bytes() {
    check(
        b"int f() { x = \"??/ ??! caf\xe9 \xc3\xa9 /* FLAG */\\\n\"; }",
        "",
        |parsed, _| {
            assert_eq!(
                print::expr(assigned_values(&parsed.unwrap())[0]),
                r#""??/ ??! caf\xe9 \xc3\xa9 /* FLAG */""#
            );
        },
    );
}

#[test]
fn the_preprocessors_errors_are_located() {
    check_error("\n#include \"absent.h\"\n", "", "main.sac:2:1", "absent.h");
    check_error("\n\n  /* open\n", "", "main.sac:3:3", "comment");
    check_error(
        "int f() {\n  g(\"open);\n}",
        "",
        "main.sac:2:5",
        "unterminated string",
    );
    check_error(
        "#include \"side.h\"\n",
        "\n#error too small\n",
        "side.h:2:1",
        "too small",
    );
    check_error("\n#if 1\n", "", "main.sac:2:1", "unterminated");
    check_error(
        "#include \"side.h\"\n",
        "#include \"side.h\"\n",
        "side.h:1:1",
        "nested",
    );
}

#[test]
fn syntax_errors_point_into_the_source() {
    check_error(
        "#define BAD 1 + ;\nint f() {\n  x =  BAD }",
        "",
        "main.sac:3:8",
        "expansion of a macro",
    );
    check_error(
        "int f() {\n  größe = 1; }",
        "",
        "main.sac:2:5",
        "unexpected character `ö`",
    );
    check_error(
        "#define N 10\nint f() {\n  x =  N\n  y = 1; }",
        "",
        "main.sac:3:9",
        "add `;` here",
    );
}

#[test]
fn what_cannot_be_read_or_run_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("main.sac");
    let message =
        |compiler, path: &Path| parse_with(compiler, path).0.unwrap_err().remove(0).message;
    assert!(message("gcc", &path).contains("main.sac`: No such file"));
    assert!(message("gcc", folder.path()).contains("not a regular file"));
    fs::write(&path, "").unwrap();
    assert!(
        message("no-such-compiler", &path)
            .starts_with("cannot run the C compiler `no-such-compiler`")
    );
    assert!(message("false", &path).starts_with("the C preprocessor failed"));
    fs::write(&path, vec![b' '; MAX_SOURCE_BYTES + 1]).unwrap();
    assert!(message("gcc", &path).contains("larger than the limit"));
}

#[test]
fn an_expansion_without_bounds_is_cut_off() {
    let doublings: String = (0..40)
        .map(|level| format!("#define M{} M{level} M{level}\n", level + 1))
        .collect();
    check_error(
        &format!("#define M0 {}\n{doublings}M40", "x".repeat(1000)),
        "",
        "main.sac:1:1",
        "too large",
    );
}
