//! The report as one self-contained page. Every element that comes from a source line carries that line's key.

use std::collections::HashMap;

use html_escape::encode_text;
use itertools::Itertools;
use saccade_ir::{Program, Site};

use super::report::Report;
use super::{Stages, dataflow, drawing, text};
use crate::listing::Listing;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub fn write(title: &str, report: &Report, stages: &Stages, listing: &Listing, c: &str) -> String {
    let files = stages
        .lowered
        .sites
        .iter()
        .map(|place| &*place.file)
        .unique()
        .zip(0..)
        .collect();
    let page = Page {
        listing,
        files,
        program: &stages.lowered,
    };
    let pane = |heading: &str, body: String| {
        format!("<section><h2>{heading}</h2><div class=\"pane\">\n{body}</div></section>\n")
    };
    let panes = [
        pane("Source", page.source(report)),
        pane("Generated C", page.c(c)),
        pane("Dataflow as written", page.graphs(&stages.written)),
        pane(
            "Dataflow after optimisation",
            page.graphs(&stages.optimised),
        ),
    ];
    let (title, summary) = (encode_text(title), text::summary(report));
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{title}</title>\n<style>\n{STYLE}</style>\n\
         <header><h1>{title}</h1>{summary}<span class=\"faint\">Click a line or a node to find it in the other panes.</span>\
         </header>\n{}<script>\n{SCRIPT}</script>\n</html>\n",
        panes.concat()
    )
}

struct Page<'a> {
    listing: &'a Listing,
    /// Those that hold code, numbered from the one with `main`.
    files: HashMap<&'a str, usize>,
    program: &'a Program,
}

impl Page<'_> {
    fn link(&self, file: &str, line: u32) -> String {
        self.files
            .get(file)
            .map(|file| format!(" data-line=\"{file}-{line}\""))
            .unwrap_or_default()
    }

    fn link_to(&self, site: Site) -> String {
        self.program
            .site(site)
            .map(|place| self.link(&place.file, place.line))
            .unwrap_or_default()
    }

    fn source(&self, report: &Report) -> String {
        let facts: HashMap<_, _> = report
            .lines
            .iter()
            .map(|line| ((&*line.file, line.line), line))
            .collect();
        let nests = report
            .nests
            .iter()
            .into_group_map_by(|nest| (&*nest.file, nest.line));
        let files = self
            .listing
            .files()
            .filter(|(file, _)| self.files.contains_key(file));
        let mut html = String::new();
        for (file, lines) in files.sorted_by_key(|(file, _)| self.files[file]) {
            html += &format!("<h3>{}</h3>\n", encode_text(file));
            for (number, line) in (1..).zip(lines) {
                let mut rows = facts
                    .get(&(file, number))
                    .map(|line| text::rows(line))
                    .unwrap_or_default();
                for nest in nests.get(&(file, number)).into_iter().flatten() {
                    rows.push(text::heading(nest));
                    rows.extend(
                        text::decisions(nest)
                            .iter()
                            .map(|decision| format!("    {decision}")),
                    );
                }
                let rows = rows
                    .iter()
                    .map(|row| format!("<small>{}</small>", encode_text(row)))
                    .join("");
                html += &format!(
                    "<div{}><i>{number}</i>{}{rows}</div>\n",
                    self.link(file, number),
                    encode_text(line)
                );
            }
        }
        html
    }

    fn c(&self, c: &str) -> String {
        let line = |(number, line): (usize, &str)| {
            let marked = line
                .rsplit_once(saccade_emit::ORIGIN)
                .and_then(|(code, site)| Some((code, site.parse().ok()?)));
            let (code, site) =
                marked.map_or((line, Site::CALLER), |(code, site)| (code, Site(site)));
            format!(
                "<div{}><i>{number}</i>{}</div>\n",
                self.link_to(site),
                encode_text(code)
            )
        };
        (1..).zip(c.lines()).map(line).collect()
    }

    fn graphs(&self, program: &Program) -> String {
        let describe = |site| {
            let source = program
                .site(site)
                .and_then(|place| Some((place.line, self.listing.excerpt(place)?)));
            (
                source
                    .map(|(line, text)| format!("{line}: {text}"))
                    .unwrap_or_default(),
                self.link_to(site),
            )
        };
        let mut html = String::new();
        for function in program
            .functions
            .iter()
            .filter(|function| !function.library && !function.cold)
        {
            let nodes = dataflow::graph(program, function);
            if !nodes.is_empty() {
                html += &format!(
                    "<h3>{}</h3>\n{}",
                    encode_text(&function.name),
                    drawing::draw(&nodes, describe)
                );
            }
        }
        html
    }
}
