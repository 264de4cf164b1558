//! The processor that a program is built for, as the C compiler sees it.

use std::fs::File;
use std::io::{BufRead, BufReader};

use saccade_ir::Target;

use super::CCompiler;
use crate::cache::{Cache, Key};
use crate::error::{Error, Result};

#[derive(Hash)]
pub struct Processor {
    /// Selects the processor: `-march=..` or `-mcpu=..`.
    flag: String,
    /// The C compiler's predefined macros under that flag.
    macros: String,
}

impl Processor {
    /// The processor of this name, or else the one that we run on. The C compiler is asked only once.
    pub fn find(name: Option<&str>, compiler: &CCompiler, cache: &Cache) -> Result<Processor> {
        let name = name.unwrap_or("native");
        let key = Key::new("processor", (&compiler.identity, name, this_machine()));
        let answer = cache.remember(&key, || ask(compiler, name))?;
        let answer = String::from_utf8_lossy(&answer);
        let (flag, macros) = answer.split_once('\n').unwrap_or_default();
        Ok(Processor { flag: flag.into(), macros: macros.into() })
    }

    pub(super) fn flags(&self) -> Vec<&str> {
        let mut flags = vec![self.flag.as_str()];
        if self.defines("__AVX512F__") {
            // On some processors clang would cut our vectors in two.
            flags.push("-mprefer-vector-width=512");
        }
        if self.is_for_clang() {
            // Generated code nests as deeply as its source, and clang stops at 256 levels.
            flags.push("-fbracket-depth=20000");
        }
        flags
    }

    pub(super) fn is_for_clang(&self) -> bool {
        self.defines("__clang__")
    }

    fn defines(&self, name: &str) -> bool {
        self.macros.contains(&format!("#define {name} "))
    }

    pub fn target(&self) -> Target {
        // AVX without AVX2 has no 256-bit integer operations, which masks and indices need.
        let vector_bytes = match (self.defines("__AVX512F__"), self.defines("__AVX2__")) {
            (true, _) => 64,
            (false, true) => 32,
            (false, false) => 16,
        };
        let vector_registers = if self.defines("__AVX512F__") || self.defines("__aarch64__") { 32 } else { 16 };
        let fused_multiply_add =
            ["__FMA__", "__AVX512F__", "__ARM_FEATURE_FMA", "__FP_FAST_FMA"].iter().any(|name| self.defines(name));
        Target { vector_bytes, vector_registers, fused_multiply_add, masked_memory: self.defines("__AVX512VL__") }
    }
}

/// The flag on a line of its own, then the macros.
fn ask(compiler: &CCompiler, name: &str) -> Result<Vec<u8>> {
    let machine = compiler.run(compiler.command().arg("-dumpmachine"))?;
    if !machine.status.success() {
        return Err(Error::User(format!("the C compiler `{}` is not gcc or clang", compiler.program.display())));
    }
    let flag = if machine.stdout.starts_with(b"x86_64") { format!("-march={name}") } else { format!("-mcpu={name}") };
    let macros = compiler.run(compiler.command().args([&flag, "-dM", "-E", "-x", "c", "/dev/null"]))?;
    if !macros.status.success() {
        let reason = String::from_utf8_lossy(&macros.stderr);
        return Err(Error::User(format!("the C compiler does not know the processor `{name}` (see --cpu):\n{reason}")));
    }
    Ok([flag.as_bytes(), b"\n", &macros.stdout].concat())
}

/// The model and features of the first core, since unlike machines may share one home folder.
fn this_machine() -> Vec<String> {
    const FIELDS: [&str; 6] = ["model", "cpu family", "flags", "Features", "CPU implementer", "CPU part"];
    let lines = File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
    let first_core = lines.map_while(|line| line.ok().filter(|line| !line.is_empty()));
    first_core.filter(|line| FIELDS.iter().any(|field| line.starts_with(field))).collect()
}
