//! The report for a terminal: under each source line, a row for each expression about which there is something to say.

use itertools::Itertools;

use super::remains::Frequency;
use super::report::{Expression, Line, Nest, Report, Storage};
use crate::listing::shorten;

const EXPRESSION_WIDTH: usize = 28;
const DEEPEST_INDENT: usize = 12;
const LINE_WIDTH: usize = 200;

pub fn write(report: &Report) -> String {
    let mut text = String::new();
    let lines = report
        .lines
        .iter()
        .filter(|line| line.expressions.iter().any(Expression::has_facts));
    for ((file, function), lines) in &lines.chunk_by(|line| (&line.file, &line.function)) {
        text += &format!("{function}, in {file}\n");
        for line in lines {
            text += &format!(
                "{:>5} | {}\n",
                line.line,
                shorten(line.text.trim(), LINE_WIDTH)
            );
            text.extend(rows(line).iter().map(|row| format!("          {row}\n")));
        }
        text.push('\n');
    }
    if !report.nests.is_empty() {
        text += "Loop nests\n";
        for nest in &report.nests {
            let indent = "  ".repeat(1 + nest.level.min(DEEPEST_INDENT));
            text += &format!(
                "{indent}{}, at {}:{}\n",
                heading(nest),
                nest.file,
                nest.line
            );
            text.extend(
                decisions(nest)
                    .iter()
                    .map(|decision| format!("{indent}    {decision}\n")),
            );
        }
        text.push('\n');
    }
    text + &summary(report)
}

/// The names of its loops, as a schedule lists them: `with f/a:i,j`.
pub fn heading(nest: &Nest) -> String {
    let mut axes = nest
        .loops
        .iter()
        .filter_map(|name| name.strip_prefix(&nest.name)?.strip_prefix(':'))
        .peekable();
    let colon = if axes.peek().is_some() { ":" } else { "" };
    format!("{} {}{colon}{}", nest.kind, nest.name, axes.join(","))
}

pub fn decisions(nest: &Nest) -> Vec<String> {
    let mut decisions = nest.steps.clone();
    match (&nest.not_parallel, &nest.not_vectorised) {
        (Some(first), Some(second)) if first == second => {
            decisions.push(format!("not parallel or vectorised: {first}"))
        }
        (not_parallel, not_vectorised) => {
            decisions.extend(
                not_parallel
                    .iter()
                    .map(|reason| format!("not parallel: {reason}")),
            );
            decisions.extend(
                not_vectorised
                    .iter()
                    .map(|reason| format!("not vectorised: {reason}")),
            );
        }
    }
    decisions
}

/// The facts of a line, in three columns.
pub fn rows(line: &Line) -> Vec<String> {
    let cells = line
        .expressions
        .iter()
        .filter(|expression| expression.has_facts())
        .map(|expression| {
            (
                shorten(&expression.text, EXPRESSION_WIDTH),
                shorten(&expression.types.join(" or "), EXPRESSION_WIDTH),
                expression.sentences(),
            )
        });
    let cells = cells.collect_vec();
    let text_width = cells
        .iter()
        .map(|cell| cell.0.chars().count())
        .max()
        .unwrap_or_default();
    let type_width = cells
        .iter()
        .map(|cell| cell.1.chars().count())
        .max()
        .unwrap_or_default();
    let mut rows = Vec::new();
    for (text, types, sentences) in &cells {
        let mut subject = (text.as_str(), types.as_str());
        for sentence in sentences {
            let (text, types) = std::mem::take(&mut subject);
            let gap = if type_width == 0 { "" } else { "  " };
            rows.push(format!(
                "{text:text_width$}  {types:type_width$}{gap}{sentence}"
            ));
        }
    }
    rows
}

pub fn summary(report: &Report) -> String {
    let expressions = || report.lines.iter().flat_map(|line| &line.expressions);
    let arrays = expressions()
        .filter(|expression| !expression.storage.is_empty())
        .count();
    let is_stored = |storage: &Storage| matches!(storage, Storage::Stored { .. });
    let stored = expressions()
        .filter(|expression| expression.storage.iter().any(is_stored))
        .count();
    let checks = || expressions().flat_map(|expression| &expression.checks);
    let in_loops = checks()
        .filter(|check| check.frequency == Frequency::InLoop)
        .count();
    format!(
        "Arrays stored: {stored} of {arrays}. Checks left: {}, of which in loops: {in_loops}.\n",
        checks().count()
    )
}
