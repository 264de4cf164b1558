//! The lines of the user's files, by the names that sites give them.

use std::collections::BTreeMap;

use saccade_ir::Place;
use saccade_syntax::Sources;

pub struct Listing {
    files: BTreeMap<String, Vec<String>>,
}

impl Listing {
    pub fn of(sources: &Sources) -> Self {
        let lines =
            |bytes| String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').lines().map(str::to_owned).collect();
        Self { files: sources.files_read().map(|(path, bytes)| (path.display().to_string(), lines(bytes))).collect() }
    }

    /// `None` for a place in the library.
    pub fn line(&self, place: &Place) -> Option<&str> {
        Some(self.files.get(&*place.file)?.get(place.line as usize - 1)?)
    }
}
