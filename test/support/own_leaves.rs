//! A node with Rust leaves of its own, most of which misbehave, for `test_own_leaves.py`.

use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bt_executor::{Input, Job, Outcome, Status, ThreadedAction};
use ros_env::std_srvs::srv::{Trigger, Trigger_Request, Trigger_Response};

fn wait_for_file(path: &str) {
    while !Path::new(path).exists() {
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Ignores its halt until the file `until` exists.
struct Stuck(Input<String>);

impl ThreadedAction for Stuck {
    fn run(&self, job: &mut Job) -> Outcome {
        let until = job.get(&self.0)?;
        log::info!("Stuck has begun");
        wait_for_file(&until);
        Ok(Status::Success)
    }
}

struct PanicOnThread;

impl ThreadedAction for PanicOnThread {
    fn run(&self, _: &mut Job) -> Outcome {
        panic!("the gripper fell off")
    }
}

struct PanicOnDrop(AtomicBool);

impl Drop for PanicOnDrop {
    fn drop(&mut self) {
        assert!(!*self.0.get_mut(), "the brake is stuck");
    }
}

/// Calls a service through a typed rclrs client.
struct Ping(rclrs::Client<Trigger>);

impl ThreadedAction for Ping {
    fn run(&self, job: &mut Job) -> Outcome {
        const TIMEOUT: Duration = Duration::from_secs(45);
        job.wait_sliced(TIMEOUT, |slice| {
            std::thread::sleep(slice);
            self.0.service_is_ready().ok().filter(|ready| *ready)
        })?;
        let (sender, replies) = mpsc::channel();
        let forward = move |reply: Trigger_Response| _ = sender.send(reply.success);
        let _call = self.0.call_then(Trigger_Request::default(), forward)?;
        let success = job.wait_sliced(TIMEOUT, |slice| replies.recv_timeout(slice).ok())?;
        Ok(if success { Status::Success } else { Status::Failure })
    }
}

fn main() -> ExitCode {
    bt_executor::ros::run(|registry, node| {
        registry.threaded("Stuck", |ports| Ok(Stuck(ports.input("until"))));
        registry.threaded("PanicOnThread", |_| Ok(PanicOnThread));
        let client = node.create_client("ping")?;
        registry.threaded("Ping", move |_| Ok(Ping(client.clone())));
        registry.allow_durable("Ping");
        registry.action("Block", |ports| {
            let time = ports.input::<u64>("msec");
            move |board| {
                log::info!("Block has begun");
                std::thread::sleep(Duration::from_millis(board.get(&time)?));
                Ok(Status::Running)
            }
        });
        registry.action("BlockUntil", |ports| {
            let file = ports.input::<String>("file");
            move |board| {
                wait_for_file(&board.get(&file)?);
                Ok(Status::Running)
            }
        });
        registry.condition("PanicAfterRun", |_| {
            let guard = Arc::new(PanicOnDrop(false.into()));
            move |_| Ok(!guard.0.swap(true, Ordering::Relaxed))
        });
        registry.threaded("PanicInConstructor", |_| -> bt_executor::Result<PanicOnThread> {
            panic!("no driver")
        });
        let panic_at_start = node.declare_parameter("panic_at_start").default(false).mandatory()?;
        assert!(!panic_at_start.get(), "no gripper");
        let limit: f64 = node.declare_parameter("limit").default(0.0).mandatory()?.get();
        let label: Arc<str> = node.declare_parameter("label").default("".into()).mandatory()?.get();
        log::info!("limit {limit}, label {label:?}");
        let doomed = Arc::new(node.declare_parameter("doomed").default(false).mandatory()?);
        registry.condition("PanicIfDoomed", move |_| {
            let doomed = doomed.clone();
            move |_| if doomed.get() { panic!("doomed") } else { Ok(true) }
        });
        Ok(())
    })
}
