use std::os::unix::fs::symlink;

use crate::project::{Expect, Project, SACCADE, module, printing};

#[test]
fn a_link_named_sac2c_takes_its_flags() {
    let project = Project::new();
    symlink(SACCADE, project.path("sac2c")).unwrap();
    project.write(
        "main.sac",
        &printing(
            "#ifdef SAC_TARGET_mt_pth\n#define T 100\n#endif",
            "T + N + M",
        ),
    );
    let flags = "-maxwlur 9 -check ctb -v1 -O3 -noLIR -t mt_pth main.sac -D N=5 -Xp -DM=20 -Xc -Ofast -mt_bind simple";
    project.command(project.path("sac2c"), flags).prints("");
    project.program("a.out").prints("125\n");
}

#[test]
fn a_compiled_module_is_found_later_with_its_own_macros() {
    let project = Project::new();
    project.write("modules/Part.sac", &module("Part", "N"));
    project.write("src/main.sac", &printing("use Part: all;", "value() + N"));
    project
        .saccade("sac2c src/main.sac -DN=1")
        .refuses("cannot find the module `Part`");

    project.saccade("sac2c modules/Part.sac -DN=10").prints("");
    assert!(project.path("host/seq/libPartMod.so").exists());
    project
        .saccade("sac2c src/main.sac -DN=1 -o first")
        .prints("");
    project.program("first").prints("11\n");

    project
        .saccade("sac2c modules/Part.sac -DN=20 -o lib")
        .prints("");
    project
        .saccade("sac2c main.sac -DN=2 -L ../lib -T ../lib -o ../second")
        .current_dir(project.path("src"))
        .prints("");
    project.program("second").prints("22\n");
}

#[test]
fn a_faulty_module_is_not_registered() {
    let project = Project::new();
    project.write("Part.sac", &module("Part", "missing"));
    project.saccade("sac2c Part.sac").refuses("Part.sac:3");
    assert!(!project.path("host").exists());
}

#[test]
fn c_only_and_dependencies() {
    let project = Project::new();
    project.write("main.sac", &printing("use Part: all;", "value()"));
    project.write("Part.sac", &module("Part", "1"));
    let (rule, _) = project.saccade("sac2c -M main.sac -o 'my main'").exits(0);
    assert!(
        rule.starts_with("my\\ main: ") && rule.ends_with(" Part.sac main.sac\n"),
        "{rule}"
    );
    project.saccade("sac2c -c main.sac").prints("");
    assert!(project.read("a.out.c").contains("sac_run(") && !project.path("a.out").exists());
}

#[test]
fn bad_command_lines_are_refused() {
    let project = Project::new();
    project.saccade("sac2c -tcuda_man main.sac").refuses("GPU");
    project
        .saccade("sac2c -frobnicate main.sac")
        .refuses("unknown sac2c flag `-frobnicate`");
    project
        .saccade("sac2c main.sac -o")
        .refuses("-o needs a value");
    project.saccade("sac2c -O3").refuses("one source file");
    assert!(
        project
            .saccade("sac2c -h")
            .exits(0)
            .0
            .contains("-enforceIEEE")
    );
}

#[test]
fn build_systems_get_settings_and_the_c_compiler() {
    let project = Project::new();
    project.saccade("sac2c -t mt_pth -CSBI").prints("mt-pth\n");
    project.saccade("sac2c -C NONSENSE").refuses("TARGET_ENV");
    project.write(
        "seven.c",
        "#include \"sacinterface.h\"\nint seven(void) { return N; }\n",
    );
    project
        .saccade("sac2c -v0 -noprelude -cc ccmod -Xc -DN=7 -o seven.o seven.c")
        .prints("");
    let head = "external int seven();\n#pragma linksign [0]\n#pragma linkobj \"seven.o\"";
    project.write("main.sac", &printing(head, "seven()"));
    project
        .saccade("sac2c -generic -gg -cuda_arch sm61 -d nocleanup -Xtl -s --unchecked main.sac")
        .prints("");
    project.program("a.out").prints("7\n");
    project
        .saccade("sac2c -cc ccmod seven.c")
        .refuses("seven.c:2:");
}
