//! Embeds the plain library, with no ROS: registers a leaf, builds a tree, and ticks it to its end.
//!
//! Run it with `cargo run --no-default-features --example embed`.

use std::thread;
use std::time::Duration;

use bt_executor::prelude::*;
use bt_executor::{Builder, Library};

const XML: &str = r#"
<root BTCPP_format="4">
  <BehaviorTree ID="MakeTea">
    <Sequence>
      <Heat target="80" reached="{temperature}"/>
      <ScriptCondition code="temperature >= 80"/>
    </Sequence>
  </BehaviorTree>
</root>"#;

/// A leaf that blocks. It runs on its own thread, so ticks continue meanwhile.
struct Heat {
    target: Input<f64>,
    reached: Output<f64>,
}

impl ThreadedAction for Heat {
    fn run(&self, job: &mut Job) -> Outcome {
        let target = job.get(&self.target)?;
        let mut temperature = 20.0;
        while temperature < target {
            // A halt ends this wait at once, and `?` then returns.
            job.sleep(Duration::from_millis(50))?;
            temperature += 20.0;
            println!("The water is at {temperature} degrees.");
        }
        job.set(&self.reached, temperature);
        Ok(Status::Success)
    }
}

fn main() -> Result<()> {
    let mut registry = Registry::new();
    registry.threaded("Heat", |ports| {
        Ok(Heat { target: ports.input("target"), reached: ports.output("reached") })
    });

    // `Library::load` reads files and folders instead.
    let library = Library::from_text("tea.xml", XML);
    let mut tree = Builder::new(&registry, &library).build(&library.main_tree()?)?;

    let mut status = tree.tick()?;
    while status == Status::Running {
        thread::sleep(Duration::from_millis(10));
        status = tree.tick()?;
    }
    println!("MakeTea: {}", status.name());
    Ok(())
}
