//! The memory that is available to this process, on the host and within its cgroups.

use std::fs::read_to_string;
use std::path::Path;

/// Returns the bytes that this process can allocate without swapping, or `None` if unknown.
pub fn get_available_memory() -> Option<u64> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    // On macOS, sysinfo's `available_memory` includes the active pages of running programs.
    // On Linux and Windows, it equals this difference.
    let total = Some(system.total_memory()).filter(|&total| total > 0)?;
    let host_bytes = total.saturating_sub(system.used_memory());
    // sysinfo's `cgroup_limits` reads only the root of the hierarchy.
    let membership = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let cgroup_bytes = read_cgroup_headroom(Path::new("/sys/fs/cgroup"), &membership);
    Some(host_bytes.min(cgroup_bytes.unwrap_or(u64::MAX)))
}

/// Returns the minimum of `limit - usage` over the cgroups in `membership` (the text of
/// `/proc/self/cgroup`) and their ancestors. Usage excludes the page cache, which is reclaimable.
fn read_cgroup_headroom(mount_point: &Path, membership: &str) -> Option<u64> {
    let read_hierarchy = |line: &str| {
        let (controllers, cgroup) = line.split_once(':')?.1.split_once(":/")?;
        let (root, limit_file, usage_key) = match controllers {
            "" => (mount_point.to_owned(), "memory.max", "anon "),
            "memory" => (
                mount_point.join("memory"),
                "memory.limit_in_bytes",
                "total_rss ",
            ),
            _ => return None,
        };
        let read_headroom = |cgroup: &Path| {
            let read_file = |name| read_to_string(root.join(cgroup).join(name)).ok();
            // Version 2 writes "max" where there is no limit.
            let limit: u64 = read_file(limit_file)?.trim().parse().ok()?;
            let statistics = read_file("memory.stat")?;
            let usage = statistics
                .lines()
                .find_map(|line| line.strip_prefix(usage_key))?;
            Some(limit.saturating_sub(usage.parse().ok()?))
        };
        // A container may mount its own cgroup as the root, so absent directories are skipped.
        Path::new(cgroup)
            .ancestors()
            .filter_map(read_headroom)
            .min()
    };
    membership.lines().filter_map(read_hierarchy).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cgroup_headroom_is_the_minimum_over_cgroup_and_ancestors() {
        let mount_point = std::env::temp_dir().join(format!("bosky-{}", std::process::id()));
        for (cgroup, limit_file, limit, statistics) in [
            (
                "user",
                "memory.max",
                "1000\n",
                "anon 700\nanon_thp 9\nfile 200\n",
            ),
            ("user/unlimited", "memory.max", "max\n", "anon 5\n"),
            ("user/limited", "memory.max", "100\n", "anon 40\n"),
            (
                "memory",
                "memory.limit_in_bytes",
                "900\n",
                "rss 1\ntotal_rss 100\n",
            ),
            (
                "memory/job",
                "memory.limit_in_bytes",
                "50\n",
                "total_rss 60\n",
            ),
        ] {
            let directory = mount_point.join(cgroup);
            std::fs::create_dir_all(&directory).unwrap();
            std::fs::write(directory.join(limit_file), limit).unwrap();
            std::fs::write(directory.join("memory.stat"), statistics).unwrap();
        }
        for (membership, expected) in [
            ("0::/user/limited\n", Some(60)),
            ("0::/user/unlimited\n", Some(300)),
            ("0::/\n", None),
            ("5:cpu:/user\n4:memory:/job\n0::/\n", Some(0)),
            ("4:memory:/docker/not-mounted\n", Some(800)),
            ("", None),
        ] {
            let actual = read_cgroup_headroom(&mount_point, membership);
            assert_eq!(actual, expected, "{membership}");
        }
        std::fs::remove_dir_all(mount_point).unwrap();
    }
}
