//! What the options depend on besides the arguments: the environment, processors, memory and container limits.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

const VARIABLES: [&str; 8] = [
    "JAVA_HOME",
    "PATH",
    "CLASSPATH",
    "JDK_JAVA_OPTIONS",
    "JAVA_TOOL_OPTIONS",
    "_JAVA_OPTIONS",
    "XDG_CACHE_HOME",
    "HOME",
];

#[derive(Clone, Debug, Default)]
pub struct Host {
    /// Those environment variables that `java` reads, and those that lead to the cache.
    pub variables: HashMap<&'static str, OsString>,
    /// The running executable.
    pub executable: Option<PathBuf>,
    /// The processors that this process may use, within its affinity and its container's quota.
    pub processors: u64,
    /// Physical memory, in bytes.
    pub memory: u64,
    /// The container's memory limit, in bytes.
    pub memory_limit: Option<u64>,
}

impl Host {
    pub fn current() -> Host {
        let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
        Host {
            variables: VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))).collect(),
            executable: std::env::current_exe().ok(),
            processors: std::thread::available_parallelism().map_or(1, |count| count.get() as u64),
            memory: physical_memory().unwrap_or(1 << 30),
            memory_limit: Host::memory_limit(&groups, Path::new("/sys/fs/cgroup")),
        }
    }

    /// The tightest limit on the control groups that `groups` (the text of `/proc/self/cgroup`) names, or on their
    /// ancestors. A container often sees its own group at `root`, whatever the path says.
    pub fn memory_limit(groups: &str, root: &Path) -> Option<u64> {
        let limit_of = |line: &str| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let (mount, file) = match controllers {
                "" => (root.to_owned(), "memory.max"),
                _ if controllers.split(',').any(|name| name == "memory") => {
                    (root.join("memory"), "memory.limit_in_bytes")
                }
                _ => return None,
            };
            let limit = |group: &Path| read_to_string(mount.join(group).join(file)).ok()?.trim().parse::<u64>().ok();
            Path::new(path.trim_start_matches('/')).ancestors().filter_map(limit).min()
        };
        groups.lines().filter_map(limit_of).min()
    }
}

fn physical_memory() -> Option<u64> {
    let info = read_to_string("/proc/meminfo").ok()?;
    let total = info.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    total.split_whitespace().next()?.parse::<u64>().ok().map(|kilobytes| kilobytes << 10)
}
