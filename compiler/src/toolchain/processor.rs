//! The processor that a program is built for, as the C compiler sees it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use itertools::Itertools;
use saccade_ir::Machine;

use super::{CCompiler, includes};
use crate::cache::{Cache, Key};
use crate::error::{Error, Result};
use crate::words;

const OLDEST_GCC: u32 = 10;
const OLDEST_CLANG: u32 = 14;

/// A kind of C compiler, with its major version.
#[derive(Clone, Copy)]
pub(super) enum Family {
    Gcc(u32),
    Clang(u32),
}

#[derive(Hash)]
pub struct Processor {
    /// Selects the processor: `-march=..` or `-mcpu=..`.
    flag: String,
    /// The C compiler's predefined macros under that flag.
    macros: String,
    /// Where the C compiler looks for headers unasked.
    pub(super) include_folders: Vec<PathBuf>,
    /// The bytes of its three caches, which are known only for the processor that we run on.
    caches: [Option<i64>; 3],
}

impl Processor {
    /// The processor of this name, or else the one that we run on. The C compiler is asked only once.
    pub fn find(name: Option<&str>, compiler: &CCompiler, cache: &Cache) -> Result<Processor> {
        let name = name.unwrap_or("native");
        let key = Key::new("processor", (&compiler.identity, name, this_machine()));
        let mut answer = words::decode(&cache.remember(&key, || ask(compiler, name))?).into_iter();
        let mut text = || {
            answer
                .next()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        let (flag, macros) = (text(), text());
        let caches = [1, 2, 3].map(|level| cache_bytes(level).filter(|_| name == "native"));
        let processor = Processor {
            flag,
            macros,
            caches,
            include_folders: answer.map(PathBuf::from).collect(),
        };
        let found = match processor.family() {
            Family::Gcc(version @ ..OLDEST_GCC) => format!("gcc {version}"),
            Family::Clang(version @ ..OLDEST_CLANG) => format!("clang {version}"),
            _ => return Ok(processor),
        };
        Err(Error::User(format!(
            "the C compiler `{}` is {found}, and Saccade needs gcc {OLDEST_GCC} or clang {OLDEST_CLANG}, or a later \
             one: name it in the CC variable",
            compiler.program.display()
        )))
    }

    pub fn flags(&self) -> Vec<&str> {
        let mut flags = vec![self.flag.as_str()];
        if self.defines("__AVX512F__") {
            // On some processors clang would cut our vectors in two.
            flags.push("-mprefer-vector-width=512");
        }
        if let Family::Clang(_) = self.family() {
            // Generated code nests as deeply as its source, and clang stops at 256 levels.
            flags.push("-fbracket-depth=20000");
        } else if self.defines("__SSE2__") && !self.defines("__SSE4_2__") {
            // Where paths with masks of 64-bit lanes join, gcc 12 wants a comparison that SSE2 lacks, and crashes.
            flags.push("-fno-thread-jumps");
        }
        flags
    }

    /// Defines what `sac_check_processor` tests: the macros that may stand for an extension of the instruction set.
    pub(super) fn extensions_flag(&self) -> String {
        let switches = self
            .macros
            .lines()
            .filter_map(|line| line.strip_prefix("#define ")?.strip_suffix(" 1"));
        let is_extension = |name: &&str| {
            name.starts_with("__ARM_FEATURE_")
                || name.ends_with("__") && !name.contains(char::is_lowercase)
        };
        format!(
            "-DSAC_EXTENSIONS=\"{}\"",
            switches.filter(is_extension).format(",")
        )
    }

    pub(super) fn family(&self) -> Family {
        let number = |name| self.definition(name).and_then(|text| text.parse().ok());
        match number("__clang_major__") {
            Some(version) => Family::Clang(version),
            None => Family::Gcc(number("__GNUC__").unwrap_or(0)),
        }
    }

    fn definition(&self, name: &str) -> Option<&str> {
        let (_, rest) = self.macros.split_once(&format!("#define {name} "))?;
        rest.lines().next()
    }

    fn defines(&self, name: &str) -> bool {
        self.definition(name).is_some()
    }

    pub fn machine(&self) -> Machine {
        // AVX without AVX2 has no 256-bit integer operations, which masks and indices need.
        let vector_bytes = match (self.defines("__AVX512F__"), self.defines("__AVX2__")) {
            (true, _) => 64,
            (false, true) => 32,
            (false, false) => 16,
        };
        let vector_registers = if self.defines("__AVX512F__") || self.defines("__aarch64__") {
            32
        } else {
            16
        };
        let fused_multiply_add = [
            "__FMA__",
            "__AVX512F__",
            "__ARM_FEATURE_FMA",
            "__FP_FAST_FMA",
        ]
        .iter()
        .any(|name| self.defines(name));
        let usual = Machine::default();
        let [first, second, last] = self.caches;
        Machine {
            vector_bytes,
            vector_registers,
            fused_multiply_add,
            masked_loads: self.defines("__AVX2__"),
            masked_stores: self.defines("__AVX512VL__"),
            first_cache: first.unwrap_or(usual.first_cache),
            second_cache: second.unwrap_or(usual.second_cache),
            // A larger one is shared with many cores, which other work may have.
            last_cache: last.map_or(usual.last_cache, |bytes| bytes.min(usual.last_cache)),
        }
    }
}

/// The bytes of this machine's data cache at a level, as Linux gives them.
fn cache_bytes(level: u32) -> Option<i64> {
    (0..8).find_map(|index| {
        let read = |name| {
            std::fs::read_to_string(format!(
                "/sys/devices/system/cpu/cpu0/cache/index{index}/{name}"
            ))
            .ok()
        };
        if read("level")?.trim() != level.to_string() || read("type")?.trim() == "Instruction" {
            return None;
        }
        Some(
            read("size")?
                .trim()
                .strip_suffix('K')?
                .parse::<i64>()
                .ok()?
                << 10,
        )
    })
}

/// The flag, the macros, and then the folders of headers.
fn ask(compiler: &CCompiler, name: &str) -> Result<Vec<u8>> {
    let machine = compiler.run(compiler.command().arg("-dumpmachine"))?;
    if !machine.status.success() {
        return Err(Error::User(format!(
            "the C compiler `{}` is not gcc or clang",
            compiler.program.display()
        )));
    }
    let flag = if machine.stdout.starts_with(b"x86_64") {
        format!("-march={name}")
    } else {
        format!("-mcpu={name}")
    };
    let preprocess = |flags: &[&str]| {
        compiler.run(
            compiler
                .command()
                .args(flags)
                .args(["-E", "-x", "c", "/dev/null"]),
        )
    };
    let macros = preprocess(&[&flag, "-dM", "-v"])?;
    if !macros.status.success() {
        let reason = preprocess(&[&flag])?.stderr;
        let reason = String::from_utf8_lossy(&reason);
        return Err(Error::User(format!(
            "the C compiler does not know the processor `{name}` (see --cpu):\n{reason}"
        )));
    }
    let folders = includes::listed_folders(&macros.stderr);
    Ok([
        words::encode([&flag, &*String::from_utf8_lossy(&macros.stdout)]),
        words::encode(folders),
    ]
    .concat())
}

/// The model and features of the first core, since unlike machines may share one home folder.
fn this_machine() -> Vec<String> {
    const FIELDS: [&str; 6] = [
        "model",
        "cpu family",
        "flags",
        "Features",
        "CPU implementer",
        "CPU part",
    ];
    let lines = File::open("/proc/cpuinfo")
        .into_iter()
        .flat_map(|file| BufReader::new(file).lines());
    let first_core = lines.map_while(|line| line.ok().filter(|line| !line.is_empty()));
    first_core
        .filter(|line| FIELDS.iter().any(|field| line.starts_with(field)))
        .collect()
}
