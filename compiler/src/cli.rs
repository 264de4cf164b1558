//! Saccade's own command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use saccade_ir::Marks;

use crate::error::{Error, Result};
use crate::explain::{self, Format};
use crate::options::{Library, Options};
use crate::session::Session;
use crate::steer::{self, Mode};
use crate::{commands, formatting, lsp, output, sac2c, testing, toolchain, tune};

const EXAMPLES: &str = "\
Examples:
  saccade run heat.sac -- 1000 50      compile and run, with two arguments
  saccade build heat.sac -DN=512       make the executable ./heat
  saccade build heat.sac --emit c      print the generated C
  saccade build --lib kernels.sac      make libkernels.so and kernels.h, for C and C++
  saccade build --python kernels.sac   make a module for `import kernels`
  saccade build --mpi heat.sac         make an executable for `mpirun -n 64 ./heat`
  saccade explain heat.sac             see what the optimiser did to each line
  saccade transform heat.sac           try other loop transformations
  saccade tune heat.sac -- 1000 50     let the machine search for faster ones
  make SAC2C='saccade sac2c'           use a Makefile that was written for sac2c

A compiled program uses all cores, unless `-mt N` or SAC_PARALLEL=N says otherwise.
CC names the C compiler: gcc or clang.";

/// A compiler from the array language SaC to multithreaded, vectorised C
#[derive(Parser)]
#[command(name = "saccade", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile a program and run it
    Run {
        #[command(flatten)]
        compilation: Compilation,
        /// The program's arguments; put `--` first if one starts with a dash
        arguments: Vec<OsString>,
    },
    /// Make a stand-alone executable, a C library or a Python module
    Build {
        #[command(flatten)]
        compilation: Compilation,
        /// The result [default: the program's name in this folder; standard output with --emit]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Make libNAME.so and the header NAME.h; with `-o FILE.a`, a static library
        #[arg(long, conflicts_with = "mpi")]
        lib: bool,
        /// Make NAME.abi3.so, a Python module over NumPy arrays, and its types in NAME.pyi
        #[arg(long, conflicts_with_all = ["lib", "mpi"])]
        python: bool,
        /// Stop early, and write this instead of an executable
        #[arg(long, value_name = "WHAT")]
        emit: Option<Emit>,
        /// With `--emit ir`: show the IR after this pass, or after `all` (--timings lists them)
        #[arg(long, value_name = "PASS", requires = "emit")]
        after: Option<String>,
    },
    /// Report the errors of a program, a module or a file of functions, and build nothing
    Check(Source),
    /// Run each `void test_NAME()` of programs or modules
    Test {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Define a macro
        #[arg(short = 'D', value_name = "NAME[=VALUE]", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        defines: Vec<String>,
        /// Look for modules and included files in this folder too
        #[arg(short = 'I', value_name = "FOLDER")]
        include_folders: Vec<PathBuf>,
    },
    /// Set the indentation and spacing of source files
    Fmt(formatting::Arguments),
    /// Serve an editor by the Language Server Protocol, on standard input and output
    Lsp {
        /// Define a macro
        #[arg(short = 'D', value_name = "NAME[=VALUE]", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        defines: Vec<String>,
        /// Look for modules and included files in this folder too
        #[arg(short = 'I', value_name = "FOLDER")]
        include_folders: Vec<PathBuf>,
    },
    /// Show, line by line, what the optimiser did and why
    Explain {
        #[command(flatten)]
        compilation: Compilation,
        /// Print the same as JSON
        #[arg(long)]
        json: bool,
        /// Write a page that links the source, the dataflow graphs and the generated C
        #[arg(long, value_name = "FILE", conflicts_with = "json")]
        html: Option<PathBuf>,
    },
    /// Try transformations and write a schedule; commands come from the terminal or a pipe
    Transform {
        #[command(flatten)]
        compilation: Compilation,
        /// Only list the steps that are legal, those where a run spends most time first
        #[arg(long, conflicts_with = "default")]
        list: bool,
        /// Only print all the steps that the optimiser takes, as a schedule
        #[arg(long)]
        default: bool,
        /// Start from no loop transformation, not from the optimiser's own
        #[arg(long, conflicts_with = "schedule")]
        from_scratch: bool,
        /// The program's arguments, for ranking and `time`; put `--` first if one starts with a dash
        arguments: Vec<OsString>,
    },
    /// Search for a schedule that makes the program faster
    Tune {
        #[command(flatten)]
        compilation: Compilation,
        #[command(flatten)]
        arguments: Box<tune::Arguments>,
    },
    /// Take sac2c's command line, as a link named sac2c does
    #[command(disable_help_flag = true)]
    Sac2c {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Print sacinterface.h, for C functions that are called under `#pragma sacarg`
    Header,
    /// Print a shell's completion script
    Completions { shell: Shell },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Emit {
    /// The generated C
    C,
    /// The intermediate representation
    Ir,
}

#[derive(Args)]
struct Source {
    /// The SaC source
    file: PathBuf,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    defines: Vec<String>,
    /// Look for modules and included files in this folder too
    #[arg(short = 'I', value_name = "FOLDER")]
    include_folders: Vec<PathBuf>,
}

#[derive(Args)]
struct Compilation {
    #[command(flatten)]
    source: Source,
    /// -O0 runs no optional pass; every other level is the default
    #[arg(short = 'O', value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=3))]
    level: Option<u8>,
    /// Drop the run-time checks of indices, shapes and divisors
    #[arg(long)]
    unchecked: bool,
    /// Neither reassociate sums of reals nor fuse multiply-adds
    #[arg(long)]
    strict_float: bool,
    /// Build for a cluster: `mpirun -n P` or `srun` starts the program, and its large arrays are cut among the processes
    #[arg(long, conflicts_with_all = ["schedule", "profile"])]
    mpi: bool,
    /// Build for this processor, by the C compiler's name for it [default: this machine's]
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,
    /// Transform the loops as this file says
    #[arg(long, value_name = "FILE")]
    schedule: Option<PathBuf>,
    /// Compile afresh and show where the time goes
    #[arg(long)]
    timings: bool,
    /// Make the program report its time, calls and allocations for each line and function
    #[arg(long)]
    profile: bool,
    /// Give gdb and perf the SaC files, lines and function names
    #[arg(short = 'g', conflicts_with = "profile")]
    debug: bool,
    /// Of the functions that a file offers to hosts, take only this one, by its name or its whole declaration
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// Shrink blocks and tiles, so that small tests reach their edges
    #[arg(long, hide = true)]
    tiny_blocks: bool,
    /// Verify the IR after every pass
    #[arg(long, hide = true)]
    verify: bool,
    /// Build with the address and undefined-behaviour sanitizers
    #[arg(long, hide = true)]
    sanitize: bool,
}

impl From<Source> for Options {
    fn from(
        Source {
            file,
            defines,
            include_folders,
        }: Source,
    ) -> Options {
        let defines = defines.into_iter().map(OsString::from).collect();
        Options {
            source: file,
            defines,
            include_folders,
            ..Options::default()
        }
    }
}

impl From<Compilation> for Options {
    fn from(flags: Compilation) -> Options {
        Options {
            unoptimised: flags.level == Some(0),
            unchecked: flags.unchecked,
            strict_float: flags.strict_float,
            mpi: flags.mpi,
            cpu: flags.cpu,
            schedule_file: flags.schedule,
            timings: flags.timings,
            marks: match (flags.profile, flags.debug) {
                (true, _) => Marks::Profile,
                (_, true) => Marks::Debug,
                _ => Marks::None,
            },
            functions: flags.functions,
            tiny_blocks: flags.tiny_blocks,
            verify: flags.verify,
            sanitize: flags.sanitize,
            ..flags.source.into()
        }
    }
}

impl Compilation {
    fn of_program_or_library(self) -> Result<Session> {
        Session::new(Options {
            may_lack_main: !self.mpi,
            ..self.into()
        })
    }

    fn for_schedules(self) -> Result<Session> {
        if self.mpi {
            return Err(Error::User(
                "schedules are for one process, so this command does not take --mpi".into(),
            ));
        }
        self.of_program_or_library()
    }
}

impl Cli {
    pub fn execute(self) -> Result<()> {
        match self.command {
            Command::Run {
                compilation,
                arguments,
            } => commands::run(Session::new(compilation.into())?, &arguments),
            Command::Build {
                compilation,
                output,
                lib,
                python,
                emit,
                after,
            } => {
                let mut options = Options::from(compilation);
                if lib || python {
                    let library = if lib {
                        Library::for_c
                    } else {
                        Library::for_python
                    };
                    options.library = Some(library(&options, output.as_deref())?);
                }
                let session = Session::new(options)?;
                match (emit, after) {
                    (Some(Emit::Ir), after) => {
                        commands::emit_ir(session, after.as_deref(), output.as_deref())
                    }
                    (_, Some(_)) => Err(Error::User("--after goes with `--emit ir`".into())),
                    (Some(Emit::C), None) => commands::emit_c(session, output.as_deref()),
                    (None, None) => {
                        let output = output.or_else(|| {
                            session
                                .options
                                .library
                                .as_ref()
                                .map(Library::usual_file_name)
                        });
                        let output =
                            output.unwrap_or_else(|| session.options.program_name().into());
                        commands::build(session, &output)
                    }
                }
            }
            Command::Check(source) => commands::check(Session::new(source.into())?),
            Command::Test {
                files,
                defines,
                include_folders,
            } => {
                let source = |file| Source {
                    file,
                    defines: defines.clone(),
                    include_folders: include_folders.clone(),
                };
                testing::test(files.into_iter().map(source).map(Options::from).collect())
            }
            Command::Explain {
                compilation,
                json,
                html,
            } => {
                let format =
                    html.map_or(if json { Format::Json } else { Format::Text }, Format::Html);
                explain::explain(compilation.of_program_or_library()?, &format)
            }
            Command::Transform {
                compilation,
                list,
                default,
                from_scratch,
                arguments,
            } => {
                let mode = match (list, default) {
                    (true, _) => Mode::List(arguments),
                    (_, true) => Mode::Default,
                    _ => Mode::Converse(arguments),
                };
                steer::transform(compilation.for_schedules()?, mode, from_scratch)
            }
            Command::Tune {
                compilation,
                arguments,
            } => tune::tune(compilation.for_schedules()?, &arguments),
            Command::Sac2c { arguments } => sac2c::main(&arguments),
            Command::Fmt(arguments) => formatting::fmt(&arguments),
            Command::Lsp {
                defines,
                include_folders,
            } => lsp::serve(lsp::Settings {
                defines,
                include_folders,
            }),
            Command::Header => output::print(toolchain::INTERFACE_HEADER),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "saccade", &mut script);
                output::print(&script)
            }
        }
    }
}
