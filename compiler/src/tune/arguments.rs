//! The flags of `saccade tune`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser};
use regex::bytes::Regex;

use super::search::Strategy;
use crate::steer;

#[derive(Args)]
#[command(next_help_heading = "Search")]
pub struct Arguments {
    /// Where the best schedule goes [default: the program's name with .tuned.schedule, in this folder]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Stop after this long, as in 90s or 5m [default: 60s, unless there is --evaluations]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub budget: Option<Duration>,
    /// Stop after this many candidates
    #[arg(long, value_name = "N")]
    pub evaluations: Option<usize>,
    /// Start from no loop transformation, instead of from the default schedule
    #[arg(long, conflicts_with = "schedule")]
    pub from_scratch: bool,
    /// The most steps that are added
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = RangedU64ValueParser::<usize>::new().range(1..=100))]
    pub depth: usize,
    /// Use only these transformations
    #[arg(long, value_name = "NAME,..", value_delimiter = ',', value_parser = PossibleValuesParser::new(steer::names()))]
    pub allow: Vec<String>,
    /// Of the search's random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// How candidates are chosen
    #[arg(long, value_enum, default_value_t = Strategy::Uct)]
    pub strategy: Strategy,
    /// Go on with the last search that had the same program, arguments and flags
    #[arg(long)]
    pub resume: bool,
    /// Print the search tree at the end
    #[arg(long)]
    pub tree: bool,
    /// Minimise the number in this pattern's first group, which the program prints, instead of its run time
    #[arg(long, value_name = "REGEX", value_parser = objective)]
    pub objective: Option<Regex>,
    /// Do not compare the lines of output that match this, such as timings
    #[arg(long, value_name = "REGEX", value_parser = Regex::new)]
    pub mask: Vec<Regex>,
    /// The relative difference that is allowed between printed reals
    #[arg(long, value_name = "X", default_value = "1e-6", value_parser = tolerance)]
    pub tolerance: f64,
    /// The most runs of one candidate; the fastest counts
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = RangedU64ValueParser::<usize>::new().range(1..=1000))]
    pub repeats: usize,
    /// Copy this file or folder too into the folder of the trial runs
    #[arg(long, value_name = "PATH")]
    pub input: Vec<PathBuf>,
    /// The standard input of every run [default: none]
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<PathBuf>,
    /// Build a C library, and time the command that the arguments name
    #[arg(long)]
    pub lib: bool,
    /// The same with a Python module [default for a file without `main`]
    #[arg(long, conflicts_with = "lib")]
    pub python: bool,
    /// The program's arguments; put `--` first if one starts with a dash
    #[arg(help_heading = None)]
    pub arguments: Vec<OsString>,
}

fn objective(text: &str) -> Result<Regex, String> {
    let pattern = Regex::new(text).map_err(|cause| cause.to_string())?;
    if pattern.captures_len() > 1 {
        Ok(pattern)
    } else {
        Err(r"it needs a group, as in 'seconds (\S+)'".into())
    }
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value| (0.0..1.0).contains(value))
        .ok_or("it must be at least 0 and less than 1")
}
