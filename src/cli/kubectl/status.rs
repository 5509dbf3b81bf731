//! `status`: the Workspaces, what needs a person, and the tree of dependencies.

use std::collections::BTreeSet;

use kube::ResourceExt;
use kube::api::ListParams;
use serde_json::json;

use super::args::Status;
use super::cluster::Cluster;
use super::fleet::{self, Dependencies, Id, Row, Standing};
use super::listed::AWAITING_APPROVAL;
use super::outline;
use super::text::{self, Paint, Tone};
use crate::api::{Plan, Summary, shorten};
use crate::cli::terminal::{print, table};
use crate::diagnostic::Result;

const MAX_REASON_BYTES: usize = 120;

pub async fn run(cluster: &Cluster, args: &Status, paint: Paint) -> Result<()> {
    let cluster = &cluster.across(args.all_namespaces);
    let labels = ListParams { label_selector: args.selector.clone(), ..ListParams::default() };
    let waiting = ListParams::default().fields(AWAITING_APPROVAL);
    let one = async {
        match &args.name {
            Some(name) => cluster.workspace(name).await.map(|workspace| Some(workspace.name_any())),
            None => Ok(None),
        }
    };
    let (workspaces, plans, one) = futures::join!(cluster.list(&labels), cluster.list(&waiting), one);
    let (mut rows, one) = (fleet::rows(workspaces?.iter(), plans?.iter()), one?);
    let view = View { namespace: (!cluster.everywhere).then_some(&cluster.namespace), paint };
    print(match (args.output, &one) {
        (Some(format), _) => {
            rows.retain(|row| one.as_ref().is_none_or(|name| *name == row.id.name));
            text::data(&json!({"items": rows}), format)?
        }
        (None, Some(name)) => view.one(&rows, name, &cluster.plans_of(name).await?),
        (None, None) if rows.is_empty() => format!("There are no Workspaces in {}.\n", cluster.scope()),
        (None, None) => view.all(&rows),
    });
    Ok(())
}

struct View<'a> {
    /// Names in it are written without it.
    namespace: Option<&'a str>,
    paint: Paint,
}

impl View<'_> {
    fn all(&self, rows: &[Row]) -> String {
        let header = ["NAME", "STATUS", "PLAN", "CHANGES", "AGE", "WHY"].map(String::from).into();
        let cells = rows.iter().map(|row| {
            let why = if row.standing == Standing::Ready { "" } else { &row.message };
            vec![
                self.name(&row.id),
                self.reason(row),
                text::line(row.plan.as_deref().unwrap_or_default()),
                self.counts(row.summary),
                row.since.as_ref().map_or_default(|since| text::age(since.0)),
                text::line(&shorten(why, MAX_REASON_BYTES)),
            ]
        });
        let tally = fleet::tally(rows).map(|(standing, count)| format!("{count} {}", standing.describe().0));
        let table = table([header].into_iter().chain(cells));
        format!("{table}{}\n{}\n", self.tree(&Dependencies::new(rows)), tally.collect::<Vec<_>>().join(", "))
    }

    fn one(&self, rows: &[Row], name: &str, plans: &[Plan]) -> String {
        let Some(row) = rows.iter().find(|row| row.id.name == name) else { return String::new() };
        let name = self.paint.line(Tone::Strong, format_args!("Workspace {}/{name}", row.id.namespace));
        let mut out = format!("{name}: {}\n{}\n", self.reason(row), text::plain(&row.message));
        if let Some(drift) = row.drift.as_ref().filter(|_| row.standing != Standing::Drifted) {
            out += &format!("Drifted: {}\n", text::plain(drift));
        }
        let header = ["PLAN", "PHASE", "CHANGES", "AGE", "BY", "OPTIONS"].map(String::from).into();
        let cells = plans.iter().map(|plan| {
            vec![
                plan.name_any(),
                self.paint.line(fleet::phase_tone(plan.phase()), plan.phase()),
                self.counts(plan.status.as_ref().and_then(|status| status.summary)),
                plan.creation_timestamp().map_or_default(|time| text::age(time.0)),
                text::line(plan.spec.approved_by.as_deref().unwrap_or_default()),
                text::line(&outline::options(plan).join(", ")),
            ]
        });
        if !plans.is_empty() {
            out += &format!("\n{}", table([header].into_iter().chain(cells)));
        }
        out + &self.tree(&Dependencies::new(rows).through(&row.id))
    }

    fn name(&self, id: &Id) -> String {
        let local = self.namespace == Some(&id.namespace);
        text::line(&if local { id.name.clone() } else { format!("{}/{}", id.namespace, id.name) })
    }

    fn reason(&self, row: &Row) -> String {
        self.paint.line(row.standing.describe().1, &row.reason)
    }

    fn counts(&self, summary: Option<Summary>) -> String {
        let each = summary.into_iter().flat_map(fleet::counts).map(|(count, tone)| self.paint.line(tone, count));
        each.collect::<Vec<_>>().join(" ")
    }

    /// Dependents under what they depend on. Each subtree is written once, so a cycle ends.
    fn tree(&self, Dependencies { nodes, edges }: &Dependencies) -> String {
        let mut dependents = vec![Vec::new(); nodes.len()];
        edges.iter().for_each(|&(dependent, upstream)| dependents[upstream].push(dependent));
        let below: BTreeSet<usize> = edges.iter().map(|&(dependent, _)| dependent).collect();
        let roots = (0..nodes.len()).filter(|node| !below.contains(node)).chain(below.iter().copied());
        let (mut out, mut written) = (String::new(), BTreeSet::new());
        for root in roots.filter(|&root| !dependents[root].is_empty()) {
            let mut pending = if written.contains(&root) { vec![] } else { vec![(root, String::new(), "", "")] };
            while let Some((node, indent, branch, trunk)) = pending.pop() {
                let (id, row) = nodes[node];
                let status = row.map_or_else(|| self.paint.line(Tone::Faint, "(not listed)"), |row| self.reason(row));
                let again = !written.insert(node) && !dependents[node].is_empty();
                out += &format!(
                    "{indent}{branch}{}  {status}{}\n",
                    self.name(id),
                    if again { " (see above)" } else { "" }
                );
                for (place, &dependent) in dependents[node].iter().rev().enumerate().filter(|_| !again) {
                    let (branch, next) = if place == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                    pending.push((dependent, format!("{indent}{trunk}"), branch, next));
                }
            }
        }
        if out.is_empty() { out } else { format!("\nDEPENDENCIES\n{out}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(specs: serde_json::Value) -> Vec<Row> {
        let listed = |(name, spec)| json!({"metadata": {"namespace": "a", "name": name}, "spec": spec});
        let all: Vec<_> = specs.as_object().into_iter().flatten().map(listed).collect();
        let all: Vec<_> = serde_json::from_value(all.into()).expect("Workspaces");
        fleet::rows(all.iter(), [].iter())
    }

    #[test]
    fn the_tree_shows_shared_dependents_missing_workspaces_and_cycles() {
        let rows = rows(json!({
            "net": {"dependsOn": [{"name": "dns"}]},
            "db": {"dependsOn": [{"name": "net"}]},
            "app": {"dependsOn": [{"name": "net"}, {"name": "db"}]},
            "cdn": {"dependsOn": [{"name": "app"}]},
            "egg": {"dependsOn": [{"name": "hen"}]},
            "hen": {"dependsOn": [{"name": "egg"}]},
            "alone": {},
        }));
        let view = View { namespace: Some("a"), paint: Paint { color: false } };
        let tree = |dependencies| view.tree(&dependencies).replace("  Unseen", "");
        let expected = "
DEPENDENCIES
dns  (not listed)
└─ net
   ├─ app
   │  └─ cdn
   └─ db
      └─ app (see above)
egg
└─ hen
   └─ egg (see above)
";
        assert_eq!(tree(Dependencies::new(&rows)), expected);
        let through = |name: &str| Dependencies::new(&rows).through(&Id { namespace: "a".into(), name: name.into() });
        assert_eq!(
            tree(through("db")),
            "\nDEPENDENCIES\ndns  (not listed)\n└─ net\n   └─ db\n      └─ app\n         └─ cdn\n"
        );
        assert_eq!(tree(through("alone")), "");
    }
}
