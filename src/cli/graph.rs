//! `graph`: an arrow from each declaration to those that it depends on.

use super::Exit;
use super::args::{Graph, GraphFormat};
use super::session::Session;
use super::terminal::print;
use crate::diagnostic::Result;
use crate::engine::Picture;

pub async fn run(session: Session<'_>, args: &Graph) -> Result<Exit> {
    let picture = session.run.graph(session.load()?).await?;
    print(match args.format {
        GraphFormat::Dot => dot(&picture),
        GraphFormat::Mermaid => mermaid(&picture),
    });
    Ok(Exit::Success)
}

fn dot(Picture { nodes, edges }: &Picture) -> String {
    let names: Vec<String> = nodes.iter().map(|name| format!("\"{}\"", name.replace('"', "\\\""))).collect();
    let nodes = names.iter().map(|name| format!("  {name};\n"));
    let edges = edges.iter().map(|&(from, to)| format!("  {} -> {};\n", names[from], names[to]));
    format!("digraph {{\n  rankdir = \"RL\";\n  node [shape = box];\n{}}}\n", nodes.chain(edges).collect::<String>())
}

fn mermaid(Picture { nodes, edges }: &Picture) -> String {
    let nodes =
        nodes.iter().enumerate().map(|(index, name)| format!("  n{index}[\"{}\"]\n", name.replace('"', "#quot;")));
    let edges = edges.iter().map(|(from, to)| format!("  n{from} --> n{to}\n"));
    format!("flowchart RL\n{}", nodes.chain(edges).collect::<String>())
}
