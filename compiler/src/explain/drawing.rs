//! Draws a dataflow graph in rows, as SVG. Data flows down.

use html_escape::encode_text;
use saccade_ir::Site;

use super::dataflow::{Kind, Node};
use crate::listing::shorten;

const WIDTH: usize = 168;
const HEIGHT: usize = 36;
const COLUMN: usize = WIDTH + 14;
const ROW: usize = HEIGHT + 22;
const CHARACTERS: usize = 24;

/// `describe` gives a site's source text, and the attributes that link an element to it.
pub fn draw(nodes: &[Node], describe: impl Fn(Site) -> (String, String)) -> String {
    let corners = lay_out(nodes);
    let width = corners
        .iter()
        .map(|corner| corner.0 + COLUMN)
        .max()
        .unwrap_or_default();
    let height = corners
        .iter()
        .map(|corner| corner.1 + HEIGHT + 2)
        .max()
        .unwrap_or_default();
    let mut svg = format!("<svg width=\"{width}\" height=\"{height}\">\n");
    for (node, &(x, y)) in nodes.iter().zip(&corners) {
        for &input in &node.inputs {
            let (from_x, from_y, to_x) = (
                corners[input].0 + WIDTH / 2,
                corners[input].1 + HEIGHT,
                x + WIDTH / 2,
            );
            // An edge that skips rows bulges, or the nodes between its ends would hide it.
            let bulge = if y - from_y > ROW && from_x == to_x {
                WIDTH * 3 / 4
            } else {
                0
            };
            let (start, end) = (
                format!("{} {}", from_x + bulge, from_y + 14),
                format!("{} {}", to_x + bulge, y - 14),
            );
            svg += &format!("<path d=\"M{from_x} {from_y}C{start} {end} {to_x} {y}\"/>\n");
        }
    }
    for (node, (x, y)) in nodes.iter().zip(corners) {
        let (source, link) = describe(node.site);
        let class = match node.kind {
            Kind::Array => "array",
            Kind::Fold => "fold",
            Kind::Loop => "loop",
            Kind::Other => "other",
        };
        svg += &format!(
            "<g class=\"{class}\" transform=\"translate({x} {y})\"{link}><title>{}</title>\
             <rect width=\"{WIDTH}\" height=\"{HEIGHT}\" rx=\"5\"/>\
             <text x=\"6\" y=\"15\">{}</text><text x=\"6\" y=\"29\" class=\"faint\">{}</text></g>\n",
            encode_text(&format!("{}\n{source}", node.title)),
            encode_text(&shorten(&node.title, CHARACTERS)),
            encode_text(&shorten(&source, CHARACTERS)),
        );
    }
    svg + "</svg>\n"
}

/// The top left corner of each node. A node sits just above its first reader, and under its inputs where there is room.
fn lay_out(nodes: &[Node]) -> Vec<(usize, usize)> {
    let mut rows = vec![0; nodes.len()];
    for (number, node) in nodes.iter().enumerate() {
        rows[number] = node
            .inputs
            .iter()
            .map(|&input| rows[input] + 1)
            .max()
            .unwrap_or(0);
    }
    let mut lowest: Vec<Option<usize>> = vec![None; nodes.len()];
    for (number, node) in nodes.iter().enumerate().rev() {
        rows[number] = lowest[number].unwrap_or(rows[number]);
        for &input in &node.inputs {
            lowest[input] = Some(lowest[input].unwrap_or(usize::MAX).min(rows[number] - 1));
        }
    }
    let mut first_free = vec![0; nodes.len()];
    let mut columns: Vec<usize> = Vec::new();
    for (node, &row) in nodes.iter().zip(&rows) {
        let wanted = node
            .inputs
            .iter()
            .map(|&input| columns[input])
            .min()
            .unwrap_or(0);
        let column = wanted.max(first_free[row]);
        first_free[row] = column + 1;
        columns.push(column);
    }
    columns
        .iter()
        .zip(rows)
        .map(|(column, row)| (column * COLUMN + 1, row * ROW + 1))
        .collect()
}
