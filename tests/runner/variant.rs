//! The other ways to build a case. Each runs on a sample, to keep the suite quick.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

use crate::case::Case;
use crate::{launcher, process};

pub struct Variant {
    pub name: &'static str,
    pub flags: &'static [&'static str],
    pub c_compiler: Option<&'static str>,
    /// The sources go through `saccade fmt` first.
    pub is_formatted: bool,
    pub goal: Goal,
    pub needs: Needs,
    /// The sample holds about one case in so many.
    pub one_in: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Run the program, and hold it to its `at most` line too.
    RunWithinLimits,
    Run,
    /// The C is for another processor: it only has to compile.
    CompileOnly,
}

pub enum Needs {
    Nothing,
    /// A processor, which CI cannot install.
    Processor(fn() -> bool),
    /// A C compiler that builds a program with these flags.
    Tools(&'static [&'static str]),
    /// A build of Saccade for Arm, which `SACCADE_TEST_ARM` names. It and its programs run under qemu.
    ArmBuild,
    /// MPI's compiler, and the launcher that `SACCADE_TEST_MPIRUN` names.
    Mpi,
}

const ARM_BUILD: &str = "SACCADE_TEST_ARM";

pub const PLAIN: Variant = Variant {
    name: "",
    flags: &[],
    c_compiler: None,
    is_formatted: false,
    goal: Goal::RunWithinLimits,
    needs: Needs::Nothing,
    one_in: 1,
};
const SAMPLED: Variant = Variant {
    goal: Goal::Run,
    one_in: 8,
    ..PLAIN
};

pub const OTHERS: &[Variant] = &[
    Variant {
        name: "unoptimised",
        flags: &["-O0"],
        one_in: 4,
        ..SAMPLED
    },
    Variant {
        name: "tiny_blocks",
        flags: &["--tiny-blocks"],
        one_in: 4,
        ..SAMPLED
    },
    Variant {
        name: "formatted",
        is_formatted: true,
        one_in: 16,
        ..SAMPLED
    },
    Variant {
        name: "clang",
        c_compiler: Some("clang"),
        needs: Needs::Tools(&[]),
        ..SAMPLED
    },
    Variant {
        name: "gcc_11",
        c_compiler: Some("gcc-11"),
        needs: Needs::Tools(&[]),
        one_in: 16,
        ..SAMPLED
    },
    Variant {
        name: "sanitized",
        flags: &["--sanitize"],
        needs: Needs::Tools(&["-fsanitize=address,undefined"]),
        ..SAMPLED
    },
    Variant {
        name: "vectors_128",
        flags: &["--cpu", "x86-64"],
        needs: Needs::Processor(|| cfg!(target_arch = "x86_64")),
        ..SAMPLED
    },
    Variant {
        name: "vectors_256",
        flags: &["--cpu", "haswell"],
        needs: Needs::Processor(has_avx2),
        ..SAMPLED
    },
    Variant {
        name: "aarch64",
        flags: &["--cpu", "neoverse-n1"],
        c_compiler: Some("aarch64-linux-gnu-gcc"),
        goal: Goal::CompileOnly,
        needs: Needs::Tools(&[]),
        ..SAMPLED
    },
    Variant {
        name: "emulated_arm",
        flags: &["--cpu", "neoverse-n1"],
        c_compiler: Some("aarch64-linux-gnu-gcc"),
        needs: Needs::ArmBuild,
        one_in: 24,
        ..SAMPLED
    },
    Variant {
        name: "mpi",
        flags: &["--mpi"],
        needs: Needs::Mpi,
        one_in: 32,
        ..SAMPLED
    },
    Variant {
        name: "mpi_tiny_blocks",
        flags: &["--mpi", "--tiny-blocks"],
        needs: Needs::Mpi,
        one_in: 32,
        ..SAMPLED
    },
];

fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

impl Variant {
    /// The sample depends on names alone, so a new case moves no other in or out. `SACCADE_TEST_ALL=1` takes all.
    pub fn samples(&self, case: &Case) -> bool {
        // These are sized for the optimiser, or never get as far as C.
        let is_large = case.name.starts_with("examples/");
        let is_refused = case
            .directive("error")
            .is_some_and(|error| error.starts_with("compile"));
        // Formatting may move the line that an error names.
        let may_be_refused = (self.goal == Goal::CompileOnly || self.is_formatted)
            && case.directive("error").is_some();
        let hash = blake3::hash(format!("{}/{}", self.name, case.name).as_bytes());
        let is_drawn = u32::from(hash.as_bytes()[0]) % self.one_in == 0
            || env::var_os("SACCADE_TEST_ALL").is_some();
        let needs_optimiser = (self.flags.contains(&"-O0") || self.flags.contains(&"--mpi"))
            && case.words("flags").iter().any(|flag| flag == "--schedule");
        is_drawn && !needs_optimiser && !is_large && !is_refused && !may_be_refused
    }

    /// Missing tools skip a variant on a developer's machine, and fail it in CI.
    pub fn is_ignored(&self) -> bool {
        match self.needs {
            Needs::Nothing => false,
            Needs::ArmBuild => env::var_os(ARM_BUILD).is_none(),
            Needs::Mpi => !launcher::is_chosen(),
            Needs::Processor(is_present) => !is_present(),
            Needs::Tools(flags) => {
                !env::var("CI").is_ok_and(|ci| ci == "true") && !self.builds_a_program(flags)
            }
        }
    }

    pub fn saccade(&self) -> Command {
        let arm_build = env::var_os(ARM_BUILD).filter(|_| matches!(self.needs, Needs::ArmBuild));
        self.command(&arm_build.unwrap_or(env!("CARGO_BIN_EXE_saccade").into()))
    }

    /// The numbers of threads, or of processes, on which a program runs.
    pub fn widths(&self) -> [u32; 3] {
        if matches!(self.needs, Needs::Mpi) {
            [1, 2, 3]
        } else {
            [1, 2, 5]
        }
    }

    pub fn program(&self, program: &OsStr, width: u32) -> Command {
        if matches!(self.needs, Needs::Mpi) {
            return launcher::command(program, width);
        }
        let mut command = self.command(program);
        command.env("SAC_PARALLEL", width.to_string());
        command
    }

    fn command(&self, program: &OsStr) -> Command {
        if !matches!(self.needs, Needs::ArmBuild) {
            return Command::new(program);
        }
        let mut emulator = Command::new("qemu-aarch64");
        emulator.args(["-cpu", "neoverse-n1"]).arg(program);
        emulator
    }

    fn builds_a_program(&self, flags: &[&str]) -> bool {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(
            folder.path().join("empty.c"),
            "int main(void) { return 0; }\n",
        )
        .unwrap();
        let mut compiler = Command::new(self.c_compiler.unwrap_or("cc"));
        process::succeed(compiler.args(flags).arg("empty.c").current_dir(&folder)).is_ok()
    }
}
