//! How much memory and processor time one compile may take.

use std::{env, fs};

use rustix::time::{ClockId, clock_gettime};

use crate::LoadError;

const MEMORY_VARIABLE: &str = "WASMGATE_COMPILE_MEMORY_MIB";
const TIME_VARIABLE: &str = "WASMGATE_COMPILE_SECONDS";
/// A container's own memory limit, under cgroup v2 and v1.
const CONTAINER_LIMIT_FILES: [&str; 2] =
    ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
/// Left free in a container for the requests that arrive during a compile, and for its result.
const RESERVE_MIB: u64 = 96;

#[derive(Clone, Copy)]
pub struct Limits {
    pub memory_mib: u64,
    pub seconds: u64,
}

impl Limits {
    pub fn for_module(bytes: usize) -> Result<Self, LoadError> {
        let size_mib = bytes as u64 >> 20;
        let container_bytes =
            CONTAINER_LIMIT_FILES.iter().find_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
        let memory_mib = default_memory_mib(size_mib, container_bytes, resident_mib());
        Ok(Self {
            memory_mib: from_environment(MEMORY_VARIABLE)?.unwrap_or(memory_mib),
            seconds: from_environment(TIME_VARIABLE)?.unwrap_or(60 + 30 * size_mib),
        })
    }

    pub fn out_of_memory(self) -> LoadError {
        LoadError::Compile(format!(
            "that takes more than the limit of {} MiB of memory; set {MEMORY_VARIABLE} to allow more, \
             and raise a container's memory limit to match",
            self.memory_mib
        ))
    }

    pub fn out_of_time(self) -> LoadError {
        LoadError::Compile(format!(
            "that takes more than the limit of {} s of processor time; set {TIME_VARIABLE} to allow more",
            self.seconds
        ))
    }
}

/// The child shares a container's limit, and the kernel kills the whole container when that is passed.
fn default_memory_mib(size_mib: u64, container_bytes: Option<u64>, used_mib: u64) -> u64 {
    let free = container_bytes.map_or(u64::MAX, |bytes| (bytes >> 20).saturating_sub(used_mib));
    (256 + 64 * size_mib).min(free - RESERVE_MIB.min(free / 3))
}

fn from_environment(name: &str) -> Result<Option<u64>, LoadError> {
    let Some(text) = env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(None) };
    let number = text.to_str().and_then(|text| text.parse().ok()).filter(|number| *number > 0);
    let invalid = || LoadError::Compile(format!("{name} must be a whole number above 0, not {text:?}"));
    number.map(Some).ok_or_else(invalid)
}

/// This process's resident memory, or zero on a system without `/proc`.
pub fn resident_mib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib = status.split_once("VmRSS:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
    kib.unwrap_or(0) >> 10
}

/// Unlike the time on the wall, this does not depend on how busy the machine is.
pub fn processor_seconds() -> u64 {
    clock_gettime(ClockId::ProcessCPUTime).tv_sec.unsigned_abs()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_memory_limit_grows_with_the_module_but_stays_inside_the_container() {
        assert_eq!(default_memory_mib(0, None, 40), 256);
        assert_eq!(default_memory_mib(20, None, 40), 1536);
        assert_eq!(default_memory_mib(0, Some(512 << 20), 40), 256);
        assert_eq!(default_memory_mib(20, Some(512 << 20), 40), 376);
        assert_eq!(default_memory_mib(0, Some(128 << 20), 38), 60);
        assert_eq!(default_memory_mib(0, Some(512 << 20), 600), 0);
    }
}
