//! Addresses that name many instances at once.

use std::fmt;

use super::{ConfigResource, InstanceAddress, Key, ModuleInstance, ModuleStep, Resource};

/// A module or a resource, as `-target`, `moved` and `removed` name it. Without a key, it means every instance.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub module: ModuleInstance,
    pub resource: Option<(Resource, Key)>,
}

impl Target {
    pub fn contains(&self, address: &InstanceAddress) -> bool {
        let covers = |pattern: &Key, key: &Key| pattern.is_none() || pattern == key;
        let last = self.module.0.len().saturating_sub(1);
        let step_matches = |(depth, (pattern, step)): (usize, (&ModuleStep, &ModuleStep))| {
            // Only the last step of an address may leave its key open.
            let open = self.resource.is_none() && depth == last;
            pattern.name == step.name && if open { covers(&pattern.key, &step.key) } else { pattern.key == step.key }
        };
        let inside = self.module.0.len() <= address.module.0.len()
            && self.module.0.iter().zip(address.module.0.iter()).enumerate().all(step_matches);
        inside
            && self.resource.as_ref().is_none_or(|(resource, key)| {
                self.module.0.len() == address.module.0.len()
                    && *resource == address.resource
                    && covers(key, &address.key)
            })
    }

    /// Whether this names the block, or any instance of it, with all keys ignored.
    pub fn touches(&self, block: &ConfigResource) -> bool {
        let path = self.module.path();
        match &self.resource {
            Some((resource, _)) => path == block.module && *resource == block.resource,
            None => block.module.0.starts_with(&path.0),
        }
    }

    pub fn has_keys(&self) -> bool {
        self.module.0.iter().map(|step| &step.key).chain(self.resource.iter().map(|(_, key)| key)).any(|k| !k.is_none())
    }
}

impl From<InstanceAddress> for Target {
    fn from(InstanceAddress { module, resource, key }: InstanceAddress) -> Self {
        Self { module, resource: Some((resource, key)) }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((resource, key)) = &self.resource else { return self.module.fmt(f) };
        self.module.write_prefix(f)?;
        write!(f, "{resource}{key}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_without_a_last_key_covers_every_instance() {
        for (target, address, expected) in [
            ("a.b", "a.b[1]", true),
            ("a.b[0]", "a.b[1]", false),
            ("a.b", "module.m.a.b", false),
            ("module.m", "module.m[1].module.n.a.b", true),
            ("module.m[0]", "module.m[1].a.b", false),
            ("module.m.a.b", "module.m.module.n.a.b", false),
        ] {
            let found = target.parse::<Target>().unwrap().contains(&address.parse().unwrap());
            assert_eq!(found, expected, "{target} and {address}");
        }
    }
}
