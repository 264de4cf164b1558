//! Starts programs under MPI, for the tests that `SACCADE_TEST_MPIRUN` turns on.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

/// The launcher with its flags, up to the number of processes: `mpirun -n`.
const LAUNCHER: &str = "SACCADE_TEST_MPIRUN";

pub fn is_chosen() -> bool {
    env::var_os(LAUNCHER).is_some()
}

/// One process runs without the launcher, and with two threads. Several cut even small arrays.
pub fn command(program: &OsStr, processes: u32) -> Command {
    if processes == 1 {
        let mut command = Command::new(program);
        command.env("SAC_PARALLEL", "2");
        return command;
    }
    let words =
        shlex::split(&env::var(LAUNCHER).unwrap()).expect("the launcher is a shell's command");
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .arg(processes.to_string())
        .arg(program);
    command.env("SAC_PARALLEL", "1").env("SACCADE_EAGER", "1");
    command
}
