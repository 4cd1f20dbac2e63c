//! Turning a process into a watchdog before its `main` runs, so that a package's own `main` needs no change and
//! never runs twice.

use std::os::fd::RawFd;
use std::path::Path;

use crate::ros::watchdog;

// SAFETY: the C library calls each function in this section once, before `main`, on the only thread. The shared
// libraries and the standard library's arguments are set up by then.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = before_main;

extern "C" fn before_main() {
    if watchdog::is_this_process() {
        close_inherited_files();
        signal_hook::low_level::exit(watchdog::main().into());
    }
}

/// The lock on one of the node's Fast DDS shared memory ports. Servers write to a killed node's port for seconds
/// more, so a context that took over its number would miss their replies.
fn is_port_lock(file: &Path) -> bool {
    file.to_str().is_some_and(|name| name.starts_with("/dev/shm/fast") && name.contains("_port"))
}

/// A middleware's sockets stay open across `exec`, and a watchdog must not keep them for its node.
fn close_inherited_files() {
    let listed = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let files: Vec<RawFd> = listed.filter_map(|file| file.file_name().to_str()?.parse().ok()).collect();
    for file in files.into_iter().filter(|file| *file > 2) {
        // The listing's own descriptor is closed already.
        if std::fs::read_link(format!("/proc/self/fd/{file}")).is_ok_and(|target| !is_port_lock(&target)) {
            // SAFETY: it is open, and no code of this program has run yet that could own it.
            unsafe { rustix::io::close(file) };
        }
    }
}
