//! Asks `tofu console` and loam the same questions, thousands to a process.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use loam::syntax::{Expr, ExprKind};
use loam::value::{Value, format_console};

use crate::world;

/// Follows each question, to show where its answer ends.
const END: &str = "\"-- end of answer --\"\n";
const MAX_SHOWN: usize = 40;

/// Errors that are defects of OpenTofu, where loam gives the evident result. A conditional trips over its own unified
/// type when one arm is a list or map and the other a tuple or object whose members need converting.
const DEFECTS: [&str; 1] = ["result value has the wrong type: element types must all match"];

/// The lines of a data file, but for blank ones and `#` comments.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

pub fn compare_lines(text: &str) {
    compare(&lines(text).map(String::from).collect::<Vec<_>>());
}

/// Each one-line expression must fail in both, or give the same value, type, marks and refinements.
pub fn compare(expressions: &[String]) {
    compare_in(tempfile::tempdir().expect("a scratch folder").path(), expressions);
}

/// As `compare`, in a folder that holds the files which the expressions read.
pub fn compare_in(folder: &Path, expressions: &[String]) {
    fs::write(folder.join("variables.tf"), world::VARIABLES).expect("the folder is writable");
    let questions: Vec<Question> = expressions.iter().flat_map(|text| questions_about(folder, text)).collect();
    let lines: Vec<&str> = questions.iter().map(|question| question.line.as_str()).collect();
    let answers = ask(folder, &lines);
    let mut differences: Vec<_> = questions
        .iter()
        .zip(answers)
        .filter_map(|(question, answer)| Some((&question.about, question.judge(answer)?)))
        .collect();
    differences.dedup_by_key(|(about, _)| *about);
    let shown: Vec<&str> = differences.iter().take(MAX_SHOWN).map(|(_, text)| text.as_str()).collect();
    assert!(
        shown.is_empty(),
        "{} of {} expressions differ:\n{}",
        differences.len(),
        expressions.len(),
        shown.join("\n")
    );
}

pub fn tofu(folder: &Path) -> Command {
    let mut command = Command::new("tofu");
    command.current_dir(folder).env("TF_CLI_CONFIG_FILE", "/dev/null").env("CHECKPOINT_DISABLE", "1");
    command
}

/// What was printed, or the error.
pub type Answer = Result<String, String>;

/// The console stops at the first line that fails, so it is started again for the rest.
pub fn ask(folder: &Path, lines: &[&str]) -> Vec<Answer> {
    let scratch = tempfile::NamedTempFile::new().expect("a scratch file");
    let mut answers = Vec::new();
    while answers.len() < lines.len() {
        let input: String = lines[answers.len()..].iter().flat_map(|line| [line, "\n", END]).collect();
        fs::write(&scratch, input).expect("the scratch file is writable");
        let input = File::open(&scratch).expect("the scratch file is readable");
        let output = tofu(folder).args(["console", "-no-color"]).stdin(input).output().expect("tofu is on the PATH");
        let printed = String::from_utf8_lossy(&output.stdout);
        answers.extend(
            printed.split_inclusive(END).filter_map(|answer| Some(Ok(answer.strip_suffix(END)?.trim().to_owned()))),
        );
        if answers.len() < lines.len() {
            answers.push(Err(String::from_utf8_lossy_owned(output.stderr)));
        }
    }
    answers
}

struct Question {
    about: String,
    line: String,
    ours: Answer,
    /// The line is `can(...)`, which tells of a failure without stopping the console.
    is_guarded: bool,
}

fn questions_about(folder: &Path, text: &str) -> Vec<Question> {
    let question = |line: String, ours: Answer, is_guarded| Question { about: text.to_owned(), line, ours, is_guarded };
    let answer = |line: &str| {
        let expr = world::parse(line).map_err(|errors| errors.to_string())?;
        let value = world::evaluate_in(folder, &expr).map_err(|errors| errors.to_string())?;
        Ok((print(&expr, &value), value, is_type_call(&expr)))
    };
    let (printed, value, is_type) = match answer(text) {
        Ok(answer) => answer,
        Err(error) if world::parse(text).is_err() => return vec![question(text.to_owned(), Err(error), false)],
        Err(error) => return vec![question(format!("can({text})"), Err(error), true)],
    };
    let further = if is_type { Vec::new() } else { probes(text, &value) };
    let further =
        further.into_iter().map(|line| question(line.clone(), answer(&line).map(|(printed, ..)| printed), false));
    [question(text.to_owned(), Ok(printed), false)].into_iter().chain(further).collect()
}

/// Expressions that bring out what the console does not print.
fn probes(text: &str, value: &Value) -> Vec<String> {
    let mut probes = Vec::new();
    if !value.is_known() || !value.type_ref().is_primitive() {
        probes.push(format!("type([{text}])"));
    }
    if !value.is_wholly_known() {
        probes.push(format!("contains([1, {text}], 1)"));
        probes.push(format!("({text}) == null"));
    } else if !value.marks().is_empty() {
        probes.push(format!("nonsensitive(sensitive({text}))"));
    }
    probes
}

fn is_type_call(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Call(call) if &*call.name.name == "type")
}

fn print(expr: &Expr, value: &Value) -> String {
    value.as_str().filter(|_| is_type_call(expr)).map_or_else(|| format_console(value), String::from)
}

impl Question {
    /// Describes the difference, if there is one.
    fn judge(&self, theirs: Answer) -> Option<String> {
        let agrees = match (&self.ours, &theirs) {
            (Err(_), Ok(can)) => self.is_guarded && can == "false",
            (Ok(ours), Ok(theirs)) => ours == theirs,
            (Ok(_), Err(error)) => DEFECTS.iter().any(|defect| one_line(error).contains(defect)),
            (Err(_), Err(_)) => true,
        };
        let brief = |answer: &Answer| {
            let text = answer.clone().unwrap_or_else(|error| format!("FAILS {error}"));
            one_line(&text).chars().take(400).collect::<String>()
        };
        (!agrees).then(|| format!("{}\n    tofu: {}\n    loam: {}", self.line, brief(&theirs), brief(&self.ours)))
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
