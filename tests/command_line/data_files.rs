//! Faulty data files, failed writes, and what is linked for them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::project::{Expect, Project, names_in};

const TOOL: &str = r#"use Array: all; use CommandLine: all; use Csv: all; use Npy: all; use Png: all; use String: { == };
int main() {
    if (argv(1) == "npy") return dim(readNpy(argv(2), 0));
    if (argv(1) == "png") return readPngChannels(argv(2))[0,0,0];
    if (argv(1) == "csv") return toi(readCsv(argv(2))[0,0]);
    writeCsv(argv(2), genarray([2000, 2], 7), argv(3));
    return 0;
}"#;

fn fixture(name: &str) -> Vec<u8> {
    fs::read(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../tests/golden/science/files")
            .join(name),
    )
    .unwrap()
}

fn project_with_tool() -> Project {
    let project = Project::new();
    project.write("tool.sac", TOOL);
    project.saccade("build tool.sac -o tool").prints("");
    project
}

fn npy_with_shape(shape: &str) -> Vec<u8> {
    let header = format!("{{'descr': '<i4', 'fortran_order': False, 'shape': {shape}, }}\n");
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
    ]
    .concat()
}

#[test]
fn faulty_files_are_refused_at_the_call() {
    let project = project_with_tool();
    let (npy, png) = (fixture("i4.npy"), fixture("rgba.png"));
    // The signature and header of an image of 65536 by 65536 greys.
    let vast = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\x01\0\0\0\x01\0\0\x08\0\0\0\0\x49\xef\x6f\x3f";
    for (format, contents, words) in [
        (
            "npy",
            &npy[..npy.len() - 1],
            "tool.sac:3:38: error: cannot read \"input\": it is truncated",
        ),
        ("npy", &npy[..40], "it ends within its header"),
        ("npy", &[&npy[..], b"?"].concat(), "it is too long"),
        (
            "npy",
            &npy_with_shape("(2000000000, 2000000000)"),
            "it is truncated",
        ),
        (
            "npy",
            &npy_with_shape("(4294967296, 4294967296)"),
            "too large",
        ),
        (
            "npy",
            &npy_with_shape("(0, 4294967296)"),
            "does not fit an int",
        ),
        (
            "npy",
            &npy_with_shape("(-1,)"),
            "its header is not that of an array",
        ),
        ("npy", &png, "it is not a .npy file"),
        ("npy", &fixture("records.npy"), "records"),
        ("npy", &fixture("half.npy"), "no type for its elements"),
        (
            "npy",
            &fixture("f8.npy"),
            "it holds 0.1, which the type int cannot hold",
        ),
        ("npy", &fixture("u4.npy"), "it holds 4294967295"),
        ("png", &png[..png.len() - 20], "it is truncated"),
        ("png", &npy, "not a valid PNG image"),
        ("png", vast, "65536 by 65536 pixels"),
        (
            "csv",
            b"x,y\n1,2\n3,four\n",
            "line 3, column 2: \"four\" is not a number",
        ),
    ] {
        fs::write(project.path("input"), contents).unwrap();
        project
            .program("tool")
            .args([format, "input"])
            .refuses(words);
    }
    project
        .program("tool")
        .args(["csv", "absent"])
        .refuses("cannot read \"absent\": No such file");
}

#[test]
fn a_file_is_replaced_whole_or_not_at_all() {
    let project = project_with_tool();
    project.write("out/old.csv", "1,2\n");
    fs::set_permissions(
        project.path("out/old.csv"),
        fs::Permissions::from_mode(0o640),
    )
    .unwrap();
    symlink("out/old.csv", project.path("link.csv")).unwrap();

    project
        .program("tool")
        .args(["write", "link.csv", "x"])
        .refuses("the header names 1 columns");
    project
        .command(
            "sh",
            "-c 'trap \"\" XFSZ; ulimit -f 1; ./tool write link.csv x,y'",
        )
        .refuses("File too large");
    project
        .program("tool")
        .args(["write", "absent/new.csv", "x,y"])
        .refuses("cannot write \"absent/new.csv\"");
    assert_eq!(project.read("out/old.csv"), "1,2\n");
    assert_eq!(names_in(&project.path("out")), ["old.csv"]);

    project
        .program("tool")
        .args(["write", "link.csv", "x,y"])
        .prints("");
    assert!(project.read("out/old.csv").starts_with("x,y\n7.0,7.0\n"));
    assert_eq!(
        fs::metadata(project.path("link.csv"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );

    symlink("new.csv", project.path("out/dangling.csv")).unwrap();
    project
        .program("tool")
        .args(["write", "out/dangling.csv", "x,y"])
        .prints("");
    assert_eq!(project.read("out/new.csv"), project.read("out/old.csv"));
}

#[test]
fn a_table_on_standard_output_keeps_its_place() {
    let project = Project::new();
    let steps = r#"printf("before\n"); Csv::writeCsv("/dev/stdout", [1, 2]); printf("after\n");"#;
    project.write(
        "main.sac",
        &format!("use StdIO: all; int main() {{ {steps} return 0; }}"),
    );
    project.saccade("build main.sac -o main").prints("");
    project.program("main").prints("before\n1.0\n2.0\nafter\n");
    project
        .command("sh", "-c '{ echo old; ./main; } > log'")
        .prints("");
    assert_eq!(project.read("log"), "old\nbefore\n1.0\n2.0\nafter\n");
}

#[test]
fn other_programs_do_not_carry_the_file_formats() {
    let project = project_with_tool();
    project.saccade("build main.sac -o main").prints("");
    let knows_npy = |name| {
        fs::read(project.path(name))
            .unwrap()
            .windows(8)
            .any(|bytes| bytes == b"not a .n")
    };
    assert_eq!((knows_npy("tool"), knows_npy("main")), (true, false));
}

#[test]
fn the_shallow_water_example_passes_its_tests() {
    let project = Project::new();
    project.write(
        "water.sac",
        include_str!("../../examples/shallow_water.sac"),
    );
    project
        .saccade("test water.sac")
        .prints("2 passed, 0 failed\n");
}
