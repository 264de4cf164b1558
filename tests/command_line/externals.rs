use crate::project::{Expect, Project, printing};

fn calling(pragmas: &str) -> String {
    printing(
        &format!("external int scale(int x);\n#pragma linksign [0,1] {pragmas}"),
        "scale(7)",
    )
}

fn compile_scale(project: &Project, factor: i32) {
    project.write(
        "scale.c",
        &format!("int scale(int x) {{ return {factor} * x; }}\n"),
    );
    project
        .command("cc", "-c scale.c -o source/scale.o")
        .prints("");
}

#[test]
fn an_object_is_found_beside_the_source_and_its_change_is_seen() {
    let project = Project::new();
    project.write("source/main.sac", &calling("\n#pragma linkobj \"scale.o\""));
    project
        .saccade("run source/main.sac")
        .refuses("source/scale.o");
    compile_scale(&project, 2);
    project.saccade("run source/main.sac").prints("14\n");
    compile_scale(&project, 3);
    project.saccade("run source/main.sac").prints("21\n");
}

#[test]
fn a_header_is_found_beside_the_source_and_its_change_is_seen() {
    let project = Project::new();
    project.write("main.sac", &calling("\n#pragma header \"scale.h\""));
    project
        .saccade("run main.sac")
        .refuses("cannot find the header `scale.h`");
    for (factor, result) in [(2, "14\n"), (3, "21\n")] {
        project.write(
            "scale.h",
            &format!("static inline int scale(int x) {{ return {factor} * x; }}\n"),
        );
        project.saccade("run main.sac").prints(result);
    }
}

#[test]
fn a_static_library_is_found_and_its_change_is_seen() {
    let project = Project::new();
    project.write("source/main.sac", &calling("\n#pragma linkwith \"scale\""));
    project
        .saccade("sac2c -E source source/main.sac")
        .refuses("cannot find the library `scale`");
    for (factor, result) in [(2, "14\n"), (3, "21\n")] {
        compile_scale(&project, factor);
        project
            .command("ar", "rcs source/libscale.a source/scale.o")
            .prints("");
        project
            .saccade("sac2c -E source source/main.sac")
            .prints("");
        project.program("a.out").prints(result);
    }
}

#[test]
fn an_undefined_external_is_the_users_error() {
    let project = Project::new();
    project.write("main.sac", &calling(""));
    project
        .saccade("run main.sac")
        .refuses("main.sac:5:29: the external `scale` is defined nowhere");
}

#[test]
fn a_header_that_is_broken_or_does_not_fit_is_the_users_error() {
    let project = Project::new();
    project.write("main.sac", &calling("\n#pragma header \"scale.h\""));
    for header in ["int scale(int x, int y);\n", "int other(void);\n"] {
        project.write("scale.h", header);
        project
            .saccade("run main.sac")
            .refuses("the external `scale` does not fit its header `scale.h`");
    }
    project.write("scale.h", "int scale(int x) oops;\n");
    project.saccade("run main.sac").refuses("scale.h:1");
}
