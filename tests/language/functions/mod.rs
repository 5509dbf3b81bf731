//! The built-in functions.

mod cases;
mod catalogue;
mod differences;
mod limits;
mod matrix;
mod random;
mod secrecy;
mod special;

use std::fs;

use tempfile::TempDir;

use crate::oracle::lines;

/// A folder with the files that test expressions read.
fn folder() -> TempDir {
    let countdown = "${n}%{ for m in range(n) } ${templatefile(\"countdown.tftpl\", {n = m})}%{ endfor }";
    let files: [(&str, &[u8]); 13] = [
        ("greeting.tftpl", b"Hello, ${a}!\r\n"),
        ("value.tftpl", b"${a}"),
        ("bom.tftpl", b"\xef\xbb\xbf${a} e\xcc\x81"),
        ("countdown.tftpl", countdown.as_bytes()),
        ("marks.tftpl", b"${issensitive(a)}%{ for x in range(hide ? 1 : 0) }${sensitive(x)}%{ endfor }"),
        ("binary", b"\xff\0"),
        ("tree/a.txt", b"a"),
        ("tree/a", b""),
        ("tree/.hidden", b""),
        ("tree/b.json", b""),
        ("tree/é.txt", b""),
        ("tree/sub/b.txt", b""),
        ("tree/sub/deep/c.yaml", b""),
    ];
    let folder = tempfile::tempdir().expect("a scratch folder");
    fs::create_dir_all(folder.path().join("tree/sub/deep")).expect("the folder is writable");
    for (name, contents) in files {
        fs::write(folder.path().join(name), contents).expect("the folder is writable");
    }
    for (link, target) in [("tree/link.txt", "a.txt"), ("tree/linked", "sub")] {
        std::os::unix::fs::symlink(target, folder.path().join(link)).expect("the folder is writable");
    }
    folder
}

fn compare(expressions: &[String]) {
    let differing: Vec<&str> = differences::known().map(|(text, _)| text).collect();
    let expressions: Vec<String> =
        expressions.iter().filter(|text| !differing.contains(&text.as_str())).cloned().collect();
    crate::oracle::compare_in(folder().path(), &expressions);
}
