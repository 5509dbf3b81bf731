//! A Job keeps its state in the Workspace's namespace, whatever the module's `backend` block says.

use super::{Job, has_been_used};
use crate::config::Backend;
use crate::diagnostic::{Diagnostic, Result};
use crate::eval::{Evaluator, NoScope};
use crate::state::State;

impl Job {
    /// A module whose state is elsewhere would be planned from nothing, and made a second time.
    pub(super) fn check_backend(&self, backend: Option<&Backend>, state: &State) -> Result<()> {
        let Some(backend) = backend.filter(|_| !self.inputs.ignore_backend && !has_been_used(state)) else {
            return Ok(());
        };
        if &*backend.kind == "kubernetes" && self.is_our_state(backend)? {
            return Ok(());
        }
        let (namespace, workspace) = (&self.ticket.namespace, &self.tracker.plan.spec.workspace);
        let error = Diagnostic::error(format!("The module declares another backend, {:?}", backend.kind))
            .detail("This Workspace has no state yet, so it would make everything in that one a second time.")
            .hint(format!(
                "Bring the state in: run `tofu state pull > old.tfstate` in the module, then `kubectl loam state push \
                 {workspace} old.tfstate -n {namespace}`. If the module has made nothing yet, set \
                 spec.state.ignoreBackend."
            ));
        Err(error.at(&backend.span).into())
    }

    fn is_our_state(&self, backend: &Backend) -> Result<bool> {
        Ok(backend.body.content(&|_| None)?.attributes.iter().all(|attribute| {
            let ours = match &*attribute.name {
                "secret_suffix" => &self.inputs.secret_suffix,
                "namespace" => &self.ticket.namespace,
                _ => return true,
            };
            Evaluator::constant().evaluate(&attribute.expr, &NoScope).is_ok_and(|value| value.as_str() == Some(ours))
        }))
    }
}
