//! A named pipe on which a task's script says that it has started.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::time::timeout;

use crate::PATIENCE;
use crate::cluster::output_of;

pub struct StartPipe {
    receiver: Receiver,
    path: PathBuf,
    folder: TempDir,
}

impl StartPipe {
    pub fn new() -> Result<Self> {
        let folder = TempDir::new()?;
        let path = folder.path().join("started");
        output_of(Command::new("mkfifo").arg(&path))?;

        // Held open for writing too, so that it does not end each time a script closes it.
        let receiver = Receiver::from_file(File::options().read(true).write(true).open(&path)?)?;
        Ok(Self { receiver, path, folder })
    }

    /// The folder that the sandbox must let tasks write in.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A script that writes one byte here, and spawns nothing.
    pub fn script(&self) -> Result<String> {
        Ok(format!("echo > {}", shlex::try_quote(&self.path.to_string_lossy())?))
    }

    /// Waits for the next script to start, and returns when that was.
    pub async fn started(&mut self) -> Result<Instant> {
        timeout(PATIENCE, self.receiver.read_u8()).await.context("a task did not start")??;
        Ok(Instant::now())
    }
}
