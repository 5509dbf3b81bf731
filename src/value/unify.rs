//! Which types convert to which, and the one type that several can all become.

use rustc_hash::FxHashSet;

use super::Type;

/// Whether conversions that fail for some values count, such as string to number.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Conversions {
    Any,
    Infallible,
}

/// The most specific type that values of all the `types` can be converted to.
pub fn unify(types: &[Type]) -> Option<Type> {
    Conversions::Any.unify(types)
}

/// Whether at least some values of `from` convert to `to`.
pub fn convertible(from: &Type, to: &Type) -> bool {
    Conversions::Any.exist(from, to)
}

impl Conversions {
    pub fn exist(self, from: &Type, to: &Type) -> bool {
        let may_fail = self == Self::Any;
        match (from, to) {
            _ if to.is_dynamic() || from == to => true,
            (Type::Number | Type::Bool, Type::String) => true,
            (Type::Dynamic, _) | (Type::String, Type::Number | Type::Bool) => may_fail,
            (Type::List(from), Type::Set(to)) => may_fail && self.exist(from, to),
            (Type::List(from) | Type::Set(from), Type::List(to))
            | (Type::Set(from), Type::Set(to))
            | (Type::Map(from), Type::Map(to)) => self.exist(from, to),
            (Type::Tuple(from), Type::Tuple(to)) => {
                from.len() == to.len() && from.iter().zip(to.iter()).all(|(from, to)| self.exist(from, to))
            }
            (Type::Tuple(_), Type::List(element) | Type::Set(element)) | (Type::Object(_), Type::Map(element)) => self
                .element_for(from, element)
                .is_some_and(|element| from.children().all(|member| self.exist(member, &element))),
            (Type::Object(from), Type::Object(to)) => to.attributes.iter().all(|(name, wanted)| {
                from.attributes.get(name).map_or_else(|| to.optional.contains(name), |given| self.exist(given, wanted))
            }),
            (Type::Map(from), Type::Object(to)) => {
                may_fail
                    && to.attributes.iter().all(|(name, wanted)| to.optional.contains(name) || self.exist(from, wanted))
            }
            _ => false,
        }
    }

    /// What the members of a tuple or object become in a collection of `element`.
    pub fn element_for(self, structure: &Type, element: &Type) -> Option<Type> {
        if !element.is_dynamic() || structure.children().all(Type::is_dynamic) {
            return Some(element.clone());
        }
        self.unify(structure.children()).filter(|unified| !unified.is_dynamic() || matches!(structure, Type::Object(_)))
    }

    pub fn unify<'a>(self, types: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
        let mut types: Vec<&Type> = types.into_iter().collect();
        types.dedup();
        if types.len() > 2 {
            let mut seen = FxHashSet::default();
            types.retain(|ty| seen.insert(*ty));
        }
        let Some(&first) = types.iter().find(|ty| !ty.is_dynamic()).filter(|_| types.len() > 1) else {
            return types.first().map(|only| (*only).clone());
        };
        let all = |test: &dyn Fn(&Type) -> bool| types.iter().all(|ty| ty.is_dynamic() || test(ty));
        let any = |test: fn(&Type) -> bool| types.iter().any(|ty| test(ty));
        if !first.is_primitive() && all(&|ty| std::mem::discriminant(ty) == std::mem::discriminant(first)) {
            return if any(Type::is_dynamic) { Some(Type::Dynamic) } else { self.unify_one_kind(first, &types) };
        }
        if any(|ty| matches!(ty, Type::Tuple(_))) && any(|ty| matches!(ty, Type::Object(_))) {
            return None;
        }
        let is_mixture = all(&|ty| matches!(ty, Type::List(_) | Type::Tuple(_)))
            || all(&|ty| matches!(ty, Type::Map(_) | Type::Object(_)));
        let collection = is_mixture.then(|| self.unify_with_collections(&types)).flatten();
        collection.or_else(|| self.best_of(types))
    }

    fn accepts_all(self, candidate: &Type, types: &[&Type]) -> bool {
        types.iter().all(|ty| self.exist(ty, candidate))
    }

    fn unify_one_kind(self, first: &Type, types: &[&Type]) -> Option<Type> {
        if first.is_collection() || !types.iter().all(|ty| ty.has_shape_of(first)) {
            return self.unify_as_collection(types);
        }
        let mut rows: Vec<_> = types.iter().map(|ty| ty.children()).collect();
        let columns =
            first.children().map(|_| self.unify(rows.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
        let members: Vec<Type> = columns.collect::<Option<_>>()?;
        let unified = match first.attributes() {
            Some(attributes) => Type::object(attributes.keys().cloned().zip(members)),
            None => Type::tuple(members),
        };
        if self.accepts_all(&unified, types) { Some(unified) } else { self.unify_as_collection(types) }
    }

    /// One collection for all the members of `types`, which are of one kind.
    fn unify_as_collection(self, types: &[&Type]) -> Option<Type> {
        let element = self.unify(types.iter().flat_map(|ty| ty.children()).collect::<Vec<_>>())?;
        let unified = match types.first()? {
            Type::Set(_) => Type::set(element),
            Type::Map(_) | Type::Object(_) => Type::map(element),
            _ => Type::list(element),
        };
        self.accepts_all(&unified, types).then_some(unified)
    }

    /// Lists with tuples, or maps with objects.
    fn unify_with_collections(self, types: &[&Type]) -> Option<Type> {
        let (structures, mut others): (Vec<&Type>, Vec<&Type>) =
            types.iter().partition(|ty| matches!(ty, Type::Tuple(_) | Type::Object(_)));
        let collection = self.unify_as_collection(&structures)?;
        others.push(&collection);
        self.unify(others).filter(Type::is_collection)
    }

    /// The most general of `types` that all the others convert to.
    fn best_of(self, mut types: Vec<&Type>) -> Option<Type> {
        fn specificity(ty: &Type) -> u8 {
            match ty {
                Type::String | Type::List(_) | Type::Map(_) => 0,
                Type::Bool | Type::Number | Type::Tuple(_) | Type::Object(_) => 1,
                Type::Set(_) => 2,
                Type::Dynamic => 3,
            }
        }
        types.sort_by_cached_key(|ty| {
            std::iter::successors(Some(*ty), |ty| ty.element()).map(specificity).collect::<Vec<_>>()
        });
        types.iter().find(|candidate| self.accepts_all(candidate, &types)).map(|best| (*best).clone())
    }
}
