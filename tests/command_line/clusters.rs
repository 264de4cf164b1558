//! What `--mpi` does without MPI. `tests/cluster` runs the programs.

use crate::project::{Expect, Project, printing};

const KINDS: &str = include_str!("../cluster/kinds.sac");

#[test]
fn a_missing_mpi_is_named_with_what_to_install() {
    let project = Project::new();
    project.write("main.sac", &printing("", "1"));
    for command in [
        "build --mpi main.sac",
        "sac2c -t distmem_mpi main.sac",
        "sac2c -t distmem_gasnet_smp main.sac",
    ] {
        project
            .saccade(command)
            .env("MPICC", "no-such-mpicc")
            .refuses("`no-such-mpicc` cannot be found: install MPICH or Open MPI");
    }
    project
        .saccade("build --mpi main.sac")
        .env("MPICC", "false")
        .refuses("cannot compile a program for MPI");
}

#[test]
fn explain_gives_each_layout_and_exchange() {
    let project = Project::new();
    project.write("kinds.sac", KINDS);
    let output = project.saccade("explain --mpi kinds.sac").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let about = |function: &str| {
        let heading = format!("{function}, in kinds.sac");
        text.split("\n\n")
            .find(|part| part.starts_with(&heading))
            .unwrap_or_else(|| panic!("nothing on {function}:\n{text}"))
    };
    for (function, fact) in [
        ("stencil", "halos are exchanged once for several iterations"),
        (
            "sweep",
            "halos of `a` are exchanged while the interior is computed: 1 before and 1 after",
        ),
        ("planes", "cut along axis 1"),
        ("multigrid", "takes and gives its arrays as they are cut"),
        ("product", "`b` goes to all processes one panel at a time"),
        ("pairs", "`b` goes to all processes one panel at a time"),
        ("gram", "each process folds its blocks of rows apart"),
        ("transposed", "`a` is exchanged all to all"),
        ("histogram", "each process folds its blocks of rows apart"),
        ("seidel", "the processes run their rows one after another"),
    ] {
        assert!(about(function).contains(fact), "{}", about(function));
        assert!(!about(function).contains("gathered"), "{}", about(function));
    }
    assert!(
        about("shuffled")
            .contains("`v` is gathered on every process, as its subscript depends on data")
    );
}
