//! Seeded random input for the functions that read or write a format, compared with OpenTofu.

use loam::value::quote;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

fn text(random: &mut StdRng, pieces: &[&str], most: usize) -> String {
    (0..random.random_range(1..=most)).map(|_| *pieces.choose(random).expect("some pieces")).collect()
}

fn check(count: usize, mut expression: impl FnMut(&mut StdRng) -> String) {
    let mut random = StdRng::seed_from_u64(1);
    super::compare(&(0..count).map(|_| expression(&mut random)).collect::<Vec<_>>());
}

#[test]
fn regular_expressions() {
    let pieces = r"a a b é . * + ? | ( ) (a|ab) (?:b*) (?i)a [ ] [^ - ^ $ {2} {1,} { \w \W \d \b \. [:digit:] && \Q \E";
    let pieces: Vec<&str> = pieces.split(' ').collect();
    check(1500, |random| format!("regexall({}, \"aab-B1 é.[b]{{2}}&\")", quote(&text(random, &pieces, 6))));
}

#[test]
fn yaml_strings() {
    let pieces = ["word", "a-longer-word", " ", " ", " ", " ", "é", "\n", ":", "#", "\""];
    check(300, |random| {
        let [key, value] = [4, 60].map(|most| quote(&text(random, &pieces, most)));
        format!(
            "[for yaml in [yamlencode({{{key} = [{value}, {{a = {value}}}]}})] : jsonencode([yaml, yamldecode(yaml)])]"
        )
    });
}

#[test]
fn yaml_documents() {
    let pieces = "a~b~1~no~: ~: ~:~- ~? ~\n~\n~\n  ~\n  ~ ~\t~[~]~{~}~, ~\"~'~|~>-~ #~&x ~*x~!!str ~---~\\~\r\n";
    let pieces: Vec<&str> = pieces.split('~').collect();
    check(2000, |random| format!("jsonencode(yamldecode({}))", quote(&text(random, &pieces, 8))));
}

#[test]
fn csv() {
    check(500, |random| format!("csvdecode({})", quote(&text(random, &["a", "b", "\"", "\"c\"", ",", "\n", "\r"], 9))));
}

/// Sizes from a few bytes to several windows and blocks, from repetitive to too mixed to compress.
#[test]
fn gzip_matches_byte_for_byte() {
    let (folder, mut random) = (super::folder(), StdRng::seed_from_u64(1));
    let mut calls = Vec::new();
    for (words, longest) in [(1, 1), (2, 3), (30, 9), (20, 400), (3000, 6), (100_000, 2)] {
        let word = |_| (0..random.random_range(1..=longest)).map(|_| random.random_range('\0'..='\u{2ff}')).collect();
        let words: Vec<String> = (0..words).map(word).collect();
        for size in [5, 20, 100, 700, 5000, 65_536, 200_000] {
            let mut contents = String::new();
            while contents.len() < size {
                contents += words.choose(&mut random).expect("some words");
            }
            std::fs::write(folder.path().join(calls.len().to_string()), contents).expect("the folder is writable");
            calls.push(format!("md5(base64gzip(file(\"{}\")))", calls.len()));
        }
    }
    crate::oracle::compare_in(folder.path(), &calls);
}
