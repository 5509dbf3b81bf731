//! Which Plans go by each Workspace's name. To list them by `spec.workspace`, an API server would look at every Plan of
//! the namespace. Only their names are kept here, and each is read when it is needed.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use kube::ResourceExt;

use super::context::{Key, Scope, locked};
use super::error::{Result, call};
use crate::api::Plan;

/// The UID of each, by its name.
#[derive(Default)]
pub struct Roll(BTreeMap<Key, BTreeMap<String, Option<String>>>);

impl Roll {
    pub fn add(&mut self, key: &Key, plan: &impl ResourceExt) {
        self.0.entry(key.clone()).or_default().insert(plan.name_any(), plan.uid());
    }

    /// Unless another Plan has the name by now.
    pub fn remove(&mut self, key: &Key, name: &str, uid: &Option<String>) {
        let Some(plans) = self.0.get_mut(key).filter(|plans| plans.get(name) == Some(uid)) else { return };
        plans.remove(name);
        if plans.is_empty() {
            self.0.remove(key);
        }
    }
}

/// Those on the roll, and those in `named`, of which a watch may have yet to tell.
pub async fn read(scope: Scope<'_>, named: impl Iterator<Item = String>) -> Result<Vec<Plan>> {
    let known = locked(&scope.context.plans).0.get(scope.key).cloned().unwrap_or_default();
    let names: BTreeSet<_> = known.keys().cloned().chain(named).collect();
    let found = try_join_all(names.iter().map(|name| get(scope, name))).await?;
    for (name, uid) in names.iter().zip(&found).filter(|it| it.1.is_none()).filter_map(|it| known.get_key_value(it.0)) {
        // A watch that was down tells of no deletion.
        locked(&scope.context.plans).remove(scope.key, name, uid);
    }
    Ok(found.into_iter().flatten().collect())
}

/// `None` also for one that is being deleted.
pub async fn get(scope: Scope<'_>, name: &str) -> Result<Option<Plan>> {
    let found = call("read a Plan", scope.api::<Plan>().get_opt(name)).await?;
    Ok(found.filter(|plan| plan.spec.workspace == scope.key.name && plan.metadata.deletion_timestamp.is_none()))
}
