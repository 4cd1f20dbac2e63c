//! The process of a DDS server on this machine.

use std::net::{SocketAddr, UdpSocket};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};

use crate::comms::transport::{Gid, ServerProcess};
use crate::ros::rcl::ParticipantProcess;

/// Linux gives no process ID from here on.
const PID_LIMIT: u32 = 1 << 22;

/// A Fast DDS GUID starts with two bytes each for the vendor, the machine, and the low bits of the
/// process ID. In a container those bits can mean another process, so the match must be the only one
/// that has loaded the Fast DDS type support of `package`.
pub(super) fn find_by_id(server: Gid, own: Gid, package: &str) -> Option<ServerProcess> {
    if server.0[..4] != own.0[..4] {
        return None;
    }
    let library = format!("lib{package}__rosidl_typesupport_fastrtps");
    let could_serve = |pid: &u32| {
        *pid != std::process::id()
            && fs::read(format!("/proc/{pid}/maps"))
                .is_ok_and(|maps| String::from_utf8_lossy(&maps).contains(&library))
    };
    let low_bits = u32::from(u16::from_le_bytes([server.0[4], server.0[5]]));
    let [pid] = (low_bits..PID_LIMIT).step_by(1 << 16).filter(could_serve).collect::<Vec<_>>()[..] else {
        return None;
    };
    identify(pid)
}

/// A Cyclone DDS participant gives its process ID, which may be that of another machine or container. It is
/// ours if the participant receives on one of our addresses, at a port which that process holds.
pub(super) fn find_by_port(claim: &ParticipantProcess) -> Option<ServerProcess> {
    let addresses = claim
        .locators
        .split(',')
        .filter_map(|locator| locator.split_once('/')?.1.split('@').next()?.parse::<SocketAddr>().ok());
    let is_local =
        |address: &SocketAddr| !address.ip().is_multicast() && UdpSocket::bind((address.ip(), 0)).is_ok();
    let is_held = addresses.filter(is_local).any(|address| holds_port(claim.pid, address));
    is_held.then(|| identify(claim.pid))?
}

fn holds_port(pid: u32, address: SocketAddr) -> bool {
    let table = if address.is_ipv4() { "/proc/self/net/udp" } else { "/proc/self/net/udp6" };
    let (table, port) = (fs::read_to_string(table).unwrap_or_default(), format!(":{:04X}", address.port()));
    // The second column is the local address, and the tenth the inode. See proc_pid_net(5).
    let sockets: Vec<_> = table
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>())
        .filter(|columns| columns.len() > 9 && columns[1].ends_with(&port))
        .map(|columns| PathBuf::from(format!("socket:[{}]", columns[9])))
        .collect();
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    descriptors.filter_map(|it| fs::read_link(it.path()).ok()).any(|target| sockets.contains(&target))
}

/// Whether it has certainly ended. Every process of an earlier boot has, and nothing is known of another container's.
pub fn has_ended(process: ServerProcess) -> bool {
    if boot_id().is_some_and(|boot| boot != process.boot) {
        return true;
    }
    pid_namespace() == Some(process.namespace)
        && match start_time(process.pid) {
            Ok(time) => time != Some(process.start_time),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        }
}

/// The kernel picks a new one at each boot.
pub fn boot_id() -> Option<[u8; 16]> {
    let text = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    uuid::Uuid::try_parse(text.trim()).ok().map(uuid::Uuid::into_bytes)
}

fn identify(pid: u32) -> Option<ServerProcess> {
    Some(ServerProcess {
        boot: boot_id()?,
        namespace: pid_namespace()?,
        pid,
        start_time: start_time(pid).ok()??,
    })
}

fn pid_namespace() -> Option<u64> {
    fs::metadata("/proc/self/ns/pid").ok().map(|namespace| namespace.ino())
}

/// When a process started. `None` if it has ended, and only waits for its parent.
fn start_time(pid: u32) -> io::Result<Option<u64>> {
    let stat = fs::read(format!("/proc/{pid}/stat"))?;
    let stat = String::from_utf8_lossy(&stat);
    // The fields from the third on, which follow the name in brackets. See proc_pid_stat(5).
    let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
    let (Some(state), Some(threads), Some(start)) = (fields.first(), fields.get(17), fields.get(19)) else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    // A main thread that has ended alone also shows as a zombie.
    let is_alive = !matches!((*state, *threads), ("Z" | "X", "0" | "1"));
    is_alive.then(|| start.parse().map_err(io::Error::other)).transpose()
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_claimed_process_must_hold_the_port_at_an_address_of_this_machine() {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let (pid, port) = (std::process::id(), socket.local_addr().unwrap().port());
        let found = |pid, host| {
            let locators = format!("udp/239.255.0.1:7400@1,udp/{host}:{port}@1");
            find_by_port(&ParticipantProcess { pid, locators }).map(|process| process.pid)
        };
        assert_eq!(found(pid, "127.0.0.1"), Some(pid));
        assert_eq!(found(std::os::unix::process::parent_id(), "127.0.0.1"), None);
        assert_eq!(found(pid, "239.255.0.1"), None);
        // An address that is reserved for documentation. Nothing is sent to it.
        assert_eq!(found(pid, "203.0.113.9"), None);
    }

    #[test]
    fn a_process_has_ended_only_once_it_is_dead_or_replaced() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let process = identify(child.id()).unwrap();
        assert!(!has_ended(process));
        assert!(has_ended(ServerProcess { start_time: 0, ..process }));
        assert!(has_ended(ServerProcess { boot: [0; 16], ..process }));
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(has_ended(process));
        assert!(!has_ended(ServerProcess { namespace: 0, ..process }));
    }
}
