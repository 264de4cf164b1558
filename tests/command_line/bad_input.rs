use std::fs;
use std::os::unix::fs::{FileTypeExt, symlink};

use crate::project::{Expect, Project, module, names_in, printing};

#[test]
fn a_missing_file_or_a_folder_is_named() {
    let project = Project::new();
    project.write("folder/file", "");
    project
        .saccade("run absent.sac")
        .refuses("`absent.sac`: No such file");
    project
        .saccade("check folder")
        .refuses("`folder`: it is not a regular file");
}

#[test]
fn an_error_in_the_source_leaves_the_old_output() {
    let project = Project::new();
    project.write("main.sac", &printing("", "1 +"));
    project.write("main", "old");
    project.saccade("build main.sac").refuses("main.sac:4");
    assert_eq!(project.read("main"), "old");
    assert_eq!(names_in(&project.path("")), ["main", "main.sac"]);
}

#[test]
fn a_module_is_not_a_program() {
    let project = Project::new();
    project.write("Part.sac", &module("Part", "1"));
    project.saccade("run Part.sac").refuses("module");
}

#[test]
fn a_missing_or_false_c_compiler_is_named() {
    let project = Project::new();
    project
        .saccade("build main.sac")
        .env("CC", "no-such-cc")
        .refuses("cannot find the C compiler `no-such-cc`");
    project
        .saccade("build main.sac")
        .env_remove("CC")
        .env("PATH", "/nowhere")
        .refuses("install gcc or clang");
    project
        .saccade("build main.sac")
        .env("CC", "false")
        .refuses("is not gcc or clang");
    assert_eq!(names_in(&project.path("")), ["main.sac"]);
}

#[test]
fn an_unknown_processor_is_named() {
    Project::new()
        .saccade("build main.sac --cpu abacus")
        .refuses("does not know the processor `abacus`");
}

#[test]
fn an_unwritable_output_is_named() {
    let project = Project::new();
    project.write("folder/file", "");
    project
        .saccade("build main.sac -o absent/main")
        .refuses("cannot write `absent/main`: No such file");
    project
        .saccade("build main.sac -o folder")
        .refuses("cannot write `folder`: Is a directory");
    project
        .saccade("build main.sac -o main.sac/main")
        .refuses("cannot write `main.sac/main`: Not a directory");
    assert_eq!(names_in(&project.path("")), ["folder", "main.sac"]);
}

#[test]
fn no_source_is_overwritten() {
    let project = Project::new();
    let source = printing("use Part: all;", "value()");
    project.write("main.sac", &source);
    project.write("Part.sac", &module("Part", "1"));
    symlink("main.sac", project.path("link")).unwrap();
    for output in [
        "main.sac",
        "./main.sac",
        "link",
        "Part.sac",
        "main.sac --emit c",
    ] {
        project
            .saccade(&format!("build main.sac -o {output}"))
            .refuses("would overwrite a source");
    }
    assert_eq!(project.read("main.sac"), source);
}

#[test]
fn a_pipe_as_the_output_stays_a_pipe() {
    let project = Project::new();
    project.command("mkfifo", "pipe").prints("");
    let pipe = project.path("pipe");
    let reader = std::thread::spawn(|| fs::read_to_string(pipe).unwrap());
    project
        .saccade("build main.sac --emit c -o pipe")
        .prints("");
    assert!(
        fs::metadata(project.path("pipe"))
            .unwrap()
            .file_type()
            .is_fifo()
    );
    assert!(reader.join().unwrap().contains("sac_run("));
}

#[test]
fn c_that_does_not_compile_is_our_fault() {
    let project = Project::new();
    let spoiler = project.script(
        "spoiler",
        r#"for word; do case $word in *unit0.c) echo '}' >> "$word";; esac; done; exec cc "$@""#,
    );
    let (_, message) = project
        .saccade("build main.sac")
        .env("CC", spoiler)
        .exits(101);
    assert!(message.starts_with("internal compiler error"), "{message}");
    assert!(!project.path("main").exists());
}
