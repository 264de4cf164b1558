//! sac2c's command line, so that existing Makefiles work.

mod flags;
mod tools;

use std::ffi::OsString;
use std::path::Path;

use itertools::Itertools;

use crate::error::Result;
use crate::session::Session;
use crate::{commands, modules, output, pipeline};
use flags::{Action, Request};

const HELP: &str = "\
Saccade with sac2c's command line

Usage: sac2c [FLAGS] FILE

  -o FILE                     the program [a.out]; for a module, the folder to register it in [.]
  -D X[=V]  -I DIR  -cppI DIR macros, and folders of included files and modules
  -L DIR  -T DIR  -E DIR      folders of compiled modules and C libraries
  -Xp  -Xc  -Xl FLAGS  -g -gg for the preprocessor, the C compiler and the linker
  -t seq|seq_checks|mt_pth    the target; each uses all cores
  -numthreads N               the threads to use, unless -mt N or SAC_PARALLEL says otherwise
  -enforceIEEE                neither reassociate sums of reals nor fuse multiply-adds
  -generic                    build for any processor of this architecture
  --unchecked                 drop the run-time checks
  -cc ccmod|ldmod|ldprog      compile C files, or link objects, with the C compiler
  -C NAME                     print a setting, such as CC, SBI or TARGET_ENV
  -c                          write the C only, to the program's name with .c added
  -M                          print a Make rule with the files that the source reads
  -V  -h                      the version; this text

Accepted, and without effect: -check X, -ecc, -O3, -v N, -profile X, -trace X, -minmtsize N,
-mt_bind X, -linksetsize N, -cuda_arch X, -Xtc FLAGS, -Xtl FLAGS, -d X, -noXYZ, -doXYZ, -maxXYZ N.
";

pub fn main(arguments: &[OsString]) -> Result<()> {
    let Request {
        action,
        options,
        output,
        files,
    } = flags::parse(arguments)?;
    let program = output.clone().unwrap_or_else(|| "a.out".into());
    match action {
        Action::ShowHelp => output::print(HELP.as_bytes()),
        Action::ShowVersion => {
            output::print(concat!("saccade ", env!("CARGO_PKG_VERSION"), "\n").as_bytes())
        }
        Action::ShowSetting(name) => tools::show_setting(&Session::new(options)?, &name),
        Action::Tool(tool) => tool.run(&Session::new(options)?, &files, output.as_deref()),
        Action::ListDependencies => list_dependencies(Session::new(options)?, &program),
        Action::Build | Action::EmitC => {
            let mut session = Session::new(options)?;
            match pipeline::enter(|| pipeline::check(&mut session))? {
                Some(name) => modules::register(
                    &name,
                    &output.unwrap_or_default(),
                    &session.options,
                    &session.inputs,
                ),
                None if action == Action::Build => commands::build(session, &program),
                None => commands::emit_c(session, Some(&program.with_added_extension("c"))),
            }
        }
    }
}

fn list_dependencies(mut session: Session, program: &Path) -> Result<()> {
    pipeline::enter(|| pipeline::check(&mut session))?;
    let escaped = |path: &Path| {
        path.display()
            .to_string()
            .replace('$', "$$")
            .replace(' ', "\\ ")
            .replace('#', "\\#")
    };
    let files = session
        .inputs
        .paths()
        .filter(|path| path.exists())
        .map(escaped)
        .join(" ");
    output::print(format!("{}: {files}\n", escaped(program)).as_bytes())
}
