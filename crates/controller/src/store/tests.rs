use fleet_core::rejection::Rejection;
use tempfile::TempDir;

use super::*;

/// A store with two finished tasks, which have only ids, and then changed by `sql`.
fn store(sql: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fleet.db");
    let tasks = "INSERT INTO tasks (id, status, repo, record)
        VALUES ('t-aaaaaaaaaaa1', 'done', '', '{}'), ('t-aaaaaaaaaaa2', 'done', '', '{}');";
    Store::open(&path).unwrap().connection.execute_batch(&[tasks, sql].concat()).unwrap();
    (folder, path)
}

#[test]
fn a_migration_leaves_a_whole_copy_of_the_store_as_it_was() {
    let ((folder, path), version) = (store(""), MIGRATIONS.len());
    Store::open_at_last_of(&[MIGRATIONS, &[M::up("DELETE FROM tasks")]].concat(), &path).unwrap();

    let copy = Connection::open(folder.path().join(format!("fleet.schema-{version}.db"))).unwrap();
    let number = |sql| copy.query_row(sql, [], |row| row.get::<_, usize>(0)).unwrap();
    assert_eq!((number("PRAGMA user_version"), number("SELECT count(*) FROM tasks")), (version, 2));
}

#[test]
fn every_start_has_a_higher_term_in_the_same_epoch() {
    let folder = tempfile::tempdir().unwrap();
    let start = || Store::open(&folder.path().join("fleet.db")).unwrap().start_term().unwrap();

    let (first, second) = (start(), start());

    assert_eq!((second.epoch, second.term), (first.epoch, first.term + 1));
}

#[test]
fn a_store_from_a_newer_release_is_refused_untouched() {
    let (_folder, path) = store("PRAGMA user_version = 1000;");
    let before = fs_err::read(&path).unwrap();

    assert!(matches!(Store::open(&path), Err(Error::StoreTooNew)));
    assert!(fs_err::read(&path).unwrap() == before);
}

#[tokio::test]
async fn a_prefix_must_single_out_one_task_and_is_never_a_pattern() {
    let (_folder, path) = store("");
    let archive = Store::open(&path).unwrap().archive().unwrap();
    let find = |typed: &'static str| {
        archive.read(move |history| Ok::<_, Error>(history.identify(typed, Scope::Fleet)??))
    };

    assert_eq!(find("aaaaaaaaaaa1").await.unwrap().to_string(), "t-aaaaaaaaaaa1");
    assert!(matches!(find("t-aaa").await, Err(Error::Rejected(Rejection::Ambiguous(_)))));
    for typed in ["", "aaa", "t-", "%", "*", "t-_"] {
        assert!(matches!(find(typed).await, Err(Error::Rejected(Rejection::Unknown { .. }))), "{typed}");
    }
}
