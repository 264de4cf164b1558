//! Lays the optimiser's remarks out under the source lines that they concern.

use std::collections::HashMap;

use itertools::Itertools;
use saccade_ir::{Program, Remarks};
use saccade_syntax::Sources;

pub fn report(program: &Program, remarks: &Remarks, sources: &Sources) -> String {
    let texts: Vec<_> = sources.files_read().map(|(path, bytes)| (path, String::from_utf8_lossy(bytes))).collect();
    let files: HashMap<String, Vec<&str>> = texts
        .iter()
        .map(|(path, text)| (path.display().to_string(), text.trim_start_matches('\u{feff}').lines().collect()))
        .collect();
    let placed = remarks.sorted().into_iter().filter_map(|remark| Some((program.site(remark.site)?, remark.text)));
    let placed = placed.sorted_by_key(|(at, _)| (&at.file, at.line, at.column));

    let mut report = String::new();
    for ((file, number), remarks) in &placed.chunk_by(|(at, _)| (&*at.file, at.line)) {
        // The library's lines are not the user's.
        let Some(line) = files.get(file).and_then(|lines| lines.get(number as usize - 1)) else { continue };
        report += &format!("{file}:{number}\n  | {line}\n");
        for (column, text) in remarks.map(|(at, text)| (at.column, text)).unique() {
            let blank = |character| if character == '\t' { '\t' } else { ' ' };
            let indent: String = line.chars().take(column as usize - 1).map(blank).collect();
            report += &format!("  | {indent}^ {text}\n");
        }
        report.push('\n');
    }
    report
}
