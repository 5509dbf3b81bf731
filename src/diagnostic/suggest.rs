//! Finding the name that someone probably meant.

/// The candidate closest to `name`, if it is within a typing slip of it.
pub fn did_you_mean<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let allowed = (name.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(name.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(name, candidate.as_ref()), candidate))
        .filter(|(distance, _)| (1..=allowed).contains(distance))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::did_you_mean;

    #[test]
    fn suggests_only_near_names() {
        assert_eq!(did_you_mean("trigger", ["id", "triggers"]), Some("triggers"));
        assert_eq!(did_you_mean("lenght", ["length", "lower"]), Some("length"));
        assert_eq!(did_you_mean("zone", ["region"]), None);
    }
}
