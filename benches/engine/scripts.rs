//! List functions of scripts, side by side with CPython.

use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bt_executor::value::{Field, Number, Record, RecordType, Type, Value};
use bt_executor::{Builder, Library, Registry, Status};

use crate::table::ratio;
use crate::{ROUNDS, median};

/// How many items each sample goes through.
const ITEMS: usize = 2_000_000;

/// Arguments: the kind of message, the size, the repeats and the code. It prints the CPU time and the result.
/// `Message` reads its fields through properties, as the classes that ROS generates do.
const PYTHON: &str = "
import sys, time, timeit
class Plain:
    __slots__ = ['id', 'label', 'score']
    def __init__(self, *values): self.id, self.label, self.score = values
class Message:
    __slots__ = ['_id', '_label', '_score']
    def __init__(self, *values): self._id, self._label, self._score = values
    @property
    def id(self): return self._id
    @property
    def score(self): return self._score
kind, size, repeats = globals()[sys.argv[1]], int(sys.argv[2]), int(sys.argv[3])
ds = [kind(i, 'box', i * 7919 % 10007 / 10007) for i in range(size)]
exec('def work():\\n ' + sys.argv[4])
print(timeit.timeit(work, timer=time.process_time, number=repeats) * 1e9, work())
";

struct ScriptRow {
    name: &'static str,
    size: usize,
    /// Leaves a number in `result`, which must be the one that `python` returns.
    xml: &'static str,
    python: &'static str,
}

const APPEND: &str = r#"<Sequence><Script code="xs := []"/>
    <ForEach items="{ds}" item="{d}"><Script code="xs := append(xs, d)"/></ForEach>
    <Script code="result := len(xs)"/></Sequence>"#;
const APPEND_IN_PYTHON: &str = "xs = []\n for d in ds: xs.append(d)\n return len(xs)";

const ROWS: [ScriptRow; 4] = [
    ScriptRow {
        name: "`max_by`",
        size: 10_000,
        xml: r#"<Script code="result := max_by(ds, d => d.score).id"/>"#,
        python: "return max(ds, key=lambda d: d.score).id",
    },
    ScriptRow {
        name: "`filter`",
        size: 10_000,
        xml: r#"<Script code="result := len(filter(ds, d => d.score > 0.5))"/>"#,
        python: "return len([d for d in ds if d.score > 0.5])",
    },
    ScriptRow { name: "`append` in a ForEach", size: 1000, xml: APPEND, python: APPEND_IN_PYTHON },
    ScriptRow { name: "`append` in a ForEach", size: 100_000, xml: APPEND, python: APPEND_IN_PYTHON },
];

fn detections(size: usize) -> Value {
    let field = |name: &str, ty| Field { name: name.into(), ty, default: false.into() };
    let fields = vec![
        field("id", Type::Number(Number::I64)),
        field("label", Type::Text { max: None, wide: false }),
        field("score", Type::Number(Number::F64)),
    ];
    let ty = Arc::new(RecordType { name: "bench/msg/Detection".into(), fields, ..RecordType::default() });
    let values = |id: usize| vec![id.into(), "box".into(), ((id * 7919 % 10007) as f64 / 10007.0).into()];
    (0..size).map(|id| Record::new(ty.clone(), values(id)).into()).collect::<Vec<Value>>().into()
}

/// The CPU time of this thread.
fn cpu_nanos() -> Result<f64> {
    // The kernel brings the figure up to date when it schedules.
    std::thread::sleep(std::time::Duration::from_millis(1));
    let figures = std::fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(figures.split(' ').next().unwrap_or_default().parse()?)
}

impl ScriptRow {
    fn title(&self) -> String {
        format!("Lists, {}, {} messages", self.name, self.size)
    }

    /// The nanoseconds of CPU time for each item, and the result.
    fn ours(&self) -> Result<(f64, String)> {
        let xml =
            format!("<root BTCPP_format='4'><BehaviorTree ID='Main'>{}</BehaviorTree></root>", self.xml);
        let (library, registry) = (Library::from_text("bench.xml", &xml), Registry::new());
        let mut tree = Builder::new(&registry, &library).build(&library.main_tree()?)?;
        tree.blackboard_mut().set("ds", detections(self.size))?;
        let before = cpu_nanos()?;
        for _ in 0..ITEMS / self.size {
            while tree.tick()? == Status::Running {}
        }
        let took = cpu_nanos()? - before;
        Ok((took / ITEMS as f64, tree.blackboard().get("result").context("there is no result")?.to_string()))
    }

    fn cpython(&self, kind: &str, wanted: &str) -> Result<f64> {
        let (size, repeats) = (self.size.to_string(), (ITEMS / self.size).to_string());
        let output =
            Command::new("python3").args(["-c", PYTHON, kind, &size, &repeats, self.python]).output();
        let output = output.context("cannot run python3")?;
        ensure!(output.status.success(), "python3 failed: {}", String::from_utf8_lossy(&output.stderr));
        let line = String::from_utf8(output.stdout)?;
        let (took, result) = line.trim().split_once(' ').context("no result was printed")?;
        ensure!(result == wanted, "CPython gives {result}, and the script {wanted}");
        Ok(took.parse::<f64>()? / ITEMS as f64)
    }

    fn print(&self) -> Result<()> {
        let [mut ours, mut messages, mut plain] = [const { Vec::new() }; 3];
        for _ in 0..ROUNDS {
            let (cost, result) = self.ours()?;
            ours.push(cost);
            messages.push(self.cpython("Message", &result)?);
            plain.push(self.cpython("Plain", &result)?);
        }
        let cells =
            [median(&ours), median(&messages), ratio(&messages, &ours), median(&plain), ratio(&plain, &ours)];
        println!("| {} | ns/item | {} |", self.title(), cells.join(" | "));
        Ok(())
    }
}

/// Prints the table of the rows whose name is `wanted`, if there are any.
pub fn print(wanted: impl Fn(&str) -> bool) -> Result<()> {
    let rows: Vec<_> = ROWS.iter().filter(|row| wanted(&row.title())).collect();
    if !rows.is_empty() {
        println!(
            "\n| Work | Unit | bt_executor | CPython, messages | Ratio | CPython, plain objects | Ratio |"
        );
        println!("|---|---|--:|--:|--:|--:|--:|");
    }
    rows.into_iter().try_for_each(ScriptRow::print)
}
