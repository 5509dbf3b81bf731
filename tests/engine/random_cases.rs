//! Random graphs, edits and failures give the plans and states that OpenTofu gives.

use crate::graphs::{Graph, seeds};

const STEPS: usize = 4;

fn case(seed: u64) -> String {
    let mut graph = Graph::new(seed);
    let mut text = String::new();
    for _ in 0..STEPS {
        // Every other block is replaced when a parent is, and the rest are updated.
        let main = graph.text("terraform_data", |block, parents| {
            let (updating, replacing) = if block.size % 2 == 0 { (parents, "[]") } else { ("[]", parents) };
            let failure = if block.fails { "provisioner \"local-exec\" { command = \"false\" }" } else { "" };
            format!("input = [{}, {updating}]\ntriggers_replace = [{}, {replacing}]\n{failure}", block.size, block.zone)
        });
        let fails = graph.blocks.iter().any(|block| block.fails && block.has_instances());
        text += &format!("-- main.tf --\n{main}== apply ?cycle{}\n", if fails { " !apply" } else { "" });
        graph.edit(false);
    }
    text
}

#[test]
fn random_edits_agree_with_opentofu() {
    crate::scenario::assert_all_agree(seeds(0..8).map(|seed| (format!("seed {seed}"), case(seed))));
}
