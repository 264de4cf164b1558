//! Builds `runtime/` into object files, which the compiler embeds beside the runtime's headers. A program is linked with
//! the small runtime, or the one that has `runtime/science` too; and with `runtime/dense` if it factorises matrices,
//! and `runtime/cluster` if it runs under MPI.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// A section for each function would make every link take twice as long. The bitcode in Rust's prebuilt objects is of
/// no use now, and a linker plugin from another LLVM chokes on it.
const PRELINK_SCRIPT: &str = "SECTIONS {
    .text : { *(.text .text.*) }
    .rodata : { *(.rodata .rodata.*) }
    .data.rel.ro : { *(.data.rel.ro .data.rel.ro.*) }
    .gcc_except_table : { *(.gcc_except_table .gcc_except_table.*) }
    /DISCARD/ : { *(.llvmbc) *(.llvmcmd) }
}";

fn main() {
    let runtime = PathBuf::from(variable("CARGO_MANIFEST_DIR")).with_file_name("runtime");
    let out = PathBuf::from(variable("OUT_DIR"));
    let target = variable("TARGET");
    println!("cargo::rerun-if-changed={}", runtime.display());
    println!("cargo::rustc-env=SACCADE_TARGET={target}");

    for (name, symbol) in [
        ("runtime", "sac_run"),
        ("science", "sac_run"),
        ("dense", "sac_dense_lu"),
        ("cluster", "sac_mpi_start"),
    ] {
        let library = build_static_library(name, &runtime, &out, &target);
        prelink(&library, symbol, &out.join(format!("{name}.o")));
    }
    weaken(&out.join("dense.o"));
    weaken(&out.join("cluster.o"));
    list_headers(&runtime.join("include"), &out.join("headers.rs"));
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("cargo sets {name}: {error}"))
}

fn run(command: &mut Command) {
    let status = command
        .status()
        .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}

/// A cargo of its own, because a dependency cannot have another profile than the crate that uses it.
fn build_static_library(name: &str, runtime: &Path, out: &Path, target: &str) -> PathBuf {
    // OUT_DIR is TARGET/PROFILE/build/UNIT/out. Debug, release and clippy each have one, and share the runtime.
    let folder = out
        .ancestors()
        .nth(4)
        .expect("OUT_DIR lies in cargo's target folder")
        .join("embedded");
    run(Command::new(variable("CARGO"))
        .args([
            "rustc",
            "--lib",
            "--crate-type",
            "staticlib",
            "--profile",
            "runtime",
            "--target",
            target,
        ])
        .args(["--package", &format!("saccade-{name}"), "--target-dir"])
        .arg(&folder)
        .current_dir(runtime)
        // The outer cargo holds the lock of a configured build folder.
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        // Lints and instrumentation that were meant for the compiler must not reach users' programs.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("CARGO_ENCODED_RUSTFLAGS", ""));
    folder
        .join(target)
        .join(format!("runtime/libsaccade_{name}.a"))
}

/// Keeps only the library's members that are used, without debug information. The rest is megabytes that each link
/// would search, and holds Rust's own versions of some of libm.
fn prelink(library: &Path, symbol: &str, object: &Path) {
    let script = object.with_extension("ld");
    fs::write(&script, PRELINK_SCRIPT).expect("OUT_DIR is writable");
    run(c_compiler()
        .args([
            "-r",
            "-nostdlib",
            "-Wl,-S,-X",
            &format!("-Wl,-u,{symbol}"),
            "-T",
        ])
        .arg(script)
        .arg(library)
        .arg("-o")
        .arg(object));
}

fn c_compiler() -> Command {
    cc::Build::new()
        .no_default_flags(true)
        .get_compiler()
        .to_command()
}

/// Each object has its own copy of Rust's standard library, and a few of its symbols would clash with the runtime's.
fn weaken(object: &Path) {
    let found = c_compiler()
        .arg("-print-prog-name=objcopy")
        .output()
        .expect("the C compiler has just run");
    run(Command::new(String::from_utf8_lossy(&found.stdout).trim())
        .arg("--weaken")
        .arg(object));
}

fn list_headers(folder: &Path, list: &Path) {
    let entries = fs::read_dir(folder).expect("runtime/include is readable");
    let mut headers: Vec<String> = entries
        .map(|entry| entry.expect("runtime/include is readable"))
        .map(|entry| {
            format!(
                "({:?}, include_bytes!({:?}))",
                entry.file_name(),
                entry.path()
            )
        })
        .collect();
    headers.sort();
    fs::write(list, format!("&[{}]", headers.join(", "))).expect("OUT_DIR is writable");
}
