//! `saccade test`.

use crate::project::{Expect, Project};

const GEOMETRY: &str = r#"module Geometry;
use Array: all;
export { area };
const double UNIT = 1;
double area(double[2] sides) { return prod(sides) * UNIT; }
void test_square() { assert(area([2, 2]) == 4); }
void test_wrong() { a = area([2, 3]); assert(a == SIDE, "the area is %.1f", a); }
void test_index() { v = [1, 2]; assert(v[2] == 0); }
void test_loop() { for (i = 0; i < Hiding::hideValue(5); i++) assert(i < 3); }
void test_printing() { StdIO::printf("still running\n"); }
void test_helper(int x) { assert(false); }
"#;

#[test]
fn a_failure_ends_only_its_own_test() {
    let project = Project::new();
    project.write("Geometry.sac", GEOMETRY);
    let (output, _) = project.saccade("test -DSIDE=5 Geometry.sac").exits(1);
    let lines: Vec<&str> = output.lines().collect();
    assert_eq!(lines.len(), 5, "{output}");
    assert!(
        lines[0].starts_with("FAILED test_wrong: Geometry.sac:7:")
            && lines[0].contains("the area is 6.0"),
        "{output}"
    );
    assert!(
        lines[1].starts_with("FAILED test_index: Geometry.sac:8:"),
        "{output}"
    );
    assert!(
        lines[2].starts_with("FAILED test_loop: Geometry.sac:9:") && lines[2].contains("i < 3"),
        "{output}"
    );
    assert_eq!(lines[3..], ["still running", "2 passed, 3 failed"]);
}

#[test]
fn the_tests_of_several_files_are_counted_together() {
    let project = Project::new();
    project.write(
        "sums.sac",
        "use Array: all; void test_sum() { assert(sum(iota(4)) == 6); } int main() { return 1; }",
    );
    project.write("broken.sac", "void test_nothing() { x = missing; }");
    project
        .saccade("test sums.sac main.sac")
        .prints("1 passed, 0 failed\n");
    let (output, messages) = project.saccade("test broken.sac sums.sac").exits(1);
    assert_eq!(
        output,
        "FAILED broken.sac: it does not compile\n1 passed, 1 failed\n"
    );
    assert!(messages.contains("missing"), "{messages}");
}

#[test]
fn unchecked_drops_assertions() {
    let project = Project::new();
    project.write(
        "main.sac",
        "int main() { assert(Hiding::hideValue(false)); return 0; }",
    );
    project.saccade("run main.sac").refuses("does not hold");
    project.saccade("run --unchecked main.sac").prints("");
}
