//! Checking mocks and expected calls against the tree that was built, and against the installed types.

use anyhow::{Context, Result, bail, ensure};

use super::leaf::{LeafRecord, LeafRole};
use super::{Mock, MockSet};
use crate::comms::ErrorCode;
use crate::comms::leaves::parameter_value;
use crate::model::diagnostic::did_you_mean;
use crate::model::value::Value;

impl MockSet {
    /// Fails if the mock with this index does not suit the leaves that it fits, or fits none although it `must_fit`.
    pub fn check_mock(&self, index: usize, must_fit: bool) -> Result<()> {
        let mock = &self.mocks[index];
        let is_named = mock.name != "*";
        let fitting: Vec<_> = self.leaves.iter().filter(|leaf| mock.rank(&leaf.names).is_some()).collect();
        for leaf in &fitting {
            // A mock for many leaves need not suit those that have a better one.
            let best = self.fitting(leaf).filter(|(_, other)| self.mocks[*other].when.is_none()).max();
            if best.is_some_and(|(_, best)| best == index) || is_named && mock.name != *leaf.names.type_id {
                check_replies(mock, leaf).with_context(|| format!("the mock of `{}`", leaf.names.first()))?;
            }
        }
        check_sent(&mock.when, fitting.iter().copied()).context("`when`")?;
        let may_fit_later =
            |leaf: &LeafRecord| leaf.unknown_peer().is_some_and(|peer| mock.selector.covers(peer));
        if !is_named || !must_fit {
            return Ok(());
        }
        let leaves: Vec<_> = self.leaves.iter().filter(|leaf| may_fit_later(leaf)).chain(fitting).collect();
        if leaves.is_empty() {
            bail!(
                "no leaf of the tree has the {} `{}`; {}",
                mock.selector.key(),
                mock.name,
                self.suggest(&mock.name)
            );
        }
        check_ports(
            &mock.name,
            "output",
            mock.output_ports(),
            leaves.iter().flat_map(|leaf| &leaf.output_ports),
        )?;
        check_ports(
            &mock.name,
            "input",
            ports_of(&mock.when),
            leaves.iter().flat_map(|leaf| &leaf.input_ports),
        )?;
        let has = |role| leaves.iter().any(|leaf| leaf.role == role);
        ensure!(
            has(LeafRole::GoalSender)
                || mock
                    .replies()
                    .iter()
                    .all(|it| it.stop_delay.is_zero() && !it.refuses_cancel && it.offline.is_none()),
            "`stop_delay`, `refuse_cancel` and `offline` are for goals, and `{}` is not an action",
            mock.name
        );
        let is_read =
            |leaf: &&LeafRecord| matches!(leaf.role, LeafRole::Reader | LeafRole::Waiter | LeafRole::Taker);
        ensure!(
            mock.when.is_none() || !leaves.iter().all(is_read),
            "`when` chooses by what a leaf sends, and nothing is sent to `{}`; use `at`",
            mock.name
        );
        Ok(())
    }

    /// Fails unless a leaf of the tree that was built may be called by this name, and have these inputs.
    pub fn check_call(&self, name: &str, with: &Option<Value>) -> Result<()> {
        let named = || self.leaves.iter().filter(|leaf| leaf.names.has(name));
        let has_unknown_peer = self.leaves.iter().any(|leaf| leaf.unknown_peer().is_some());
        if named().next().is_none() {
            ensure!(
                !self.real.contains(name),
                "`{name}` has no mock, and only the calls of mocks are seen; add one"
            );
            ensure!(
                has_unknown_peer,
                "no leaf, service, action or topic of the tree is called `{name}`; {}",
                self.suggest(name)
            );
            return Ok(());
        }
        check_sent(with, named()).context("`with`")
    }

    fn suggest(&self, name: &str) -> String {
        let names =
            self.leaves.iter().flat_map(|leaf| leaf.names.all()).chain(self.real.iter().map(String::as_str));
        did_you_mean(name, names.filter(|other| *other != name))
            .unwrap_or("check how it is spelled in the tree".into())
    }
}

fn ports_of(inputs: &Option<Value>) -> impl Iterator<Item = &str> {
    inputs.iter().filter_map(Value::as_record).flat_map(|inputs| inputs.fields()).map(|(port, _)| port)
}

fn check_ports<'a>(
    name: &str,
    kind: &str,
    mut used: impl Iterator<Item = &'a str>,
    known: impl Iterator<Item = &'a String> + Clone,
) -> Result<()> {
    let Some(port) = used.find(|port| !known.clone().any(|known| known == port)) else { return Ok(()) };
    let help = did_you_mean(port, known.map(String::as_str));
    bail!(
        "`{name}` has no {kind} `{port}`; {}",
        help.unwrap_or(format!("an {kind} is named as the leaf's attribute is"))
    )
}

fn check_replies(mock: &Mock, leaf: &LeafRecord) -> Result<()> {
    let is_ros = !matches!(leaf.role, LeafRole::Replaced { .. });
    for error in mock.replies().iter().filter_map(|reply| reply.error.as_deref()) {
        if let Some(help) = did_you_mean(error, ErrorCode::NAMES).filter(|_| is_ros) {
            ensure!(ErrorCode::NAMES.contains(&error), "`{error}` is not an error of a ROS leaf; {help}");
        }
    }
    for ((port, _), shape) in leaf.role.receives().iter().zip(&leaf.received) {
        for value in mock.replies().iter().filter_map(|reply| reply.output(port)) {
            let complete = || shape.complete(Some(value), std::time::Duration::ZERO);
            match leaf.role {
                LeafRole::ParameterGetter => parameter_value(value, None),
                LeafRole::ServiceCaller => shape.check_success_field(value).and(complete()),
                _ => complete(),
            }
            .with_context(|| format!("`{port}`"))?;
        }
    }
    Ok(())
}

/// Fails if `inputs` names a field that the message of none of these leaves has. They may be of several types.
fn check_sent<'a>(inputs: &Option<Value>, leaves: impl Iterator<Item = &'a LeafRecord>) -> Result<()> {
    let checks = leaves.filter_map(|leaf| {
        let port = leaf.role.sends()?;
        let message = inputs.as_ref()?.as_record()?.get(port)?;
        Some(leaf.sent.check_fields(message).with_context(|| format!("`{port}`")))
    });
    checks.reduce(Result::or).unwrap_or(Ok(()))
}
