//! Paths as text. `std::path` keeps `..` and doubled slashes where the language resolves them.

/// The shortest path that reads the same, with no look at the disk.
pub fn clean(path: &str) -> String {
    let rooted = path.starts_with('/');
    let mut kept: Vec<&str> = Vec::new();
    for part in parts(path) {
        match part {
            ".." if kept.last().is_some_and(|last| *last != "..") => drop(kept.pop()),
            ".." if rooted => {}
            _ => kept.push(part),
        }
    }
    match kept.join("/") {
        joined if rooted => format!("/{joined}"),
        joined if joined.is_empty() => ".".to_owned(),
        joined => joined,
    }
}

fn parts(path: &str) -> impl Iterator<Item = &str> + Clone {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

/// Joins two paths, and removes `.` and `..` by their spelling alone.
pub fn join(folder: &str, path: &str) -> String {
    clean(&format!("{}/{path}", if folder.is_empty() { "." } else { folder }))
}

/// The way from `folder` to `path`, both of which are clean.
pub fn relative(folder: &str, path: &str) -> String {
    let shared = parts(folder).zip(parts(path)).take_while(|(a, b)| a == b).count();
    let steps: Vec<&str> = parts(folder).skip(shared).map(|_| "..").chain(parts(path).skip(shared)).collect();
    clean(&steps.join("/"))
}

pub fn folder_of(path: &str) -> String {
    clean(path.trim_end_matches(|character| character != '/'))
}

pub fn last_part(path: &str) -> &str {
    let only_slashes = if path.is_empty() { "." } else { "/" };
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(only_slashes)
}
