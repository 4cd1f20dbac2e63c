// Does one measurement on BehaviorTree.CPP, as benches/engine/ours.rs does on bt_executor.
// Usage: peer WORK TREE.xml REPEATS. Prints the cost of one repeat, and the leaf visits of all.
#include <behaviortree_cpp/bt_factory.h>
#include <behaviortree_cpp/loggers/bt_file_logger_v2.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>

using namespace std::chrono_literals;
using BT::NodeStatus;
using Clock = std::chrono::steady_clock;

static uint64_t visits = 0;
static std::atomic<uint64_t> bodies{0};

template <NodeStatus answer>
struct Fixed : BT::ConditionNode {
  using ConditionNode::ConditionNode;
  static BT::PortsList providedPorts() { return {}; }
  NodeStatus tick() override {
    visits++;
    return answer;
  }
};

struct Add : BT::SyncActionNode {
  using SyncActionNode::SyncActionNode;
  static BT::PortsList providedPorts() { return {BT::InputPort<double>("in"), BT::OutputPort<double>("out")}; }
  NodeStatus tick() override {
    visits++;
    setOutput("out", getInput<double>("in").value() + 1);
    return NodeStatus::SUCCESS;
  }
};

struct Body : BT::ThreadedAction {
  using ThreadedAction::ThreadedAction;
  static BT::PortsList providedPorts() { return {}; }
  NodeStatus tick() override {
    bodies++;
    wait();
    return NodeStatus::SUCCESS;
  }
  virtual void wait() {}
};

struct Sliced : Body {
  using Body::Body;
  void wait() override {
    while (!isHaltRequested()) std::this_thread::sleep_for(100ms);
  }
};

struct Wakeable : Body {
  using Body::Body;
  std::mutex mutex;
  std::condition_variable woken;
  bool stop = false;
  void wait() override {
    std::unique_lock lock(mutex);
    woken.wait(lock, [this] { return stop; });
  }
  void halt() override {
    set_stop(true);
    woken.notify_all();
    ThreadedAction::halt();
    set_stop(false);
  }
  void set_stop(bool value) {
    std::lock_guard lock(mutex);
    stop = value;
  }
};

template <typename Work>
static double nanos(Work work) {
  const auto start = Clock::now();
  work();
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

static double resident_bytes() {
  long size = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return double(resident * sysconf(_SC_PAGESIZE));
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string work = argv[1], path = argv[2];
  const uint64_t repeats = std::stoull(argv[3]);
  std::stringstream file;
  file << std::ifstream(path).rdbuf();
  const std::string text = file.str();

  BT::BehaviorTreeFactory factory;
  factory.registerNodeType<Fixed<NodeStatus::SUCCESS>>("Yes");
  factory.registerNodeType<Fixed<NodeStatus::FAILURE>>("No");
  factory.registerNodeType<Add>("Add");
  factory.registerNodeType<Body>("Body");
  factory.registerNodeType<Sliced>("Sliced");
  factory.registerNodeType<Wakeable>("Wakeable");
  const auto load = [&] {
    auto tree = factory.createTreeFromText(text);
    tree.rootBlackboard()->set("a", 1.0);
    return tree;
  };

  double total = 0;
  if (work == "load" || work == "memory") {
    std::vector<BT::Tree> kept;
    const double before = resident_bytes();
    for (uint64_t i = 0; i < repeats; i++) {
      if (work == "load") kept.clear();
      total += nanos([&] { kept.push_back(load()); });
      kept.back().tickExactlyOnce();
    }
    if (work == "memory") total = resident_bytes() - before;
  } else if (work == "tick") {
    auto tree = load();
    tree.tickExactlyOnce();
    visits = 0;
    total = nanos([&] {
      for (uint64_t i = 0; i < repeats; i++) tree.tickExactlyOnce();
    });
  } else if (work == "record") {
    auto tree = load();
    BT::FileLogger2 logger(tree, path + ".btlog");
    auto next = Clock::now();
    for (uint64_t i = 0; i < repeats; i++) {
      std::this_thread::sleep_until(next += 1ms);
      total += nanos([&] { tree.tickExactlyOnce(); });
    }
  } else if (work == "start") {
    auto tree = load();
    for (uint64_t i = 0; i < repeats; i++) {
      auto status = NodeStatus::RUNNING;
      total += nanos([&] { status = tree.tickExactlyOnce(); });
      do std::this_thread::sleep_for(200us);
      while (status == NodeStatus::RUNNING && tree.tickExactlyOnce() == NodeStatus::RUNNING);
    }
  } else if (work == "halt") {
    auto tree = load();
    const uint64_t leaves = tree.subtrees[0]->nodes.size() - 1;
    for (uint64_t i = 1; i <= repeats; i++) {
      tree.tickExactlyOnce();
      do std::this_thread::sleep_for(2ms);
      while (bodies < i * leaves);
      total += nanos([&] { tree.haltTree(); });
    }
  } else {
    return 2;
  }
  std::cout << std::fixed << total / double(repeats) << ' ' << visits + bodies << '\n';
}
