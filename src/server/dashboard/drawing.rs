//! A graph of artifacts as a picture. Arrows point from the left, to what an artifact rests on.

use askama::Template;
use askama::filters::HtmlSafe;

use super::artifacts::Line;
use crate::server::view::{ArtifactGraph, ArtifactNode};

const WIDTH: usize = 196;
const HEIGHT: usize = 46;
/// From one box to the next, across and down.
const COLUMN: usize = WIDTH + 84;
const ROW: usize = HEIGHT + 16;
/// How many characters fit in a box.
const CHARACTERS: usize = 22;

#[derive(Template)]
#[template(path = "drawing.html")]
pub(super) struct Drawing<'a> {
    line: Line<'a>,
    width: usize,
    height: usize,
    boxes: Vec<(usize, usize, &'a ArtifactNode)>,
    /// Each one's path, and whether it is a link and not a read.
    arrows: Vec<(String, bool)>,
}

impl<'a> Drawing<'a> {
    /// `None` if there is no edge to draw. With `dependents`, the first artifact is on the right.
    pub(super) fn of(line: Line<'a>, graph: &'a ArtifactGraph, dependents: bool) -> Option<Self> {
        let place = |key: &str| graph.nodes.iter().position(|node| node.key == key);
        let edges = graph
            .edges
            .iter()
            .filter_map(|it| Some((place(&it.from)?, place(&it.to)?, it.relation.is_some())));
        let edges = Vec::from_iter(edges);
        let outward = Vec::from_iter(
            edges.iter().map(|&(from, to, _)| if dependents { (to, from) } else { (from, to) }),
        );
        let depths = depths(graph.nodes.len(), &outward);
        let deepest = depths.iter().copied().max().filter(|depth| *depth > 0)?;

        let boxes =
            Vec::from_iter(graph.nodes.iter().zip(&depths).enumerate().map(|(at, (node, &depth))| {
                let x = COLUMN * if dependents { deepest - depth } else { depth };
                let row = depths[..at].iter().filter(|it| **it == depth).count();
                // Every other column begins lower, so that an arrow which skips it is not hidden behind its first box.
                (x, ROW * row + depth % 2 * ROW / 2, node)
            }));
        let arrows = Vec::from_iter(edges.iter().map(|&(from, to, is_link)| {
            let ((x1, y1, _), (x2, y2, _)) = (boxes[from], boxes[to]);
            let (x1, y1, y2) = (x1 + WIDTH, y1 + HEIGHT / 2, y2 + HEIGHT / 2);
            let bend = (COLUMN - WIDTH) / 2;
            (format!("M{x1} {y1}C{} {y1} {} {y2} {x2} {y2}", x1 + bend, x2.saturating_sub(bend)), is_link)
        }));
        let height = boxes.iter().map(|(_, y, _)| y + HEIGHT).max()?;
        Some(Self { line, width: deepest * COLUMN + WIDTH, height, boxes, arrows })
    }

    fn short(text: &str) -> String {
        match text.char_indices().nth(CHARACTERS) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.into(),
        }
    }

    /// What a box says under its key, and the class that colours it.
    fn state(node: &ArtifactNode) -> (String, &'static str) {
        match node.artifact.as_ref().map(|artifact| &artifact.by) {
            None => ("absent".into(), "off"),
            _ if node.stale => ("out of date".into(), "warn"),
            Some(None) => ("from outside".into(), "good"),
            Some(Some(job)) => (format!("by {}", job.split(' ').next().unwrap_or_default()), "live"),
        }
    }
}

impl HtmlSafe for Drawing<'_> {}

/// The longest way from the first node to each, leaving out the edges that close a cycle.
fn depths(nodes: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    fn visit(node: usize, edges: &[(usize, usize)], seen: &mut [bool], finished: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[node], true) {
            edges
                .iter()
                .filter(|(from, _)| *from == node)
                .for_each(|&(_, to)| visit(to, edges, seen, finished));
            finished.push(node);
        }
    }

    let (mut finished, mut depths) = (Vec::new(), vec![0; nodes]);
    visit(0, edges, &mut vec![false; nodes], &mut finished);
    while let Some(node) = finished.pop() {
        for &(_, to) in edges.iter().filter(|(from, to)| *from == node && finished.contains(to)) {
            depths[to] = depths[to].max(depths[node] + 1);
        }
    }
    depths
}
