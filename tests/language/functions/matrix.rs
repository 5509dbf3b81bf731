//! Every function with each argument in turn null, unknown, marked, empty or of another type, compared with OpenTofu.

use super::lines;

pub fn valid_calls() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    lines(include_str!("cases/valid-calls.txt")).map(|line| {
        let (name, arguments) = line.split_once(" | ").expect("a name and arguments");
        (name, arguments.split(" | ").collect())
    })
}

/// Each valid call, with each argument in turn replaced by each of `replacements(argument)`.
pub fn varied(replacements: impl Fn(&str) -> Vec<String>) -> Vec<String> {
    let mut calls = Vec::new();
    for (name, arguments) in valid_calls() {
        for (position, argument) in arguments.iter().enumerate() {
            for replacement in replacements(argument) {
                let mut arguments = arguments.clone();
                arguments[position] = &replacement;
                calls.push(format!("{name}({})", arguments.join(", ")));
            }
        }
    }
    calls
}

#[test]
fn any_number_of_arguments() {
    let calls = valid_calls().flat_map(|(name, arguments)| {
        (0..=arguments.len() + 1).map(move |count| {
            format!("{name}({})", arguments.iter().copied().cycle().take(count).collect::<Vec<_>>().join(", "))
        })
    });
    super::compare(&calls.collect::<Vec<_>>());
}

#[test]
fn a_valid_argument_made_unknown_or_marked() {
    super::compare(&varied(|argument| {
        let unknown = format!("(var.b ? {argument} : {argument})");
        let ephemeral = format!("(var.e == \"e\" ? {argument} : {argument})");
        vec![format!("sensitive({argument})"), format!("sensitive({unknown})"), unknown, ephemeral]
    }));
}

#[test]
fn odd_arguments() {
    super::compare(&varied(|_| lines(include_str!("cases/odd-arguments.txt")).map(String::from).collect()));
}
