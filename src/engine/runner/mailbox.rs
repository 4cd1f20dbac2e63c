//! The queue of commands from other threads to the tick thread.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::queue::Candidate;
use super::{Request, RunId, RunSelection, RunStore, Settings};
use crate::engine::run_handle::RunHandle;

/// Receives the result of a command: `Ok` or `Err`, each with a human-readable message. It runs on the
/// tick thread.
pub type Reply = Box<dyn FnOnce(Result<String, String>) + Send>;

pub(super) enum Command {
    Start {
        id: RunId,
        request: Box<Request>,
        is_offer: bool,
    },
    Proceed(RunId),
    /// A halt and a pause have the run that sent them, if any.
    Halt(RunSelection, Option<RunHandle>, Reply),
    Pause(RunSelection, Option<RunHandle>, Reply),
    Resume(RunSelection, Reply),
    /// End every run and every waiting request, for this reason.
    Abort(String, Reply),
    Ping(Box<dyn FnOnce() + Send>),
    Configure(Settings),
    SetStore(Arc<dyn RunStore>),
    Restore(Vec<Candidate>),
    /// End the runs, and then the thread, within the budget that starts at this steady time.
    Shutdown(Duration),
}

#[derive(Default)]
struct Inbox {
    commands: VecDeque<Command>,
    woken: bool,
    closed: bool,
}

#[derive(Default)]
pub(super) struct Mailbox {
    inbox: Mutex<Inbox>,
    arrived: Condvar,
}

impl Mailbox {
    /// Returns the command as the error if the tick thread has ended.
    pub fn send(&self, command: Command) -> Result<(), Command> {
        self.update(|inbox| {
            if inbox.closed {
                return Err(command);
            }
            inbox.commands.push_back(command);
            Ok(())
        })
    }

    /// Sleeps until a command arrives, a waker is woken or `timeout` has passed. Moves the commands to
    /// `commands`, which must be empty.
    pub fn receive(&self, timeout: Option<Duration>, commands: &mut VecDeque<Command>) {
        let mut inbox = self.inbox.lock();
        match timeout {
            _ if inbox.woken => {}
            Some(Duration::ZERO) => {}
            Some(timeout) => drop(self.arrived.wait_for(&mut inbox, timeout)),
            None => self.arrived.wait(&mut inbox),
        }
        inbox.woken = false;
        std::mem::swap(&mut inbox.commands, commands);
    }

    pub fn is_woken(&self) -> bool {
        self.inbox.lock().woken
    }

    /// Refuses further commands, and returns those that were not received.
    pub fn close(&self) -> VecDeque<Command> {
        self.update(|inbox| {
            inbox.closed = true;
            std::mem::take(&mut inbox.commands)
        })
    }

    /// A waker that makes the tick thread check the clock and the outstanding work again.
    pub fn waker(self: &Arc<Self>) -> Waker {
        self.clone().into()
    }

    fn update<T>(&self, change: impl FnOnce(&mut Inbox) -> T) -> T {
        let mut inbox = self.inbox.lock();
        inbox.woken = true;
        let result = change(&mut inbox);
        drop(inbox);
        self.arrived.notify_one();
        result
    }
}

impl Wake for Mailbox {
    fn wake(self: Arc<Self>) {
        self.update(|_| ());
    }
}
