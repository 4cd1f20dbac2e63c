//! The standard parameter services, and `/parameter_events`.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use rclrs::{IntoPrimitiveOptions, ParameterValue as RclrsValue, Publisher, QoSProfile};
use ros_env::rcl_interfaces::msg::rmw::{
    ListParametersResult, Parameter, ParameterDescriptor, ParameterEvent, ParameterValue as ParameterMsg,
    SetParametersResult,
};
use ros_env::rcl_interfaces::srv::rmw as srv;
use rosidl_runtime_rs::Service;

use super::convert::{from_message, size_of_parameters, to_message};
use crate::model::terminal::printable_lines;
use crate::model::value::Value;
use crate::ros::node::requests::BACKLOG_FULL;
use crate::ros::node::{TreeServer, publish, stamp};
use crate::ros::rcl::MainServices;
use crate::ros::setup::declarations::{self, ParameterKind};
use crate::ros::setup::parameters::{BLACKBOARD_PREFIX, SERVICES, is_own};
use crate::ros::work_queue::WorkQueue;

struct ParameterServer {
    node: rclrs::Node,
    tree_server: Arc<TreeServer>,
    events: Publisher<ParameterEvent>,
    /// Setting `tree` builds it. This queue also keeps a change in order with the requests for runs.
    builds: Arc<WorkQueue>,
    /// The known parameters that a package's own leaves declared through rclrs, which cannot list them.
    user_declared: Vec<String>,
}

/// Creates the services.
pub(in crate::ros::node) fn serve(
    node: &rclrs::Node,
    main: &mut MainServices,
    tree_server: &Arc<TreeServer>,
    user_declared: Vec<String>,
    builds: &Arc<WorkQueue>,
) -> Result<()> {
    let events = node.create_publisher("/parameter_events".qos(QoSProfile::parameter_events_default()))?;
    let server = ParameterServer {
        node: node.clone(),
        tree_server: tree_server.clone(),
        events,
        builds: builds.clone(),
        user_declared,
    };
    server.publish_event(server.names().into_iter().map(|name| (name, None)));

    let (server, [get, types, describe, list, set, set_atomically]) = (Arc::new(server), SERVICES);
    server.create_service::<srv::GetParameters>(
        get,
        main,
        |_| 0,
        |server, request| srv::GetParameters_Response {
            values: request
                .names
                .iter()
                .map(|name| server.get(&name.to_string()).unwrap_or_default())
                .collect(),
        },
    )?;
    server.create_service::<srv::GetParameterTypes>(
        types,
        main,
        |_| 0,
        |server, request| {
            let types = request.names.iter().map(|name| server.describe(&name.to_string()).type_);
            srv::GetParameterTypes_Response { types: types.collect() }
        },
    )?;
    server.create_service::<srv::DescribeParameters>(
        describe,
        main,
        |_| 0,
        |server, request| {
            let descriptors = request.names.iter().map(|name| server.describe(&name.to_string()));
            srv::DescribeParameters_Response { descriptors: descriptors.collect() }
        },
    )?;
    server.create_service::<srv::ListParameters>(list, main, |_| 0, ParameterServer::list)?;
    server.create_service::<srv::SetParameters>(
        set,
        main,
        |request| size_of_parameters(&request.parameters),
        |server, request| srv::SetParameters_Response {
            results: request.parameters.chunks(1).map(|one| server.set(one)).collect(),
        },
    )?;
    server.create_service::<srv::SetParametersAtomically>(
        set_atomically,
        main,
        |request| size_of_parameters(&request.parameters),
        |server, request| srv::SetParametersAtomically_Response { result: server.set(&request.parameters) },
    )
}

/// The value of a parameter that a package has declared on `node`.
pub(in crate::ros::node) fn declared_in_rclrs(node: &rclrs::Node, name: &str) -> Option<RclrsValue> {
    node.use_undeclared_parameters().get(name).filter(|_| !is_own(name))
}

pub(in crate::ros::node) fn set_atomically_reply(
    successful: bool,
    reason: String,
) -> srv::SetParametersAtomically_Response {
    srv::SetParametersAtomically_Response {
        result: SetParametersResult { successful, reason: reason.into() },
    }
}

impl ParameterServer {
    fn create_service<T: Service>(
        self: &Arc<Self>,
        name: &str,
        main: &mut MainServices,
        size: fn(&T::Request) -> usize,
        handle: fn(&Self, T::Request) -> T::Response,
    ) -> Result<()> {
        let server = self.clone();
        main.add::<T>(name, move |request, reply| {
            let (bytes, shared) = (size(&request), server.clone());
            if server.builds.has_room(bytes) {
                server.builds.push(bytes, move || reply.send(handle(&shared, request)));
            } else {
                log::warn!("A parameter request gets an empty reply: {BACKLOG_FULL}");
                reply.send(T::Response::default());
            }
        })
    }

    fn names(&self) -> Vec<String> {
        [self.tree_server.parameters.names(), self.user_declared.clone()].concat()
    }

    fn get(&self, name: &str) -> Option<ParameterMsg> {
        let own = self.tree_server.parameters.get(name).map(|value| to_message(&value));
        own.or_else(|| self.declared_in_rclrs(name).map(ParameterMsg::from))
    }

    fn declared_in_rclrs(&self, name: &str) -> Option<RclrsValue> {
        declared_in_rclrs(&self.node, name)
    }

    fn describe(&self, name: &str) -> ParameterDescriptor {
        let mut descriptor = ParameterDescriptor {
            name: name.into(),
            type_: self.get(name).unwrap_or_default().type_,
            read_only: self.tree_server.parameters.is_read_only(name),
            ..Default::default()
        };
        if let Some(spec) = declarations::lookup(name) {
            descriptor.description = spec.description.into();
            descriptor.additional_constraints = spec.kind.constraint().into();
            descriptor.dynamic_typing = matches!(
                spec.kind,
                ParameterKind::Number(..) | ParameterKind::Integer(..) | ParameterKind::StringList(_)
            );
        } else if name.starts_with(BLACKBOARD_PREFIX) {
            (descriptor.description, descriptor.dynamic_typing) =
                ("An initial entry of each run".into(), true);
        }
        descriptor
    }

    /// Follows `rcl_interfaces/srv/ListParameters`, where a depth of 0 means any.
    fn list(&self, request: srv::ListParameters_Request) -> srv::ListParameters_Response {
        let within_depth =
            |rest: &str| request.depth == 0 || (rest.matches('.').count() as u64) < request.depth;
        let prefixes: Vec<_> = request.prefixes.iter().map(ToString::to_string).collect();
        let below = |name: &str, prefix: &str| {
            name == prefix
                || name.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('.')).is_some_and(within_depth)
        };
        let mut names = self.names();
        names.retain(|name| {
            prefixes.is_empty() && within_depth(name) || prefixes.iter().any(|prefix| below(name, prefix))
        });
        let groups: BTreeSet<_> = names.iter().filter_map(|name| Some(name.rsplit_once('.')?.0)).collect();
        let result = ListParametersResult {
            prefixes: groups.into_iter().map(Into::into).collect(),
            names: names.iter().map(|name| name.as_str().into()).collect(),
        };
        srv::ListParameters_Response { result }
    }

    fn set(&self, parameters: &[Parameter]) -> SetParametersResult {
        let names = parameters.iter().map(|parameter| parameter.name.to_string());
        let before: Vec<_> = names.map(|name| (name.clone(), self.get(&name))).collect();
        let outcome = match parameters {
            [one] if self.declared_in_rclrs(&before[0].0).is_some() => {
                self.set_in_rclrs(&before[0].0, &one.value)
            }
            _ => self.set_own(parameters),
        };
        if outcome.is_ok() {
            self.publish_event(before);
        }
        let reason =
            outcome.as_ref().err().map(|error| printable_lines(&format!("{error:#}"))).unwrap_or_default();
        SetParametersResult { successful: outcome.is_ok(), reason: reason.into() }
    }

    fn set_own(&self, parameters: &[Parameter]) -> Result<()> {
        let changes: Vec<_> =
            parameters.iter().map(|one| (one.name.to_string(), from_message(&one.value))).collect();
        for (name, value) in &changes {
            ensure!(self.declared_in_rclrs(name).is_none(), "`{name}` can only be set by itself");
            if let Some(id) =
                value.as_ref().and_then(Value::as_str).filter(|id| name == "tree" && !id.is_empty())
                && !self.tree_server.parameters.is_unconfigured()
            {
                self.tree_server.build(id, &[], Vec::new())?;
            }
        }
        self.tree_server.parameters.set(&changes, &self.tree_server.tree_store.file_entries())?;
        let set_entry =
            |(name, value): (String, Option<Value>)| match name.strip_prefix(BLACKBOARD_PREFIX).zip(value) {
                Some((key, value)) => self.tree_server.runner.entries().set(key, value),
                None => Ok(()),
            };
        let outcome = changes.into_iter().try_for_each(set_entry);
        // Last, since this wakes the tick thread, which then saves the persistent entries.
        self.tree_server.configure();
        outcome
    }

    fn set_in_rclrs(&self, name: &str, value: &ParameterMsg) -> Result<()> {
        let all = self.node.use_undeclared_parameters();
        let value = RclrsValue::try_from(value.clone()).map_err(|_| anyhow!("`{name}` cannot be unset"))?;
        // rclrs matches on the Rust type. `RclrsValue` itself matches a dynamically typed parameter.
        let exact = match value.clone() {
            RclrsValue::Bool(value) => all.set(name, value),
            RclrsValue::Integer(value) => all.set(name, value),
            RclrsValue::Double(value) => all.set(name, value),
            RclrsValue::String(value) => all.set(name, value),
            RclrsValue::ByteArray(value) => all.set(name, value),
            RclrsValue::BoolArray(value) => all.set(name, value),
            RclrsValue::IntegerArray(value) => all.set(name, value),
            RclrsValue::DoubleArray(value) => all.set(name, value),
            RclrsValue::StringArray(value) => all.set(name, value),
        };
        exact.or_else(|error| all.set(name, value).map_err(|_| anyhow!("`{name}`: {error}")))
    }

    /// Publishes a parameter event. `before` has the previous values.
    fn publish_event(&self, before: impl IntoIterator<Item = (String, Option<ParameterMsg>)>) {
        let (mut new, mut changed, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
        for (name, old) in before {
            let value = self.get(&name);
            let list = match (old, &value) {
                (None, None) => continue,
                (None, Some(_)) => &mut new,
                (Some(_), Some(_)) => &mut changed,
                (Some(_), None) => &mut deleted,
            };
            list.push(Parameter { name: name.into(), value: value.unwrap_or_default() });
        }
        let event = ParameterEvent {
            stamp: stamp(&*self.tree_server.clock),
            node: self.node.fully_qualified_name().into(),
            new_parameters: new.into(),
            changed_parameters: changed.into(),
            deleted_parameters: deleted.into(),
        };
        publish(&self.events, event);
    }
}
