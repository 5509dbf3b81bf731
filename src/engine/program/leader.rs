//! Provisioners that name their own block, as where each node of a cluster joins `node[0]`.

use super::{Bound, Name, Reference, instance_key};
use crate::address::Key;
use crate::config::{Provisioner, ResourceBlock};
use crate::diagnostic::Span;

/// The instance that a block's provisioners name. The others wait for it.
pub struct Leader {
    /// `Key::None` if they name several, or work the key out. Each instance would then wait for the others.
    pub key: Key,
    pub span: Span,
}

impl Leader {
    pub(super) fn of(block: &ResourceBlock, provisioners: &[(Provisioner, Bound)]) -> Option<Self> {
        let mut leader: Option<Self> = None;
        for (_, body) in provisioners {
            body.traversals(&mut |traversal| {
                let Ok((Reference::Declared(Name::Resource(named)), used)) = Reference::parse(traversal) else {
                    return;
                };
                if named != block.address {
                    return;
                }
                let key = instance_key(&block.repetition, &traversal.steps[used..]).unwrap_or_default();
                let key = if leader.as_ref().is_none_or(|earlier| earlier.key == key) { key } else { Key::None };
                leader = Some(Self { key, span: traversal.span.clone() });
            });
        }
        leader
    }
}
