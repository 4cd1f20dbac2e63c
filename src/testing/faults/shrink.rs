//! Making a failing schedule as small as it can be while the same check still fails.

use super::checks::Violation;
use super::first_violation;
use super::schedule::{Habits, NodeCommand, Schedule, ScheduleStep, StartSpec};
use super::trees::NodeSpec;

pub fn shrink(mut schedule: Schedule, mut violation: Violation) -> (Schedule, Violation) {
    loop {
        let still_fails = |smaller: Schedule| {
            first_violation(&smaller)
                .filter(|other| other.rule == violation.rule)
                .map(|other| (smaller, other))
        };
        match smaller_schedules(&schedule).into_iter().find_map(still_fails) {
            Some(smaller) => (schedule, violation) = smaller,
            None => return (schedule, violation),
        }
    }
}

fn smaller_schedules(schedule: &Schedule) -> Vec<Schedule> {
    let mut all = Vec::new();
    let mut add = |change: &dyn Fn(&mut Schedule) -> bool| {
        let mut smaller = schedule.clone();
        if change(&mut smaller) {
            all.push(smaller);
        }
    };
    add(&|it| std::mem::take(&mut it.setup.loss) > 0);
    add(&|it| std::mem::take(&mut it.setup.delay) > 0);
    add(&|it| std::mem::take(&mut it.setup.late_bodies) > 0);
    add(&|it| it.trees.len() > 1 && it.trees.pop().is_some());
    for index in (0..schedule.steps.len()).rev() {
        add(&|it| {
            it.steps.remove(index);
            true
        });
        add(&|it| match &mut it.steps[index].1 {
            ScheduleStep::Spawn(_, habits) => std::mem::replace(habits, Habits::GOOD) != Habits::GOOD,
            ScheduleStep::Command(NodeCommand::Start(start)) => {
                let plain = StartSpec::new(start.tree, start.policy);
                std::mem::replace(start, plain) != plain
            }
            _ => false,
        });
    }
    for (index, tree) in schedule.trees.iter().enumerate() {
        add(&|it| it.trees[index].cleanup.take().is_some());
        for main in smaller_nodes(&tree.main) {
            add(&|it| {
                it.trees[index].main = main.clone();
                true
            });
        }
        for cleanup in tree.cleanup.iter().flat_map(smaller_nodes) {
            add(&|it| it.trees[index].cleanup.replace(cleanup.clone()).is_some());
        }
    }
    all
}

/// Each child in place of the node, the node without one child, and the node with one child made smaller.
fn smaller_nodes(node: &NodeSpec) -> Vec<NodeSpec> {
    if let NodeSpec::Subtree(resources, roots) = node {
        let ([main, cleanup], call) = (&**roots, |roots| NodeSpec::Subtree(*resources, Box::new(roots)));
        let mains = smaller_nodes(main).into_iter().map(|main| call([main, cleanup.clone()]));
        let cleanups = smaller_nodes(cleanup).into_iter().map(|cleanup| call([main.clone(), cleanup]));
        return roots.iter().cloned().chain(mains).chain(cleanups).collect();
    }
    let NodeSpec::Builtin(tag, children) = node else { return Vec::new() };
    let mut all = children.clone();
    for (index, child) in children.iter().enumerate() {
        let with = |middle: &[NodeSpec]| {
            NodeSpec::Builtin(tag.clone(), [&children[..index], middle, &children[index + 1..]].concat())
        };
        all.extend((children.len() > 2).then(|| with(&[])));
        all.extend(smaller_nodes(child).into_iter().map(|smaller| with(&[smaller])));
    }
    all
}
