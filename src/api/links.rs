//! How a Workspace's spec ties it to others. A list is read as this alone, since sources are most of its bytes.

use serde::Deserialize;

use super::{NameRef, ValueFrom, WorkspaceSpec};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Links {
    depends_on: Vec<NameRef>,
    variables: Vec<Input>,
    pub state: Succession,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Input {
    value_from: Option<ValueFrom>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Succession {
    pub adopt_from: Option<String>,
}

impl From<&WorkspaceSpec> for Links {
    fn from(spec: &WorkspaceSpec) -> Self {
        Self {
            depends_on: spec.depends_on.clone(),
            variables: spec.variables.iter().map(|it| Input { value_from: it.value_from.clone() }).collect(),
            state: Succession { adopt_from: spec.state.adopt_from.clone() },
        }
    }
}

impl Links {
    /// The namespace and name of each Workspace that one in `namespace` depends on.
    pub fn upstream<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let outputs = self.variables.iter().filter_map(|input| input.value_from.as_ref()?.output_ref.as_ref());
        let producers = outputs.map(move |output| (output.namespace.as_deref().unwrap_or(namespace), &*output.name));
        self.depends_on.iter().map(move |named| (namespace, &*named.name)).chain(producers)
    }
}
