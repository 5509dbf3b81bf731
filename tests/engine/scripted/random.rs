//! Over random graphs, edits and failures, the state always accounts for what the provider really holds.

use std::collections::BTreeSet;

use loam::plan::{Plan, PlanMode};
use loam::state::{Mutation, Record, State, Stored};
use loam::value::Value;

use super::cloud::text;
use super::{Bench, attribute};
use crate::graphs::{Graph, seeds};

fn ids(state: &State) -> BTreeSet<String> {
    state.objects.values().map(|object| attribute(object, "id").as_str().unwrap().to_owned()).collect()
}

/// Had the run been killed before any one write, the journal so far would name every object, or doubt it.
fn assert_any_kill_is_survived(bench: &Bench, plan: &Plan) {
    let start = Stored { state: plan.prior_state.clone(), ..Stored::default() };
    let mut written = vec![Record::Begin { lineage: start.state.lineage.clone(), serial: start.state.serial }];
    for (existing, records) in bench.journal.writes.lock().unwrap().iter() {
        let survived = Stored::replay(start.clone(), written.clone()).unwrap();
        let (known, existing) = (ids(&survived.state), BTreeSet::from_iter(existing.iter().cloned()));
        let doubts = |action| survived.in_doubt.iter().filter(|doubt| doubt.action == action).count();
        assert!(existing.difference(&known).count() <= doubts(Mutation::Create), "an object is on no record");
        assert!(known.difference(&existing).count() <= doubts(Mutation::Delete), "a deleted object is still on record");
        written.extend(records.iter().cloned());
    }
}

fn assert_children_were_deleted_first(bench: &Bench) {
    let deleted = std::mem::take(&mut bench.cloud.world().deleted);
    for (position, child) in deleted.iter().enumerate() {
        let parents: Vec<_> = child.get("parents").unwrap().members().filter_map(Value::as_str).collect();
        let early = deleted[..position].iter().find(|parent| parents.contains(&text(parent, "id")));
        assert!(early.is_none(), "{} was deleted after its parent: {:?}", text(child, "name"), bench.mutations());
    }
}

async fn step(bench: &mut Bench, graph: &Graph, turned_round: bool) {
    let main = graph.text("cloud_thing", |block, parents| {
        format!("name = \"{}\"\nsize = {}\nzone = {}\nparents = {parents}", block.name, block.size, block.zone)
    });
    let failing: Vec<String> =
        graph.blocks.iter().filter(|block| block.fails).map(|block| block.name.clone()).collect();
    bench.cloud.world().refused = failing.clone();
    let plan = bench.plan(&main).await.unwrap();
    let errors = bench.apply(&main, &plan).await;
    assert!(errors.lines().all(|error| error.contains("refused")), "{errors}\n{main}");
    assert_eq!(ids(&bench.stored.state), BTreeSet::from_iter(bench.cloud.ids()), "{main}");
    assert_any_kill_is_survived(bench, &plan);
    if !turned_round {
        assert_children_were_deleted_first(bench);
    }
    assert!(!errors.is_empty() || !bench.plan(&main).await.unwrap().has_changes(), "it did not converge:\n{main}");
}

#[tokio::test(flavor = "multi_thread")]
async fn no_object_is_ever_lost() {
    for seed in seeds(0..40) {
        println!("seed {seed}");
        let (mut bench, mut graph, turned_round) = (Bench::default(), Graph::new(seed), seed % 2 == 1);
        for _ in 0..6 {
            step(&mut bench, &graph, turned_round).await;
            graph.edit(turned_round);
        }
        graph.blocks.iter_mut().for_each(|block| block.fails = false);
        bench.options.mode = PlanMode::Destroy;
        step(&mut bench, &graph, turned_round).await;
        assert!(bench.cloud.ids().is_empty());
    }
}
