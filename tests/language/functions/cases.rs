//! Chosen calls, compared with OpenTofu. In the data, `«a¦b»` stands for each of its alternatives in turn.

fn expand(line: &str) -> Vec<String> {
    let Some((before, rest)) = line.split_once('«') else { return vec![line.to_owned()] };
    let (alternatives, after) = rest.split_once('»').expect("each « is closed");
    let endings = expand(after);
    alternatives.split('¦').flat_map(|each| endings.iter().map(move |ending| [before, each, ending].concat())).collect()
}

fn check(data: &str) {
    super::compare(&super::lines(data).flat_map(expand).collect::<Vec<_>>());
}

#[test]
fn numbers() {
    check(include_str!("cases/numbers.exprs"));
}

#[test]
fn strings() {
    check(include_str!("cases/strings.exprs"));
}

#[test]
fn regexes() {
    check(include_str!("cases/regexes.exprs"));
}

#[test]
fn collections() {
    check(include_str!("cases/collections.exprs"));
}

#[test]
fn encodings() {
    check(include_str!("cases/encodings.exprs"));
}

#[test]
fn time_and_networks() {
    check(include_str!("cases/time-and-networks.exprs"));
}

#[test]
fn files() {
    check(include_str!("cases/files.exprs"));
}
