//! A skill's files as a tar archive that depends on nothing but their paths, bytes and modes, so that its hash pins them.

use std::collections::BTreeMap;
use std::io::{self, Read};

use fleet_core::limits;
use fleet_core::path::RepoPath;
use fleet_core::rejection::Rejection;
use fleet_proto::SkillFile;

use crate::Error;

pub(super) fn pack(files: Vec<SkillFile>) -> Result<Vec<u8>, Error> {
    let by_path = files.into_iter().map(|file| Ok((file.path.parse::<RepoPath>()?, file)));
    let mut archive = tar::Builder::new(Vec::new());
    for (path, file) in by_path.collect::<Result<BTreeMap<_, _>, Error>>()? {
        let mut header = tar::Header::new_gnu();
        header.set_size(file.data.len() as u64);
        header.set_mode(if file.executable { 0o755 } else { 0o644 });
        archive.append_data(&mut header, path.as_str(), &*file.data)?;
        if archive.get_ref().len() as u64 > limits::SKILL_BYTES {
            return Err(Rejection::TooLarge { what: "the skill", limit: limits::SKILL_BYTES }.into());
        }
    }
    Ok(archive.into_inner()?)
}

pub(super) fn unpack(archive: &[u8]) -> io::Result<Vec<SkillFile>> {
    let read = |entry: io::Result<tar::Entry<_>>| {
        let (mut entry, mut data) = (entry?, Vec::new());
        entry.read_to_end(&mut data)?;
        let (path, executable) = (entry.path()?.display().to_string(), entry.header().mode()? & 0o100 != 0);
        Ok(SkillFile { path, data: data.into(), executable })
    };
    tar::Archive::new(archive).entries()?.map(read).collect()
}
