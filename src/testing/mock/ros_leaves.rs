//! What a stand-in must know of the leaves that use ROS, in a build that may have none.

use super::Selector;

/// One type of ROS leaf.
pub(super) struct RosLeaf {
    id: &'static str,
    /// What it talks to, and the port that names it.
    pub peer: Option<(Selector, &'static str)>,
    /// The port of the message that it sends.
    pub sends: Option<&'static str>,
    /// The port that gets its answer.
    pub answer: Option<&'static str>,
    /// Whether it never finishes in its first tick.
    pub threaded: bool,
    /// Its `error` when a reply fails and gives none.
    pub error: &'static str,
}

const PARAMETER: RosLeaf =
    RosLeaf { id: "", peer: None, sends: None, answer: None, threaded: true, error: "failed" };
const TOPIC: RosLeaf = RosLeaf { peer: Some((Selector::Topic, "topic_name")), threaded: false, ..PARAMETER };

static ALL: [RosLeaf; 7] = [
    RosLeaf {
        id: "CallService",
        peer: Some((Selector::Service, "service_name")),
        sends: Some("request"),
        answer: Some("response"),
        ..PARAMETER
    },
    RosLeaf {
        id: "SendGoal",
        peer: Some((Selector::Action, "action_name")),
        sends: Some("goal"),
        answer: Some("result"),
        error: "aborted",
        ..PARAMETER
    },
    RosLeaf { id: "Publish", sends: Some("message"), ..TOPIC },
    RosLeaf { id: "ReadTopic", answer: Some("message"), error: "unavailable", ..TOPIC },
    RosLeaf { id: "WaitForMessage", answer: Some("message"), error: "timeout", ..TOPIC },
    RosLeaf { id: "GetParameter", answer: Some("value"), ..PARAMETER },
    RosLeaf { id: "SetParameter", ..PARAMETER },
];

/// The values of a ROS leaf's `error` port.
pub(crate) const ERRORS: [&str; 9] =
    ["unavailable", "timeout", "rejected", "aborted", "canceled", "server_lost", "busy", "failed", "invalid"];

impl RosLeaf {
    pub fn find(id: &str) -> Option<&'static Self> {
        ALL.iter().find(|leaf| leaf.id == id)
    }

    pub fn outputs(&self) -> impl Iterator<Item = &'static str> {
        self.answer.into_iter().chain((self.id == "SendGoal").then_some("feedback")).chain(["error"])
    }

    pub fn is_service(&self) -> bool {
        self.id == "CallService"
    }

    /// Whether it needs no answer, and so no mock.
    pub fn is_publisher(&self) -> bool {
        self.id == "Publish"
    }
}
