//! Workspaces, bundles and merges, on real git.

use std::cell::Cell;
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use fleet_core::hash::CommitId;
use fleet_core::merge::Merge;
use fleet_core::repo::Candidate;
use fleet_core::turf::Turf;
use fleet_git::{Notes, Repository, Sample, Scrutiny, Settled, Workspace};
use tempfile::TempDir;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A repository with the files `a` and `dir/b`, and a workspace that borrows from it.
struct Bench {
    folder: TempDir,
    mirror: Repository,
    start: CommitId,
    workspace: Workspace,
    clone: PathBuf,
    settled: Cell<Option<Settled>>,
}

impl Bench {
    async fn new() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let origin = folder.path().join("origin");
        fs_err::create_dir_all(origin.join("dir"))?;
        Sample::create(origin.clone(), &[("a", "one\n"), ("dir/b", "two\n")], "Start").await?;

        let mirror = Repository::own(origin.join(".git"));
        let start = mirror.resolve("HEAD").await?.ok_or("no commit")?;
        let clone = folder.path().join("clone");
        let workspace = Workspace::new(mirror.clone(), clone.clone());
        Ok(Self { workspace, folder, mirror, start, clone, settled: Cell::default() })
    }

    async fn reset(&self, commit: CommitId) -> Result {
        Ok(self.workspace.reset(commit, &"main".parse()?, self.settled.take()).await?)
    }

    async fn change(&self, from: CommitId, file: &str, text: &str) -> Result<CommitId> {
        self.reset(from).await?;
        fs_err::write(self.clone.join(file), text)?;
        Ok(self.collect(from).await?.ok_or("no change")?)
    }

    async fn collect(&self, from: CommitId) -> Result<Option<CommitId>> {
        let (collected, settled) =
            self.workspace.collect(from, &Notes::in_folder(self.folder.path()), "Work").await?;
        self.settled.set(settled);
        Ok(collected.map(|collected| collected.commit))
    }

    fn read(&self, file: &str) -> Result<String> {
        Ok(fs_err::read_to_string(self.clone.join(file))?)
    }
}

#[tokio::test]
async fn a_conflict_comes_back_with_markers_and_merges_once_it_is_resolved() -> Result {
    let bench = Bench::new().await?;
    let (tip, work) =
        (bench.change(bench.start, "a", "theirs\n").await?, bench.change(bench.start, "a", "ours\n").await?);

    let Merge::Conflict { paths, merged } =
        bench.mirror.squash(tip, work, "Land", &Turf::default(), |_| {}).await?
    else {
        panic!("it merged")
    };
    assert_eq!(paths, ["a"]);

    let unresolved = bench.change(merged, "other", "").await?;
    assert_eq!(
        bench.mirror.squash(tip, unresolved, "Land", &Turf::default(), |_| {}).await?,
        Merge::Markers { paths }
    );

    let resolved = bench.change(merged, "a", "both\n").await?;
    let Merge::Clean(Candidate { commit: landed, .. }) =
        bench.mirror.squash(tip, resolved, "Land", &Turf::default(), |_| {}).await?
    else {
        panic!("it didn't merge")
    };
    bench.reset(landed).await?;
    assert_eq!(bench.read("a")?, "both\n");
    assert_eq!(bench.mirror.resolve(&format!("{landed}^")).await?, Some(tip));
    assert_eq!(bench.mirror.resolve(&format!("{landed}^2")).await?, None);
    Ok(())
}

#[tokio::test]
async fn work_that_the_target_already_has_adds_no_commit() -> Result {
    let bench = Bench::new().await?;
    let (work, same) =
        (bench.change(bench.start, "a", "new\n").await?, bench.change(bench.start, "c", "").await?);
    let tip = bench.change(same, "a", "new\n").await?;

    assert_eq!(
        bench.mirror.squash(tip, work, "Land", &Turf::default(), |_| {}).await?,
        Merge::Clean(Candidate::unchanged(tip))
    );
    Ok(())
}

#[tokio::test]
async fn a_reset_follows_no_link_and_undoes_locked_folders() -> Result {
    let bench = Bench::new().await?;
    let (clone, outside) = (&bench.clone, bench.folder.path().join("outside"));
    bench.reset(bench.start).await?;
    fs_err::create_dir(&outside)?;
    fs_err::write(outside.join("b"), "mine")?;
    for name in ["dir", ".git"] {
        fs_err::remove_dir_all(clone.join(name))?;
        symlink(&outside, clone.join(name))?;
    }
    fs_err::create_dir_all(clone.join("locked/inner"))?;
    fs_err::write(clone.join("locked/inner/file"), "")?;
    fs_err::set_permissions(clone.join("locked"), PermissionsExt::from_mode(0o500))?;

    bench.collect(bench.start).await?;
    bench.reset(bench.start).await?;

    assert_eq!((bench.read("dir/b")?.as_str(), clone.join("locked").exists()), ("two\n", false));
    assert_eq!(
        (fs_err::read_to_string(outside.join("b"))?.as_str(), fs_err::read_dir(&outside)?.count()),
        ("mine", 1)
    );
    assert_eq!(bench.collect(bench.start).await?, None);
    Ok(())
}

#[tokio::test]
async fn a_bundle_that_is_cut_short_or_lacks_its_base_is_refused() -> Result {
    let bench = Bench::new().await?;
    let work = bench.change(bench.start, "a", "new\n").await?;
    let bundle = async |bases: &[CommitId]| -> Result<Vec<u8>> {
        let (mut file, mut bytes) = (tempfile::tempfile()?, Vec::new());
        bench.mirror.bundle(&[work], bases, &mut file).await?;
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let (whole, thin) = (bundle(&[]).await?, bundle(&[bench.start]).await?);
    let hub = Repository::own(bench.folder.path().join("hub.git"));
    hub.create().await?;

    assert!(hub.unbundle(&whole[..whole.len() - 1], Scrutiny::Lenient).await.is_err());
    assert!(hub.unbundle(&thin[..], Scrutiny::Strict).await.is_err());
    assert_eq!(hub.known(&[work]).await?, []);

    hub.unbundle(&whole[..], Scrutiny::Strict).await?;
    assert_eq!((hub.known(&[work]).await?, hub.refs(&[]).await?.len()), (vec![work], 0));
    Ok(())
}

#[tokio::test]
async fn compacting_drops_no_commit_even_if_no_ref_reaches_it() -> Result {
    let bench = Bench::new().await?;
    let hub = Repository::own(bench.folder.path().join("hub.git"));
    hub.create().await?;

    let mut commits = Vec::new();
    for round in 0..34 {
        let (work, mut file) =
            (bench.change(bench.start, "a", &round.to_string()).await?, tempfile::tempfile()?);
        bench.mirror.bundle(&[work], &[], &mut file).await?;
        hub.unbundle(tokio::io::BufReader::new(tokio::fs::File::from_std(file)), Scrutiny::Strict).await?;
        commits.push(work);
    }
    hub.compact().await?;

    assert!(fs_err::read_dir(hub.path().join("objects/pack"))?.count() < 10);
    assert_eq!(hub.known(&commits).await?, commits);
    Ok(())
}

#[tokio::test]
async fn whatever_a_session_does_is_collected_and_the_next_reset_matches_a_new_clone() -> Result {
    const LISTING: &str = "find . -name .git -prune -o -printf '%p %y %l\n' | sort; find . -name .git -prune -o \
        -type f -printf '%p\n' -perm -100 -printf '%p runs\n' | sort";
    let shell = |folder: &PathBuf, script: &str| -> Result<String> {
        let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output()?;
        assert!(output.status.success(), "{script}");
        Ok(String::from_utf8(output.stdout)?)
    };
    let scripts = [
        "echo new > a; chmod +x a; touch 'b c' dir/d",
        "rm a; mkdir a; touch a/inside",
        "rm -r dir; touch dir",
        "mv dir moved; ln -s moved dir",
        "rm a; ln -s dir/b a",
        "git init -q x/y; git init -q x/y/z; touch x/y/z/file",
    ];

    let bench = Bench::new().await?;
    let new = bench.folder.path().join("new");
    for (script, litter) in scripts.iter().flat_map(|script| [(script, "true"), (script, "mkdir empty")]) {
        bench.reset(bench.start).await?;
        let left = shell(&bench.clone, &format!("{script}; {LISTING}; {litter}"))?;
        let work = bench.collect(bench.start).await?.ok_or("no change")?;
        bench.reset(work).await?;
        Workspace::new(bench.mirror.clone(), new.clone()).reset(work, &"main".parse()?, None).await?;

        assert_eq!([shell(&new, LISTING)?, shell(&bench.clone, LISTING)?], [left.as_str(); 2], "{script}");
    }
    Ok(())
}
