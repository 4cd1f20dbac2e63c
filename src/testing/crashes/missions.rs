//! Random durable trees. Each leaf counts its own steps, so no outcome depends on how fast anything is.

use fastrand::Rng;

pub(super) struct Mission {
    pub seed: u64,
    pub xml: String,
    /// The priority of each.
    pub orders: Vec<i64>,
}

struct MissionWriter {
    rng: Rng,
    leaves: usize,
    subtrees: Vec<String>,
    /// The loops around the node that is being written.
    loops: usize,
}

impl Mission {
    pub fn random(seed: u64) -> Self {
        let mut writer =
            MissionWriter { rng: Rng::with_seed(seed), leaves: 0, subtrees: Vec::new(), loops: 0 };
        let (body, cleanup) = (writer.children(3, 2), writer.children(0, 1));
        let counters: String =
            (0..writer.leaves).map(|leaf| format!("n{leaf} := 0; e{leaf} := ''; ")).collect();
        let xml = format!(
            r#"<root BTCPP_format="4" main_tree_to_execute="Main">
<BehaviorTree ID="Main" _durable="true" _cleanup="Tidy"><Sequence>
<Script code="{counters}count := 0; unknown := false; busy := false; sum := 0"/>
{body}</Sequence></BehaviorTree>
<BehaviorTree ID="Tidy"><Sequence>{cleanup}</Sequence></BehaviorTree>
{}</root>"#,
            writer.subtrees.concat()
        );
        Self { seed, xml, orders: (0..writer.rng.usize(1..=3)).map(|_| writer.rng.i64(0..2)).collect() }
    }
}

impl MissionWriter {
    fn children(&mut self, depth: usize, least: usize) -> String {
        (0..self.rng.usize(least..=least + 1)).map(|_| self.node(depth)).collect()
    }

    fn node(&mut self, depth: usize) -> String {
        let Some(below) = depth.checked_sub(1).filter(|_| self.rng.u8(..4) > 0) else { return self.leaf() };
        let id = self.new_counter();
        let wrap =
            |tag: &str, inside: String| format!("<{tag}>\n{inside}</{}>\n", tag.split(' ').next().unwrap());
        let (control, decorator, repeater) = (
            [
                "Sequence",
                "Sequence",
                "Fallback",
                "SequenceWithMemory",
                "AsyncSequence",
                "ParallelAll",
                "TryCatch",
                "RoundRobin",
            ],
            [
                "ForceSuccess",
                "ForceSuccess",
                "Inverter",
                "RunOnce",
                "SingleTrigger",
                r#"Delay delay_msec="150""#,
                r#"Timeout msec="600000""#,
            ],
            [
                r#"Repeat num_cycles="2""#.into(),
                r#"RetryUntilSuccessful num_attempts="2""#.into(),
                format!(r#"ForEach items="[3, 5]" item="{{item{id}}}" _post="@sum += item{id}""#),
                format!(r#"LoopInt queue="7;11" value="{{item{id}}}" _post="@sum += item{id}""#),
            ],
        );
        match self.rng.u8(..14) {
            0..4 => wrap(control[self.rng.usize(..control.len())], self.children(below, 2)),
            4..7 => wrap(decorator[self.rng.usize(..decorator.len())], self.node(below)),
            7..10 if self.loops < 2 => {
                self.loops += 1;
                let child = self.node(below);
                self.loops -= 1;
                wrap(&repeater[self.rng.usize(..repeater.len())], child)
            }
            10 => {
                let tag = ["IfThenElse", "RecoveryNode"][self.rng.usize(..2)];
                wrap(tag, self.leaf() + &self.node(below))
            }
            11 => {
                let guard = r#"<CallService service_name="guard" type="t/srv/S" cache_ms="5000"/>"#;
                wrap("ReactiveSequence", guard.to_owned() + &self.node(below))
            }
            12 => {
                let (body, cleanup) = (self.node(below), self.leaf());
                self.subtrees.push(format!(
                    r#"<BehaviorTree ID="S{id}" _cleanup="C{id}">{body}</BehaviorTree>
<BehaviorTree ID="C{id}"><ForceSuccess>{cleanup}</ForceSuccess></BehaviorTree>"#
                ));
                format!(r#"<SubTree ID="S{id}"/>"#)
            }
            _ => {
                let endless = format!(
                    r#"<SendGoal action_name="endless{id}" type="t/action/A" goal="{{order: {{@order}}, n: 0}}" error="{{@e{id}}}" {}/>"#,
                    notes_unknown(id)
                );
                wrap("ForceSuccess", wrap(r#"Timeout msec="250""#, endless))
            }
        }
    }

    fn new_counter(&mut self) -> usize {
        self.leaves += 1;
        self.leaves - 1
    }

    fn leaf(&mut self) -> String {
        let id = self.new_counter();
        let (message, common) = (
            format!("{{order: {{@order}}, n: {{@n{id}}}}}"),
            format!(
                r#"error="{{@e{id}}}" _onSuccess="@sum += out{id}.value" _post="@n{id} += 1" {}"#,
                notes_unknown(id)
            ),
        );
        let xml = match self.rng.u8(..10) {
            0..4 => format!(
                r#"<SendGoal action_name="a{id}" type="t/action/A" goal="{message}" result="{{out{id}}}" {common}/>"#
            ),
            4..7 => format!(
                r#"<CallService service_name="s{id}" type="t/srv/S" request="{message}" response="{{out{id}}}" {common}/>"#
            ),
            7 => r#"<Sleep msec="220"/>"#.into(),
            _ => r#"<Script code="@count += 1; $count += 1"/>"#.into(),
        };
        xml + "\n"
    }
}

fn notes_unknown(leaf: usize) -> String {
    format!(
        r#"_onFailure="@unknown := @unknown || @e{leaf} == 'unknown'; @busy := @busy || @e{leaf} == 'busy'""#
    )
}
