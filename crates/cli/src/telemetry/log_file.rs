//! `fleet.log`, which becomes `fleet.log.1` when it is full. The two never hold much more than 8 MiB.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Mutex;

use fleet_link::home::Home;

const FULL: u64 = 4 << 20;

pub(super) struct LogFile {
    path: PathBuf,
    /// It is opened by the first line, so a start that is refused makes none.
    file: Option<File>,
}

impl LogFile {
    pub(super) fn of(home: &Home) -> Mutex<Self> {
        Mutex::new(Self { path: home.log(), file: None })
    }

    fn open(&self) -> io::Result<File> {
        OpenOptions::new().create(true).append(true).mode(0o600).open(&self.path)
    }
}

impl Write for LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut file = self.file.take().map_or_else(|| self.open(), Ok)?;
        if file.metadata()?.len() >= FULL {
            fs_err::rename(&self.path, self.path.with_added_extension("1"))?;
            file = self.open()?;
        }
        self.file.insert(file).write_all(line).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_newest_lines_whole_and_levels_off() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path()).unwrap();
        let mut log = LogFile::of(&home).into_inner().unwrap();

        (0..20_000).for_each(|number| log.write_all(format!("{number:>999}\n").as_bytes()).unwrap());

        let both = ["fleet.log.1", "fleet.log"]
            .map(|name| fs_err::read_to_string(folder.path().join(name)).unwrap());
        let numbers: Vec<u32> = both.concat().lines().map(|line| line.trim().parse().unwrap()).collect();
        assert_eq!(numbers, Vec::from_iter(numbers[0]..20_000));
        assert!((FULL..2 * FULL + 2000).contains(&fleet_link::disk::usage(folder.path())));
    }
}
