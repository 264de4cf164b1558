use crate::project::{Expect, Project, names_in};

const WARNINGS: &str = "-Wall -Wextra -Wpedantic -Werror";

/// With the sources of two libraries, and a host that calls both.
fn hosting() -> Project {
    let project = Project::new();
    project.write("kernels.sac", include_str!("../hosts/kernels.sac"));
    project.write("other.sac", "double seven() { return 7.0; }");
    project.write("caller.c", include_str!("../hosts/caller.c"));
    project
}

fn run_caller(project: &Project) {
    project
        .program("caller")
        .env("SAC_PARALLEL", "3")
        .prints(&"hello -1\n".repeat(5));
}

#[test]
fn shared_libraries_serve_c_and_cpp() {
    let project = hosting();
    project.saccade("build --lib kernels.sac").prints("");
    project.saccade("build --lib other.sac").prints("");
    let libraries = "-o caller -L. -lkernels -lother -Wl,-rpath,$ORIGIN -pthread";
    project
        .command("cc", &format!("{WARNINGS} caller.c {libraries}"))
        .prints("");
    run_caller(&project);
    project
        .command(
            "cc",
            &format!("{WARNINGS} -x c -std=c99 -fsyntax-only kernels.h"),
        )
        .prints("");
    if which::which("c++").is_ok() || std::env::var_os("CI").is_some() {
        project
            .command("c++", &format!("{WARNINGS} -x c++ caller.c {libraries}"))
            .prints("");
        run_caller(&project);
    }
    assert!(project.read("kernels.h").contains("The matrix product."));
}

#[test]
fn static_libraries_serve_c_under_the_address_sanitizer() {
    let project = hosting();
    project
        .saccade("build --lib kernels.sac --sanitize -o libkernels.a")
        .prints("");
    project
        .saccade("build --lib other.sac --sanitize -o libother.a")
        .prints("");
    project
        .command(
            "cc",
            "-fsanitize=address,undefined caller.c libkernels.a libother.a -o caller -pthread -lm",
        )
        .prints("");
    run_caller(&project);
}

#[test]
fn only_what_a_module_offers_and_a_host_can_pass_is_in_the_header() {
    let project = Project::new();
    let functions = "external typedef thing;\nint shown(int a) { return a; }\nint hidden(int a) { return a; }\n\
                     int boxed(thing p) { return 1; }\nint free(int a) { return a; }\n";
    project.write(
        "my-lib.sac",
        &format!("module M;\nexport {{shown, boxed, free}};\n{functions}"),
    );
    let (_, warnings) = project.saccade("build --lib my-lib.sac").exits(0);
    assert!(warnings.contains("`boxed` is left out"), "{warnings}");
    let header = project.read("my_lib.h");
    assert!(
        header.contains("int my_lib_shown(") && header.contains("int my_lib_free_("),
        "{header}"
    );
    assert!(
        !header.contains("hidden") && !header.contains("boxed"),
        "{header}"
    );
}

#[test]
fn a_refused_library_writes_nothing() {
    let project = Project::new();
    project
        .saccade("build --lib main.sac")
        .refuses("there is no function for a host to call");
    project.write("2d.sac", "int one() { return 1; }");
    project
        .saccade("build --python 2d.sac")
        .refuses("`2d` is none");
    project.write(
        "open.sac",
        "external int absent();\n#pragma linksign [0]\nint one() { return absent(); }",
    );
    project
        .saccade("build --python open.sac")
        .refuses("the external `absent` is defined nowhere");
    project.write("mine.sac", "int one() { return 1; }");
    project.write("mine.h", "int precious;");
    project
        .saccade("build --lib mine.sac")
        .refuses("the header would overwrite `mine.h`");
    assert_eq!(project.read("mine.h"), "int precious;");
    assert_eq!(
        names_in(&project.path("")),
        ["2d.sac", "main.sac", "mine.h", "mine.sac", "open.sac"]
    );
}

#[test]
fn the_same_name_in_two_folders_gives_two_libraries() {
    let project = Project::new();
    for folder in ["first", "second"] {
        project.write(
            &format!("{folder}/same.sac"),
            &format!("int {folder}() {{ return 1; }}"),
        );
        project
            .saccade("build --lib same.sac")
            .current_dir(project.path(folder))
            .prints("");
        assert!(
            project
                .read(&format!("{folder}/same.h"))
                .contains(&format!("same_{folder}("))
        );
    }
}

#[test]
fn a_recursive_function_runs_on_a_coroutine() {
    let project = Project::new();
    project.write(
        "probes.sac",
        include_str!("../conformance/hosts/probes.sac"),
    );
    project.write(
        "coroutine.c",
        include_str!("../conformance/hosts/coroutine.c"),
    );
    project.saccade("build --lib probes.sac").prints("");
    project
        .command("cc", "coroutine.c -o host -L. -lprobes -Wl,-rpath,$ORIGIN")
        .prints("");
    project.program("host").prints("");
}

#[test]
fn the_tools_take_a_file_without_main() {
    let project = Project::new();
    let functions = "double[n] twice(double[n] a) { return a + a; }\ndouble total(double[n] a) { return sum(a); }";
    project.write("k.sac", &format!("use Array: all;\n{functions}"));
    project.saccade("check k.sac").prints("");
    let (explained, _) = project.saccade("explain k.sac --function total").exits(0);
    assert!(
        explained.contains("total/") && !explained.contains("twice/"),
        "{explained}"
    );
    assert!(
        project
            .saccade("transform k.sac --list")
            .exits(0)
            .0
            .contains("twice/")
    );
    project
        .saccade("explain k.sac --function absent")
        .refuses("no `absent`");
    project.saccade("build k.sac").refuses("has no `main`");
    project.write(
        "k.sac",
        "use Array: all;\nint[3] wrong() { return [1, 2]; }",
    );
    project.saccade("check k.sac").refuses("k.sac:2:");
}

#[test]
fn a_view_stays_in_the_branch_that_knows_its_extents() {
    let project = Project::new();
    let source = "use Array: all;\nuse Complex: all;\n\
                  complex[d:shp] f(complex[d:shp] z) { return { iv -> conj(z[iv]) | iv < shp }; }";
    project.write("views.sac", source);
    project.saccade("build --lib --verify views.sac").prints("");
}
