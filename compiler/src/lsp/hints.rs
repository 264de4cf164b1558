//! Inlay hints, at the loops that got no threads or no lanes.
//!
//! They come from `saccade explain --json`. The optimiser takes longer than a keystroke, so a thread of its own waits
//! for it, in a process of its own, on a copy of the open documents.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::{env, thread};

use itertools::Itertools;
use lsp_server::{ErrorCode, Message, RequestId, Response};
use lsp_types::{InlayHint, InlayHintLabel, InlayHintParams, Position, Range};
use serde::Deserialize;

use super::Answer;
use super::documents::{Documents, Lines, Snapshot};

#[derive(Deserialize)]
struct Report {
    nests: Vec<Nest>,
}

#[derive(Deserialize)]
struct Nest {
    file: PathBuf,
    line: u32,
    level: usize,
    not_parallel: Option<String>,
    not_vectorised: Option<String>,
}

struct Job {
    id: RequestId,
    path: PathBuf,
    text: String,
    range: Range,
    snapshot: Snapshot,
}

pub struct Hints(mpsc::Sender<Job>);

impl Hints {
    pub fn start(respond: impl Fn(Message) + Send + 'static) -> Self {
        let (sender, jobs) = mpsc::channel::<Job>();
        thread::spawn(move || {
            // Scrolling asks again for the same text.
            let mut last: Option<(PathBuf, u64, Vec<InlayHint>)> = None;
            while let Ok(first) = jobs.recv() {
                let waiting = [first].into_iter().chain(jobs.try_iter()).collect_vec();
                let newest = waiting.last().map(|job| job.snapshot.edits);
                for job in waiting {
                    if Some(job.snapshot.edits) != newest {
                        let code = ErrorCode::ContentModified as i32;
                        respond(
                            Response::new_err(job.id, code, "the text has changed".into()).into(),
                        );
                        continue;
                    }
                    last.take_if(|(path, edits, _)| {
                        (&*path, *edits) != (&job.path, job.snapshot.edits)
                    });
                    let (.., all) = last
                        .get_or_insert_with(|| (job.path.clone(), job.snapshot.edits, hints(&job)));
                    let is_asked = |hint: &&InlayHint| {
                        (job.range.start.line..=job.range.end.line).contains(&hint.position.line)
                    };
                    respond(
                        Response::new_ok(job.id.clone(), all.iter().filter(is_asked).collect_vec())
                            .into(),
                    );
                }
            }
        });
        Self(sender)
    }

    pub fn ask(&self, id: RequestId, documents: &Documents, asked: InlayHintParams) -> Answer<()> {
        let document = documents.get(&asked.text_document.uri)?;
        let snapshot = documents
            .snapshot(&document.path)
            .map_err(|failure| failure.to_string())?;
        let job = Job {
            id,
            path: document.path.clone(),
            text: document.text.clone(),
            range: asked.range,
            snapshot,
        };
        self.0
            .send(job)
            .map_err(|_| "the thread for hints has ended".into())
    }
}

/// A program with errors has no hints; its diagnostics say why.
fn explain(snapshot: &Snapshot) -> Option<Report> {
    let mut command = Command::new(env::current_exe().ok()?);
    command
        .args(["explain", "--json"])
        .arg(&snapshot.options.source);
    command.args(
        snapshot
            .options
            .defines
            .iter()
            .map(|define| crate::options::flag("-D", define)),
    );
    command.args(
        snapshot
            .options
            .include_folders
            .iter()
            .map(|folder| crate::options::flag("-I", folder)),
    );
    serde_json::from_slice(&command.stdin(Stdio::null()).output().ok()?.stdout).ok()
}

fn hints(job: &Job) -> Vec<InlayHint> {
    let nests = explain(&job.snapshot).map_or(Vec::new(), |report| report.nests);
    let (lines, source) = (Lines::of(&job.text), &job.snapshot.options.source);
    let mut labels = Vec::new();
    // For each level around a nest, whether that loop has threads and whether it has lanes.
    let mut around: Vec<[bool; 2]> = Vec::new();
    for (at, nest) in nests.iter().enumerate() {
        around.truncate(nest.level);
        let within = nests[at + 1..]
            .iter()
            .take_while(|inner| inner.level > nest.level)
            .count();
        let is_inherited = |which: usize| around.iter().any(|outer| outer[which]);
        let no_threads = nest.not_parallel.as_ref().filter(|_| !is_inherited(0));
        // Lanes are for the innermost loop.
        let no_lanes = nest
            .not_vectorised
            .as_ref()
            .filter(|_| !is_inherited(1) && within == 0);
        around.push([nest.not_parallel.is_none(), nest.not_vectorised.is_none()]);
        let label = match (no_threads, no_lanes) {
            _ if nest.file != *source => continue,
            (Some(reason), Some(same)) if reason == same => {
                format!("no threads or lanes: {reason}")
            }
            (Some(threads), Some(lanes)) => format!("no threads: {threads}; no lanes: {lanes}"),
            (Some(reason), None) => format!("no threads: {reason}"),
            (None, Some(reason)) => format!("no lanes: {reason}"),
            (None, None) => continue,
        };
        labels.push((
            nest.line.saturating_sub(1),
            label.replace(&format!("{}:", source.display()), "line "),
        ));
    }
    let hint = |(line, label): (u32, String)| InlayHint {
        position: lines.position(lines.offset(Position::new(line, u32::MAX))),
        tooltip: Some(label.clone().into()),
        label: InlayHintLabel::String(label),
        kind: None,
        text_edits: None,
        padding_left: Some(true),
        padding_right: None,
        data: None,
    };
    labels.into_iter().unique().map(hint).collect()
}
