//! What the passes make of small functions. Each test counts what matters and keeps the IR as a snapshot.

mod folding;
mod loops;
mod lowering;
mod nests;

use std::fs;
use std::process::Command;

/// The IR of the function `f` after some pass.
pub struct Ir {
    source: String,
    text: String,
}

impl Ir {
    /// `f` is called as `call` says, where `x` and `y` are vectors, `a` and `b` matrices, and `k` an `int`,
    /// all of sizes that are known only at run time.
    fn after(pass: &str, source: &str, call: &str) -> Self {
        let source = source
            .lines()
            .map(|line| line.strip_prefix("        ").unwrap_or(line))
            .collect::<Vec<_>>()
            .join("\n");
        let program = format!(
            "use Array: all; use StdIO: all; use Math: all; use CommandLine: all;
             int size(int at) {{ return String::toi(argv(at)); }}
             noinline double[d:shp] data(int[d] shp) {{ return genarray(shp, tod(size(9))); }}
             noinline {source}
             int main() {{
                 x = data([size(1)]); y = data([size(2)]); k = size(3);
                 a = data([size(4), size(5)]); b = data([size(6), size(7)]);
                 print({call});
                 return 0;
             }}"
        );
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("case.sac"), program).unwrap();
        // The register tile depends on the processor; these two have 128-bit vectors.
        let cpu = if cfg!(target_arch = "aarch64") {
            "generic"
        } else {
            "x86-64"
        };
        let mut command = Command::new(env!("CARGO_BIN_EXE_saccade"));
        command
            .args([
                "build", "case.sac", "--cpu", cpu, "--emit", "ir", "--after", pass,
            ])
            .current_dir(folder.path());
        let output = command
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let all = String::from_utf8(output.stdout).unwrap();
        let start = all
            .find(" \"f\" noinline")
            .expect("f is a function of its own")
            + 1;
        let length = all[start..].find("\n}\n").unwrap() + 3;
        Self {
            source,
            text: all[start..start + length].to_owned(),
        }
    }

    pub fn optimised(source: &str, call: &str) -> Self {
        Self::after("stored", source, call)
    }

    pub fn lowered(source: &str, call: &str) -> Self {
        Self::after("spares", source, call)
    }

    /// How many statements have this operation.
    pub fn count(&self, operation: &str) -> usize {
        let starts = |line: &&str| {
            line.trim_start().starts_with(operation) || line.contains(&format!("= {operation}"))
        };
        self.text.lines().filter(starts).count()
    }

    pub fn contains(&self, text: &str) -> bool {
        self.text.contains(text)
    }

    pub fn with_source(&self) -> String {
        format!("{}\n\n{}", self.source, self.text)
    }
}
