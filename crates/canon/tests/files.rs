//! Link-free reading and all-or-nothing publication.
#![cfg(test)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use pairproof_canon::files::{self, Access, Destination, KIB, Root, RootedPath};

fn names(folder: &std::path::Path) -> Vec<String> {
    Root::open(folder).unwrap().walk(100).unwrap().into_iter().map(|(name, _)| name).collect()
}

#[test]
fn paths_cannot_leave_the_root() {
    for path in
        ["", "/a", "../a", "a/../b", "a//b", "a/", "./a", "~/a", "C:a", "a\\b", " a", "h://a"]
    {
        assert!(path.parse::<RootedPath>().is_err(), "{path}");
    }
    assert!("a b/..c/é.json".parse::<RootedPath>().is_ok());
}

#[test]
fn links_special_files_and_large_files_are_not_read() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("real")).unwrap();
    fs::write(folder.path().join("real/file"), "text").unwrap();
    fs::write(folder.path().join("large"), [0; 1025]).unwrap();
    symlink("real", folder.path().join("by-folder")).unwrap();
    symlink("real/file", folder.path().join("by-file")).unwrap();
    let _socket = std::os::unix::net::UnixListener::bind(folder.path().join("socket")).unwrap();

    let root = Root::open(folder.path()).unwrap();
    let read = |path: &str| root.read(&path.parse().unwrap(), KIB);
    assert_eq!(read("real/file").unwrap(), b"text");
    for (path, message) in [
        ("by-folder/file", "`by-folder` is a symbolic link"),
        ("by-file", "`by-file` is a symbolic link"),
        ("socket", "not a regular file"),
        ("large", "larger than the limit of 1 KiB"),
    ] {
        assert!(read(path).unwrap_err().message().contains(message), "{path}");
    }
    assert!(Destination::beneath(&root, &"by-folder/new".parse().unwrap()).is_err());
    assert!(
        files::is_inside(&folder.path().join("x/../by-folder/y"), &folder.path().join("real"))
            .unwrap()
    );
}

#[test]
fn the_loser_of_a_race_replaces_nothing_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/out");
    let (first, second) = (Destination::new(&path).unwrap(), Destination::new(&path).unwrap());
    assert!(names(folder.path()).is_empty());

    first.publish_folder([("a/b", &b"first"[..], Access::Secret)]).unwrap();
    let lost = second.publish_folder([("c/d", &b"second"[..], Access::ReadOnly)]).unwrap_err();
    assert!(lost.message().ends_with("out: already exists"));
    assert!(second.publish_file(b"second", Access::Editable).is_err());
    assert_eq!(names(folder.path()), ["new", "new/out", "new/out/a", "new/out/a/b"]);
    assert_eq!(fs::metadata(path.join("a/b")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_empty_folder_is_not_replaced_either() {
    let folder = tempfile::tempdir().unwrap();
    let destination = Destination::new(&folder.path().join("out")).unwrap();
    fs::create_dir(folder.path().join("out")).unwrap();
    assert!(destination.publish_folder([("a", &b""[..], Access::Editable)]).is_err());
    assert_eq!(names(folder.path()), ["out"]);
}

#[test]
fn a_failure_while_staging_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let files = [("a/b", &b""[..], Access::ReadOnly), ("a/b/c", &b""[..], Access::ReadOnly)];
    assert!(Destination::new(&folder.path().join("out")).unwrap().publish_folder(files).is_err());
    assert!(names(folder.path()).is_empty());
}
