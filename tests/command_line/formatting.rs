//! `saccade fmt`. The layout itself is tested in its crate, and the golden cases also run formatted.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::project::{Expect, Project, names_in};

const ROUGH: &str = "use Powers:all;\nint f(int x){return x**2+1;}";
const NEAT: &str = "use Powers: all;\nint f(int x) { return x ** 2 + 1; }\n";

fn project() -> Project {
    let project = Project::new();
    project.write("code/rough.sac", ROUGH);
    project.write(
        "lib/Powers.sac",
        "module Powers;\nexport all;\nint ** (int a, int b) { return a; }\n",
    );
    project
}

#[test]
fn a_check_names_the_files_that_would_change() {
    let project = project();
    assert_eq!(
        project.saccade("fmt --check -I lib .").exits(1).1,
        "./code/rough.sac is not formatted\n"
    );
    assert_eq!(project.read("code/rough.sac"), ROUGH);
    project.saccade("fmt -I lib .").prints("");
    assert_eq!(project.read("code/rough.sac"), NEAT);
    project.saccade("fmt --check -I lib .").prints("");
}

#[test]
fn a_pipe_is_formatted() {
    let project = project();
    project
        .saccade("fmt -I lib -")
        .stdin(fs::File::open(project.path("code/rough.sac")).unwrap())
        .prints(NEAT);
}

#[test]
fn links_and_permissions_are_kept() {
    let project = project();
    fs::set_permissions(
        project.path("code/rough.sac"),
        fs::Permissions::from_mode(0o662),
    )
    .unwrap();
    symlink("code/rough.sac", project.path("link.sac")).unwrap();
    project.saccade("fmt -I lib link.sac").prints("");
    assert_eq!(project.read("code/rough.sac"), NEAT);
    assert_eq!(
        fs::metadata(project.path("code/rough.sac"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o662
    );
    assert_eq!(names_in(&project.path("code")), ["rough.sac"]);
}

#[test]
fn a_broken_file_is_left_alone_and_the_others_are_formatted() {
    let project = project();
    project.write("code/broken.sac", "// é\nint f( {return  1;}\n");
    project.saccade("fmt -I lib code").refuses("broken.sac:2:6");
    assert_eq!(
        project.read("code/broken.sac"),
        "// é\nint f( {return  1;}\n"
    );
    assert_eq!(project.read("code/rough.sac"), NEAT);
}

#[test]
fn the_library_and_the_examples_are_formatted() {
    Command::new(env!("CARGO_BIN_EXE_saccade"))
        .args(["fmt", "--check", "../stdlib", "../examples"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .prints("");
}
