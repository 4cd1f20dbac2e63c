//! The process of a Fast DDS server on this machine.

use std::{fs, io};

use crate::comms::transport::Gid;

/// Linux gives no process ID from here on.
const PID_LIMIT: u32 = 1 << 22;

pub(super) struct LocalProcess {
    pid: u32,
    /// Tells it from a later process with the same ID.
    start_time: String,
}

impl LocalProcess {
    /// A Fast DDS GUID starts with two bytes each for the vendor, the machine, and the low bits of the
    /// process ID. In a container those bits can mean another process, so the match must be the only one
    /// that has loaded the Fast DDS type support of `package`.
    pub fn find(server: Gid, own: Gid, package: &str) -> Option<Self> {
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
        Some(Self { pid, start_time: start_time(pid).ok()?? })
    }

    pub fn has_ended(&self) -> bool {
        match start_time(self.pid) {
            Ok(time) => time.as_ref() != Some(&self.start_time),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        }
    }
}

/// When a process started. `None` if it has ended, and only waits for its parent.
fn start_time(pid: u32) -> io::Result<Option<String>> {
    let stat = fs::read(format!("/proc/{pid}/stat"))?;
    let stat = String::from_utf8_lossy(&stat);
    // The fields from the third on, which follow the name in brackets. See proc_pid_stat(5).
    let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
    let (Some(state), Some(threads), Some(start)) = (fields.first(), fields.get(17), fields.get(19)) else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    // A main thread that has ended alone also shows as a zombie.
    Ok((!matches!((*state, *threads), ("Z" | "X", "0" | "1"))).then(|| (*start).into()))
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_process_has_ended_only_once_it_is_dead_or_replaced() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let process = LocalProcess { pid: child.id(), start_time: start_time(child.id()).unwrap().unwrap() };
        assert!(!process.has_ended());
        assert!(LocalProcess { pid: child.id(), start_time: "0".into() }.has_ended());
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(process.has_ended());
    }
}
