//! Finding installed packages through the ament index. It builds without ROS.

use std::ffi::OsStr;
use std::path::PathBuf;

/// The share folder of a package, in the first prefix of `AMENT_PREFIX_PATH` that has it.
pub fn share_folder(package: &str) -> Option<PathBuf> {
    find(&std::env::var_os("AMENT_PREFIX_PATH")?, package)
}

/// A package's share folder. Under `cargo run`, where this package is not installed, it is the source folder.
pub fn package_folder(name: &str) -> Option<PathBuf> {
    share_folder(name).or_else(|| (name == env!("CARGO_PKG_NAME")).then(|| env!("CARGO_MANIFEST_DIR").into()))
}

fn find(prefixes: &OsStr, package: &str) -> Option<PathBuf> {
    if package.contains('/') {
        return None;
    }
    std::env::split_paths(prefixes)
        .filter(|prefix| !prefix.as_os_str().is_empty())
        .find(|prefix| prefix.join("share/ament_index/resource_index/packages").join(package).is_file())
        .map(|prefix| prefix.join("share").join(package))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overlay_wins_and_only_indexed_packages_count() {
        let folder = tempfile::tempdir().unwrap();
        let prefixes = ["overlay", "underlay"].map(|name| folder.path().join(name));
        for (prefix, packages) in prefixes.iter().zip([&["both"][..], &["both", "base"]]) {
            let index = prefix.join("share/ament_index/resource_index/packages");
            std::fs::create_dir_all(&index).unwrap();
            packages.iter().for_each(|package| std::fs::write(index.join(package), "").unwrap());
        }
        let path = std::env::join_paths(&prefixes).unwrap();
        assert_eq!(find(&path, "both"), Some(prefixes[0].join("share/both")));
        assert_eq!(find(&path, "base"), Some(prefixes[1].join("share/base")));
        for missing in ["ament_index", "", "../packages/base"] {
            assert_eq!(find(&path, missing), None);
        }
    }
}
