//! The tick of the `bonsai-bt` crate, and the floors: bare Rust that does only the one thing.

use std::hint::black_box;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use bonsai_bt::{BT, Behavior, Event, Status, UpdateArgs};

use crate::Sample;
use crate::ours::{nanos, take_visits, visit};
use crate::shape::Shape;

fn behavior(shape: &Shape) -> Behavior<bool> {
    let children = shape.children.iter().map(behavior).collect();
    match shape.tag {
        "Sequence" => Behavior::Sequence(children),
        "Fallback" => Behavior::Select(children),
        "ReactiveSequence" => Behavior::MemorylessSequence(children),
        leaf => Behavior::Action(leaf == "Yes"),
    }
}

fn repeat(repeats: u64, mut tick: impl FnMut()) -> Sample {
    tick();
    take_visits();
    let (took, ()) = nanos(|| (0..repeats).for_each(|_| tick()));
    Sample { cost: took / repeats as f64, visits: take_visits() }
}

/// A finished bonsai tree must be reset before it runs again, so that is part of its tick.
pub fn bonsai(shape: &Shape, repeats: u64) -> Sample {
    let (mut tree, event) = (BT::new(behavior(shape), ()), Event::from(UpdateArgs { dt: 0.0 }));
    repeat(repeats, || {
        black_box(tree.tick(&event, &mut |leaf, ()| {
            visit();
            (if *leaf.action { Status::Success } else { Status::Failure }, leaf.dt)
        }));
        tree.reset_bt();
    })
}

fn closures(shape: &Shape) -> Box<dyn FnMut() -> bool> {
    let mut children: Vec<_> = shape.children.iter().map(closures).collect();
    if children.is_empty() {
        return Box::new(|| {
            visit();
            true
        });
    }
    Box::new(move || children.iter_mut().all(|child| child()))
}

pub fn floor(shape: &Shape, repeats: u64) -> Sample {
    let mut root = black_box(closures(shape));
    repeat(repeats, || assert!(root()))
}

/// The floor of starting a threaded leaf: waking one parked thread, as often as `ours::start` does.
pub fn wake(repeats: u64) -> Sample {
    let (orders, inbox) = mpsc::channel::<()>();
    let worker = thread::spawn(move || inbox.iter().count() as u64);
    let once = |_| {
        thread::sleep(Duration::from_micros(200));
        nanos(|| orders.send(())).0
    };
    let took: f64 = (0..repeats).map(once).sum();
    drop(orders);
    Sample { cost: took / repeats as f64, visits: worker.join().unwrap_or(0) }
}
