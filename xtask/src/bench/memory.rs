//! The memory of whole process trees, read from `/proc`.

use anyhow::{Context, Result};

#[derive(Default)]
pub struct Memory {
    /// Counts a shared page once for every process that maps it.
    pub rss_kib: u32,
    /// Divides a shared page among all the processes that map it.
    pub pss_kib: u32,
    pub processes: u32,
}

impl Memory {
    /// The sum over these processes and all their descendants.
    pub fn of_trees(mut pids: Vec<u32>) -> Result<Self> {
        let mut sum = Self::default();
        while let Some(pid) = pids.pop() {
            let rollup = fs_err::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
            sum.rss_kib += field(&rollup, "Rss:")?;
            sum.pss_kib += field(&rollup, "Pss:")?;
            sum.processes += 1;
            pids.extend(children(pid)?);
        }
        Ok(sum)
    }
}

/// The most that one process has had.
pub fn peak_mib(pid: u32) -> Result<f64> {
    Ok(f64::from(field(&fs_err::read_to_string(format!("/proc/{pid}/status"))?, "VmHWM:")?) / 1024.0)
}

/// Of one process alone.
pub fn rss_mib(pid: u32) -> Result<f64> {
    Ok(f64::from(field(&fs_err::read_to_string(format!("/proc/{pid}/smaps_rollup"))?, "Rss:")?) / 1024.0)
}

/// The pages that no other process maps.
pub fn private_kib(pid: &str) -> Result<u32> {
    let rollup = fs_err::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
    Ok(field(&rollup, "Private_Clean:")? + field(&rollup, "Private_Dirty:")?)
}

fn field(text: &str, name: &str) -> Result<u32> {
    let value = text.split_whitespace().skip_while(|word| *word != name).nth(1);
    Ok(value.with_context(|| format!("/proc gives no {name}"))?.parse()?)
}

/// Asks every process for its parent, since not every kernel lists a process's children.
fn children(parent: u32) -> Result<Vec<u32>> {
    let pids = fs_err::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    Ok(pids.filter(|&pid| parent_of(pid) == Some(parent)).collect())
}

/// `None` if the process has ended.
fn parent_of(pid: u32) -> Option<u32> {
    field(&fs_err::read_to_string(format!("/proc/{pid}/status")).ok()?, "PPid:").ok()
}
