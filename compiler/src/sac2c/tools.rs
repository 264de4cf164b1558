//! What build systems ask of sac2c besides compiling SaC: its settings (`-C`), and its C compiler (`-cc`).

use std::ffi::OsStr;
use std::iter;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{self, Error, Result};
use crate::options::flag;
use crate::session::Session;
use crate::{output, toolchain};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Compile,
    LinkModule,
    LinkProgram,
}

impl Tool {
    pub fn named(name: &str) -> Result<Tool> {
        match name {
            "ccmod" | "ccrmod" | "ccprog" => Ok(Tool::Compile),
            "ldmod" | "ldrmod" => Ok(Tool::LinkModule),
            "ldprog" => Ok(Tool::LinkProgram),
            _ => Err(Error::User(format!(
                "-cc takes ccmod, ccprog, ldmod or ldprog, not `{name}`"
            ))),
        }
    }

    /// C files find `sacinterface.h`, and their objects suit programs and libraries alike.
    pub fn run(self, session: &Session, files: &[PathBuf], output: Option<&Path>) -> Result<()> {
        let (options, mut command) = (&session.options, session.compiler.command());
        match self {
            Tool::Compile => {
                command
                    .args(["-c", "-O2", "-fPIC"])
                    .args(session.processor.flags());
                command
                    .args(options.preprocessor_flags())
                    .args(&options.sac2c.compiler_flags);
                command
                    .arg(flag("-I", toolchain::unpack_runtime(&session.cache)?))
                    .args(files);
            }
            Tool::LinkModule | Tool::LinkProgram => {
                command
                    .args((self == Tool::LinkModule).then_some("-shared"))
                    .args(files);
                command.args(
                    options
                        .sac2c
                        .library_folders
                        .iter()
                        .map(|folder| flag("-L", folder)),
                );
                command
                    .args(&options.sac2c.linker_flags)
                    .args(["-pthread", "-lm"]);
            }
        }
        let outcome = session
            .compiler
            .run(command.args(output.map(|path| flag("-o", path))))?;
        error::show(&String::from_utf8_lossy(&outcome.stderr));
        if outcome.status.success() {
            Ok(())
        } else {
            Err(Error::User("the C compiler failed".into()))
        }
    }
}

pub fn show_setting(session: &Session, name: &str) -> Result<()> {
    let command = session.compiler.command();
    let compiler = iter::once(command.get_program())
        .chain(command.get_args())
        .map(OsStr::as_bytes);
    let compiler = shlex::bytes::try_join(compiler).expect("a command holds no NUL");
    let settings: [(&str, &[u8]); 15] = [
        ("BACKEND", b"C99"),
        ("CC", &compiler),
        ("CCEXT", b".c"),
        ("CFLAGS", b""),
        ("EXEEXT", b""),
        ("LD", &compiler),
        ("LDFLAGS", b""),
        ("LIB_OUTPUTDIR", b"."),
        ("MODEXT", b".so"),
        ("OBJEXT", b".o"),
        (
            "SBI",
            session.options.sac2c.target.module_folder().as_bytes(),
        ),
        ("TARGET_ENV", b"host"),
        ("TREE_DLLEXT", b".so"),
        ("TREE_OUTPUTDIR", b"."),
        ("VARIANT", b""),
    ];
    let Some((_, value)) = settings
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))
    else {
        let known = settings.map(|(known, _)| known).join(", ");
        return Err(Error::User(format!(
            "-C knows no setting `{name}`, only {known}"
        )));
    };
    output::print(&[value, &b"\n"[..]].concat())
}
