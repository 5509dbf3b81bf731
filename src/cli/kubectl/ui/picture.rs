//! A graph as SVG, in columns from left to right: each node stands right of all that it depends on.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Html, html};
use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

use crate::cli::kubectl::text;

/// More would not be read, and would be slow to draw.
const MAX_NODES: usize = 300;
const MAX_EDGES: usize = 1500;
/// A wider picture scrolls, since it would shrink too far to be read.
const MAX_SHRUNK_WIDTH: usize = 1200;
const MAX_LETTERS: usize = 36;
const LETTER: usize = 7;
const PADDING: usize = 11;
const HEIGHT: usize = 40;
const ROW: usize = 50;
const GAP: usize = 40;

pub struct Node {
    pub label: String,
    pub note: String,
    pub class: &'static str,
    pub href: String,
}

#[derive(Clone, Copy)]
struct Place {
    x: usize,
    y: usize,
    width: usize,
}

/// Draws the nodes that `edges` join, each of which is a dependent and its dependency.
pub fn draw(nodes: &[Node], edges: &[(usize, usize)]) -> Html {
    let edges: Vec<_> = edges.iter().copied().filter(|&(from, to)| from.max(to) < nodes.len()).collect();
    let joined: BTreeSet<usize> = edges.iter().flat_map(|&(from, to)| [from, to]).collect();
    if joined.len() > MAX_NODES || edges.len() > MAX_EDGES {
        return html! { p .faint { (joined.len()) " nodes with " (edges.len()) " arrows are too many to draw." } };
    }
    let places = place(nodes, &edges, &joined);
    let width = places.values().map(|place| place.x + place.width).max().unwrap_or(0) + 2;
    let height = places.values().map(|place| place.y + HEIGHT).max().unwrap_or(0) + 2;
    html! {
        .picture {
            svg .shrinks[width <= MAX_SHRUNK_WIDTH] width=(width) height=(height)
                viewBox={ "0 0 " (width) " " (height) } role="group" aria-label="Dependencies, from left to right" {
                marker #arrow viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto" {
                    path d="M0 0 8 4 0 8z" {}
                }
                @for (dependent, dependency) in &edges {
                    path .edge d=(curve(places[dependency], places[dependent])) marker-end="url(#arrow)" {}
                }
                @for (&index, Place { x, y, width }) in &places {
                    @let Node { label, note, class, href } = &nodes[index];
                    a .node .(class) href=(href) {
                        title { (text::line(label)) }
                        rect x=(x) y=(y) width=(width) height=(HEIGHT) rx="6" {}
                        text .label x=(x + PADDING) y=(y + 17) { (tail(label)) }
                        text .note x=(x + PADDING) y=(y + 32) { (tail(note)) }
                    }
                }
            }
        }
    }
}

fn place(nodes: &[Node], edges: &[(usize, usize)], joined: &BTreeSet<usize>) -> BTreeMap<usize, Place> {
    let graph = DiGraph::<(), (), usize>::from_edges(edges);
    let upstream = |node: usize| graph.neighbors(node.into()).map(|each| each.index());
    let mut depths = BTreeMap::new();
    // Dependencies come first in this order, and it has no trouble with a cycle.
    for node in tarjan_scc(&graph).into_iter().flatten().map(|node| node.index()) {
        let depth: Option<usize> = upstream(node).filter_map(|each| depths.get(&each).copied()).max();
        depths.insert(node, depth.map_or(0, |depth| depth + 1));
    }
    let mut columns: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    joined.iter().for_each(|node| columns.entry(depths[node]).or_default().push(*node));

    let (mut places, mut x) = (BTreeMap::<usize, Place>::new(), 1);
    for column in columns.into_values() {
        // Each stands level with its dependencies, as far as those above it allow.
        let level = |node: usize| {
            let heights: Vec<_> = upstream(node).filter_map(|each| Some(places.get(&each)?.y)).collect();
            heights.iter().sum::<usize>().checked_div(heights.len()).unwrap_or(0)
        };
        let wanted: BTreeSet<_> = column.iter().map(|&node| (level(node), node)).collect();
        let letters = column.iter().flat_map(|&node| [&nodes[node].label, &nodes[node].note]);
        let width = 2 * PADDING + LETTER * letters.map(|text| tail(text).chars().count()).max().unwrap_or(0);
        let mut free = 1;
        for (level, node) in wanted {
            let y = level.max(free);
            places.insert(node, Place { x, y, width });
            free = y + ROW;
        }
        x += width + GAP;
    }
    places
}

fn curve(from: Place, to: Place) -> String {
    let (x1, y1, x2, y2) = (from.x + from.width, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2);
    format!("M{x1} {y1}C{} {y1} {} {y2} {x2} {y2}", x1 + GAP / 2, x2.saturating_sub(GAP / 2))
}

/// The end of an address says most.
fn tail(label: &str) -> String {
    let label = text::line(label);
    match label.chars().count().saturating_sub(MAX_LETTERS) {
        0 => label,
        excess => std::iter::once('…').chain(label.chars().skip(excess + 1)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn no_nodes_overlap_and_only_a_cycle_points_back() {
        let node = |_| Node { label: "a.b".into(), note: String::new(), class: "", href: String::new() };
        let nodes: Vec<_> = (0..12).map(node).collect();
        for seed in 0..200 {
            let (mut random, cyclic) = (StdRng::seed_from_u64(seed), seed % 2 == 0);
            let edges = (0..20).map(|_| (random.random_range(0..12), random.random_range(0..12)));
            let edges: Vec<(usize, usize)> = edges.filter(|(from, to)| cyclic || from < to).collect();
            let places = place(&nodes, &edges, &edges.iter().flat_map(|&(from, to)| [from, to]).collect());
            assert!(cyclic || edges.iter().all(|(from, to)| places[to].x < places[from].x), "seed {seed}");
            let spots: Vec<_> =
                places.values().map(|place| (place.x, place.y)).collect::<BTreeSet<_>>().into_iter().collect();
            assert_eq!(spots.len(), places.len(), "seed {seed}");
            assert!(spots.windows(2).all(|two| two[0].0 != two[1].0 || two[0].1 + HEIGHT < two[1].1), "seed {seed}");
        }
    }
}
