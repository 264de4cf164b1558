//! The memory limit of this process's control group, as cgroups(7) describes versions 1 and 2.

use std::fs;
use std::path::{Path, PathBuf};

/// The least limit of the group and of those around it, in bytes.
pub fn memory_limit() -> Option<usize> {
    let read = |path: &Path| Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned());
    let files = limit_files(
        &read("/proc/self/cgroup".as_ref())?,
        &read("/proc/self/mountinfo".as_ref())?,
    );
    files
        .iter()
        .filter_map(|file| read(file)?.trim().parse().ok())
        .min()
}

fn limit_files(groups: &str, mounts: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for group in groups.lines() {
        let [_, controllers, path] = group.splitn(3, ':').collect::<Vec<_>>()[..] else {
            continue;
        };
        let (version, file) = match controllers {
            "" => ("cgroup2", "memory.max"),
            _ if has_memory(controllers) => ("cgroup", "memory.limit_in_bytes"),
            _ => continue,
        };
        for (root, folder) in mounts.lines().filter_map(|line| mount(line, version)) {
            // A container sees only its own part of the hierarchy.
            if let Ok(below) = Path::new(path).strip_prefix(root) {
                files.extend(
                    below
                        .ancestors()
                        .map(|group| Path::new(folder).join(group).join(file)),
                );
            }
        }
    }
    files
}

/// The group that a line of `mountinfo` mounts, and where, if it is one with memory limits.
fn mount<'a>(line: &'a str, version: &str) -> Option<(&'a str, &'a str)> {
    let (place, file_system) = line.split_once(" - ")?;
    let (kind, options) = file_system.split_once(' ')?;
    if kind != version || kind == "cgroup" && !has_memory(options) {
        return None;
    }
    let mut fields = place.split(' ').skip(3);
    fields.next().zip(fields.next())
}

fn has_memory(list: &str) -> bool {
    list.split([',', ' ']).any(|name| name == "memory")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_group_obeys_those_around_it() {
        let mounts = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n35 24 0:30 / /cg rw shared:9 - cgroup2 cgroup2 rw\n";
        let expected = [
            "/cg/slurm/job_7/memory.max",
            "/cg/slurm/memory.max",
            "/cg/memory.max",
        ];
        assert_eq!(
            limit_files("0::/slurm/job_7\n", mounts),
            expected.map(PathBuf::from)
        );
    }

    #[test]
    fn a_container_of_version_1_sees_its_part_of_the_hierarchy() {
        let mounts = "40 30 0:35 /docker/a /cg/cpu ro - cgroup cgroup rw,cpu,cpuacct\n\
                      41 30 0:36 /docker/a /cg/memory ro - cgroup cgroup rw,memory\n";
        let groups = "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a/job\n0::/\n";
        let expected = [
            "/cg/memory/job/memory.limit_in_bytes",
            "/cg/memory/memory.limit_in_bytes",
        ];
        assert_eq!(limit_files(groups, mounts), expected.map(PathBuf::from));
    }
}
