//! Finds users' modules.
//!
//! Programs are compiled whole, so a module is always read from its source. Where sac2c would leave a module's library
//! we leave a note with the source's path and the flags to preprocess it with. Makefiles wait for that file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, path};

use crate::cache::Inputs;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::{output, words};

/// Tells a note from a library that sac2c left.
const NOTE_TITLE: &str = "Saccade module";

pub struct Found {
    pub source: PathBuf,
    pub preprocessor_flags: Vec<OsString>,
}

/// Adds each place that was tried to `inputs`.
pub fn find(name: &str, options: &Options, inputs: &mut Inputs) -> Option<Found> {
    let mut exists = |path: &PathBuf| {
        inputs.add(path.clone());
        path.is_file()
    };
    let notes = options
        .sac2c
        .module_folders
        .iter()
        .map(|folder| note_path(folder, name, options));
    notes
        .filter(&mut exists)
        .find_map(|note| read_note(&note))
        .or_else(|| {
            let source = options
                .search_folders()
                .map(|folder| folder.join(format!("{name}.sac")))
                .find(exists)?;
            Some(Found {
                source,
                preprocessor_flags: options.preprocessor_flags(),
            })
        })
}

/// Leaves the module that `options` names in `folder`, for later programs to find.
pub fn register(name: &str, folder: &Path, options: &Options, inputs: &Inputs) -> Result<()> {
    // The program may be compiled from another folder.
    let absolute = |path: &PathBuf| path::absolute(path).map_err(Error::cannot("find", path));
    let include_folders = options
        .include_folders
        .iter()
        .map(absolute)
        .collect::<Result<_>>()?;
    let flags = Options {
        include_folders,
        ..options.clone()
    }
    .preprocessor_flags();
    let contents = words::encode(
        [NOTE_TITLE.into(), absolute(&options.source)?.into()]
            .into_iter()
            .chain(flags),
    );

    let note = note_path(folder, name, options);
    let parent = note.parent().expect("a note lies in its target's folder");
    fs::create_dir_all(parent).map_err(Error::cannot("create", parent))?;
    output::write(&note, &contents, output::TEXT, inputs)
}

fn note_path(folder: &Path, name: &str, options: &Options) -> PathBuf {
    folder
        .join("host")
        .join(options.sac2c.target.module_folder())
        .join(format!("lib{name}Mod.so"))
}

fn read_note(path: &Path) -> Option<Found> {
    match &words::decode(&fs::read(path).ok()?)[..] {
        [title, source, flags @ ..] if title == NOTE_TITLE => Some(Found {
            source: source.into(),
            preprocessor_flags: flags.to_vec(),
        }),
        _ => None,
    }
}
