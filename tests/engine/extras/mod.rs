//! What loam does and OpenTofu does not, on real providers.

mod causes;
mod own_block;
mod protection;
mod removal;
mod rounds;

use crate::support::{LOAM, Project};

fn project(main: &str) -> Project {
    let project = Project::new(main);
    project.init(LOAM);
    project
}

fn applied(main: &str) -> Project {
    let project = project(main);
    project.run(LOAM, "apply -auto-approve");
    project
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "this is missing:\n{part}\nfrom:\n{text}");
    }
}
