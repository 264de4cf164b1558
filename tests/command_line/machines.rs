//! Limits and processors that clusters have.

use crate::project::{Expect, Project, SACCADE};

#[test]
fn the_compiler_works_in_a_small_address_space() {
    let project = Project::new();
    project
        .command(
            "sh",
            &format!("-c 'ulimit -v 1000000; exec \"$0\" run main.sac' '{SACCADE}'"),
        )
        .prints("45\n");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_processor_that_lacks_instructions_says_which() {
    // Only AMD's processors of 2012 to 2015 have TBM.
    if !is_x86_feature_detected!("tbm") {
        let (_, message) = Project::new().saccade("run main.sac --cpu bdver2").exits(1);
        assert!(
            message.contains("tbm") && message.contains("which this one lacks"),
            "{message}"
        );
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn masks_that_join_compile_for_the_oldest_processor() {
    let project = Project::new();
    project.write(
        "main.sac",
        include_str!("../golden/condition_that_one_arm_settles.sac"),
    );
    project
        .saccade("run main.sac --cpu x86-64 --tiny-blocks")
        .prints(include_str!("../golden/condition_that_one_arm_settles.out"));
}
