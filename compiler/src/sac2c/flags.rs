//! Reads sac2c's flags. They are long names after one dash, with values attached or following, which clap cannot parse.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroU16;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use super::tools::Tool;
use crate::error::{Error, Result};
use crate::options::{Options, Sac2cTarget};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Action {
    #[default]
    Build,
    EmitC,
    ListDependencies,
    ShowHelp,
    ShowVersion,
    ShowSetting(String),
    /// Runs the C compiler on the user's own files.
    Tool(Tool),
}

#[derive(Debug, Default)]
pub struct Request {
    pub action: Action,
    pub options: Options,
    pub output: Option<PathBuf>,
    pub files: Vec<PathBuf>,
}

/// The flags that take a value. Where one name starts another, the longer stands first.
const WITH_VALUE: &[&str] = &[
    "cppI",
    "cuda_arch",
    "ccflag",
    "cc",
    "Xtc",
    "Xtl",
    "Xp",
    "Xc",
    "Xl",
    "target",
    "check",
    "profile",
    "trace",
    "numthreads",
    "minmtsize",
    "mt_bind",
    "mtmode",
    "linksetsize",
    "sigspec",
    "o",
    "d",
    "C",
    "D",
    "I",
    "L",
    "T",
    "E",
    "t",
    "v",
];

pub fn parse(arguments: &[OsString]) -> Result<Request> {
    let mut request = Request::default();
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let Some(flag) = argument.as_bytes().strip_prefix(b"-") else {
            request.files.push(argument.into());
            continue;
        };
        if request.set_switch(&String::from_utf8_lossy(flag)) {
            continue;
        }
        let unknown = || {
            Error::User(format!(
                "unknown sac2c flag `{}`; -h lists the known ones",
                argument.display()
            ))
        };
        let name = name_before_value(flag).ok_or_else(unknown)?;
        let value = match &flag[name.len()..] {
            [] => arguments
                .next()
                .map(OsString::as_os_str)
                .filter(|value| !value.is_empty() || name.starts_with('X')),
            attached => Some(OsStr::from_bytes(attached)),
        };
        request.set_value(
            name,
            value.ok_or_else(|| Error::User(format!("-{name} needs a value")))?,
        )?;
    }
    request.options.sac2c.module_folders.push(".".into());
    match (&request.action, &request.files[..]) {
        (Action::ShowHelp | Action::ShowVersion | Action::ShowSetting(_), _)
        | (Action::Tool(_), [_, ..]) => {}
        (_, [source]) => request.options.source = source.clone(),
        (_, files) => {
            return Err(Error::User(format!(
                "sac2c takes one source file, not {}",
                files.len()
            )));
        }
    }
    Ok(request)
}

fn name_before_value(flag: &[u8]) -> Option<&str> {
    if flag.starts_with(b"max") {
        let letters = flag
            .iter()
            .take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'_')
            .count();
        return str::from_utf8(&flag[..letters]).ok();
    }
    WITH_VALUE
        .iter()
        .copied()
        .find(|name| flag.starts_with(name.as_bytes()))
}

impl Request {
    /// Whether `flag` is one of those without a value.
    fn set_switch(&mut self, flag: &str) -> bool {
        match flag {
            "c" => self.action = Action::EmitC,
            "M" | "Mlib" => self.action = Action::ListDependencies,
            "h" | "help" | "-help" => self.action = Action::ShowHelp,
            "V" | "VV" | "-version" => self.action = Action::ShowVersion,
            "enforceIEEE" => self.options.strict_float = true,
            "-unchecked" => self.options.unchecked = true,
            "generic" => {
                self.options.cpu = Some(
                    if cfg!(target_arch = "x86_64") {
                        "x86-64"
                    } else {
                        "generic"
                    }
                    .into(),
                )
            }
            "g" | "gg" => self.options.sac2c.compiler_flags.push("-g".into()),
            "ecc" | "mt" | "ssa" | "O" | "O0" | "O1" | "O2" | "O3" => {}
            _ => {
                return ["no", "do"]
                    .iter()
                    .any(|prefix| flag.len() > 2 && flag.starts_with(prefix));
            }
        }
        true
    }

    fn set_value(&mut self, name: &str, value: &OsStr) -> Result<()> {
        let options = &mut self.options;
        match name {
            "o" => self.output = Some(value.into()),
            "D" => options.defines.push(value.into()),
            "I" | "cppI" => options.include_folders.push(value.into()),
            "L" | "T" | "E" => {
                options.sac2c.module_folders.push(value.into());
                options.sac2c.library_folders.push(value.into());
            }
            "Xp" => options.sac2c.preprocessor_flags.extend(split(name, value)?),
            "Xc" | "ccflag" => options.sac2c.compiler_flags.extend(split(name, value)?),
            "Xl" => options.sac2c.linker_flags.extend(split(name, value)?),
            "cc" => self.action = Action::Tool(Tool::named(&value.to_string_lossy())?),
            "C" => self.action = Action::ShowSetting(value.to_string_lossy().into_owned()),
            "t" | "target" => {
                options.sac2c.target = target(&value.to_string_lossy())?;
                options.mpi = options.sac2c.target == Sac2cTarget::Distributed;
            }
            "numthreads" => options
                .sac2c
                .compiler_flags
                .push(format!("-DSAC_DEFAULT_THREADS={}", threads(value)?).into()),
            // Checks are always on, and the others tune or observe sac2c's own passes and run-time system.
            _ => {}
        }
        Ok(())
    }
}

/// sac2c pastes these values into a shell command.
fn split(name: &str, value: &OsStr) -> Result<impl Iterator<Item = OsString>> {
    let words = shlex::bytes::split(value.as_bytes());
    let words =
        words.ok_or_else(|| Error::User(format!("the value of -{name} has an unclosed quote")))?;
    Ok(words.into_iter().map(OsString::from_vec))
}

fn threads(value: &OsStr) -> Result<NonZeroU16> {
    let threads = value.to_str().and_then(|text| text.parse().ok());
    threads.ok_or_else(|| {
        Error::User(format!(
            "-numthreads needs a number of threads, not `{}`",
            value.display()
        ))
    })
}

fn target(name: &str) -> Result<Sac2cTarget> {
    if name == "distmem" || name.starts_with("distmem_") {
        return Ok(Sac2cTarget::Distributed);
    }
    Sac2cTarget::ALL
        .into_iter()
        .find(|target| target.name() == name)
        .ok_or_else(|| {
            let problem = if name.starts_with("cuda") {
                "needs a GPU, for which Saccade makes no code"
            } else {
                "is unknown"
            };
            Error::User(format!(
                "the target `{name}` {problem}; seq, seq_checks and mt_pth all use every core, and distmem_mpi a cluster"
            ))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Request> {
        parse(
            &shlex::split(line)
                .unwrap()
                .into_iter()
                .map(OsString::from)
                .collect::<Vec<_>>(),
        )
    }

    #[test]
    fn values_may_be_attached_or_follow() {
        for line in [
            "-DN=5 -Iinc -tmt_pth -oout a.sac",
            "a.sac -D N=5 -cppI inc -target mt_pth -o out",
        ] {
            let Request {
                options, output, ..
            } = parsed(line).unwrap();
            assert_eq!(options.source, PathBuf::from("a.sac"));
            assert_eq!(options.defines, ["N=5"]);
            assert_eq!(options.include_folders, [PathBuf::from("inc")]);
            assert_eq!(options.sac2c.target, Sac2cTarget::Threaded);
            assert_eq!(output, Some("out".into()));
        }
    }

    #[test]
    fn tuning_flags_swallow_their_values_and_change_nothing() {
        let tuning = "-maxwlur 9 -maxspec20 -noLIR -doawlf -noopt -check ctb -checkp -v 1 -v0 -O3 -trace m -profile c \
                      -maxthreads 8 -mt_bind simple -minmtsize 1 -linksetsize 0 -ecc -cuda_arch sm61 \
                      -d nocleanup -dcccall -Xtl -s -Xtc -O0 a.sac";
        assert_eq!(
            format!("{:?}", parsed(tuning)),
            format!("{:?}", parsed("a.sac"))
        );
    }

    #[test]
    fn flags_for_the_c_compiler_are_split_as_a_shell_would() {
        let request = parsed("-Xc \"-O3 -I'my headers'\" -enforceIEEE a.sac").unwrap();
        assert_eq!(
            request.options.sac2c.compiler_flags,
            ["-O3", "-Imy headers"]
        );
        assert!(request.options.strict_float);
    }

    #[test]
    fn switches_choose_the_processor_the_checks_and_debug_information() {
        let options = parsed("-generic --unchecked -gg a.sac").unwrap().options;
        assert!(options.cpu.is_some() && options.unchecked);
        assert_eq!(options.sac2c.compiler_flags, ["-g"]);
    }
}
