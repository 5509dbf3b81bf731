//! `dependsOn` and `outputRef`: whether the Workspaces that one waits for are ready, and whether they wait for it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kube::Api;

use super::context::{Key, Scope, locked};
use super::decide::Obstacle;
use super::error::{Result, call};
use super::references::Kind;
use crate::api::{Links, Reason, Workspace};

/// All that a Workspace depends on, directly or not. `None` for one that is not there, or cannot be read.
pub struct Upstream(BTreeMap<Key, Option<Workspace>>);

impl Upstream {
    pub async fn read(scope: Scope<'_>, workspace: &Workspace) -> Result<Self> {
        let (mut upstream, mut unread) = (Self(BTreeMap::new()), named_by(workspace));
        while let Some(key) = unread.pop() {
            if key == *scope.key || upstream.0.contains_key(&key) {
                continue;
            }
            locked(&scope.context.references).add_in(scope.key, &key.namespace, (Kind::Workspace, key.name.clone()));
            let api = Api::<Workspace>::namespaced(scope.context.client.clone(), &key.namespace);
            let found = match call("read a dependency", api.get_opt(&key.name)).await {
                Err(error) if error.is_unreadable() => None,
                // A controller that serves one namespace may read no other.
                Err(error) if error.code() == Some(403) && key.namespace != scope.key.namespace => None,
                other => other?,
            };
            unread.extend(found.iter().filter(|it| is_open_to(it, scope.key)).flat_map(named_by));
            upstream.0.insert(key, found);
        }
        Ok(upstream)
    }

    /// Only if `reader` may know of it.
    pub fn get(&self, key: &Key, reader: &Key) -> Option<&Workspace> {
        self.0.get(key)?.as_ref().filter(|found| is_open_to(found, reader))
    }

    pub fn awaited(&self, workspace: &Workspace) -> Option<Obstacle> {
        let own = Key::of(workspace);
        if let Some(cycle) = self.cycle(workspace) {
            let names: Vec<_> = cycle.iter().map(|key| key.seen_from(&own)).collect();
            let message = format!("dependsOn and outputRef form a cycle: {}. Remove one of these.", names.join(" -> "));
            return Some(Obstacle { reason: Reason::DependencyCycle, message });
        }
        named_by(workspace).into_iter().find_map(|key| {
            let why = match self.get(&key, &own) {
                Some(dependency) => unready(dependency)?,
                None if key.namespace == own.namespace => "does not exist".into(),
                // Alike, so that nobody learns what another namespace has.
                None => format!("does not exist, or has no {} in spec.outputs.allowedNamespaces", own.namespace),
            };
            let message = format!("Waiting for Workspace {}, which {why}.", key.seen_from(&own));
            Some(Obstacle { reason: Reason::DependencyNotReady, message })
        })
    }

    /// The shortest way from the Workspace back to itself.
    fn cycle(&self, workspace: &Workspace) -> Option<Vec<Key>> {
        let own = Key::of(workspace);
        let (mut seen, mut queue) = (BTreeSet::new(), VecDeque::from([(workspace, vec![own.clone()])]));
        while let Some((last, path)) = queue.pop_front() {
            for key in named_by(last).into_iter().filter(|key| seen.insert(key.clone())) {
                let longer = [&path[..], std::slice::from_ref(&key)].concat();
                if key == own {
                    return Some(longer);
                }
                queue.extend(self.get(&key, &own).map(|next| (next, longer)));
            }
        }
        None
    }
}

fn named_by(workspace: &Workspace) -> Vec<Key> {
    let (links, own) = (Links::from(&workspace.spec), Key::of(workspace));
    links
        .upstream(&own.namespace)
        .map(|(namespace, name)| Key { namespace: namespace.into(), name: name.into() })
        .collect()
}

fn is_open_to(workspace: &Workspace, reader: &Key) -> bool {
    workspace.metadata.namespace.as_ref() == Some(&reader.namespace)
        || workspace.allowed_namespaces().contains(&reader.namespace)
}

/// A suspended Workspace will not change, so one that has been applied to its last round holds nobody up. Nor does
/// one that has only drifted.
fn unready(dependency: &Workspace) -> Option<String> {
    if dependency.is_being_deleted() {
        return Some("is being deleted".into());
    }
    let Some((status, ready)) = dependency.present_status().and_then(|status| Some((status, status.ready()?))) else {
        return Some("has yet to be planned".into());
    };
    let has_applied = status.last_applied_plan.is_some() || status.resource_count > Some(0);
    let rests = Reason::Suspended.is_of(ready) && has_applied && status.deferred.is_none();
    let has_only_drifted =
        status.drifted().is_some_and(|it| Reason::DriftFound.is_of(it)) && !Reason::Applying.is_of(ready);
    (ready.status != "True" && !rests && !has_only_drifted).then(|| format!("is not ready ({})", ready.reason))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each is a name, what it depends on, and its reason, with that of `Drifted` after a plus. The first is judged.
    fn check(all: &[(&str, &[&str], &str)]) -> String {
        let mut all = all.iter().map(|(name, on, reasons)| {
            let conditions = ["Ready", "Drifted"].into_iter().zip(reasons.split('+')).map(|(kind, reason)| {
                let (status, at) = (if reason == "UpToDate" { "True" } else { "False" }, "2030-01-01T00:00:00Z");
                json!({"type": kind, "status": status, "reason": reason, "message": "", "lastTransitionTime": at})
            });
            serde_json::from_value::<Workspace>(json!({
                "metadata": {"name": name, "namespace": "team", "generation": if reasons.is_empty() { 2 } else { 1 }},
                "spec": {"source": {}, "dependsOn": on.iter().map(|name| json!({"name": name})).collect::<Vec<_>>()},
                "status": {"observedGeneration": 1, "conditions": conditions.collect::<Vec<_>>(), "resourceCount": 1},
            }))
            .unwrap()
        });
        let first = all.next().unwrap();
        let upstream = Upstream(all.map(|each| (Key::of(&each), Some(each))).collect());
        upstream.awaited(&first).map_or("free".into(), |it| it.message)
    }

    #[test]
    fn a_workspace_waits_for_what_it_names_and_sees_its_own_cycles() {
        const READY: &str = "UpToDate";
        for (found, expected) in [
            (check(&[("a", &["b", "c"], ""), ("b", &["c"], READY), ("c", &[], "Suspended")]), "free"),
            (check(&[("a", &["b"], "")]), "b, which does not exist"),
            (check(&[("a", &["b"], ""), ("b", &[], "")]), "yet to be planned"),
            (check(&[("a", &["b"], ""), ("b", &[], "Applying+DriftFound")]), "not ready (Applying)"),
            (check(&[("a", &["b"], ""), ("b", &[], "AwaitingApproval+DriftFound")]), "free"),
            (check(&[("a", &["b"], ""), ("b", &[], "AwaitingApproval+DriftAndChange")]), "not ready"),
            (check(&[("a", &["a"], "")]), "a -> a"),
            (check(&[("a", &["b"], ""), ("b", &["c"], READY), ("c", &["b", "a"], READY)]), "a -> b -> c -> a"),
            (check(&[("a", &["b"], ""), ("b", &["b"], "DependencyCycle")]), "not ready (DependencyCycle)"),
        ] {
            assert!(found.contains(expected), "{expected} is not in {found}");
        }
    }
}
