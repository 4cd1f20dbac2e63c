"""One test's ROS domain: an rclpy node in the test's process, and the processes started there."""

import contextlib
import fcntl
import functools
import gc
import json
import os
import random
import signal
import subprocess
import tempfile
import threading
from pathlib import Path
from unittest.mock import patch

import rclpy
import yaml
from rclpy.action import ActionServer
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import (
    ExternalShutdownException,
    MultiThreadedExecutor,
    ShutdownException,
    SingleThreadedExecutor,
    await_or_execute,
)
from rclpy.qos import QoSProfile

from .middleware import DISTRO, IS_ZENOH, PROFILES, zenoh_router
from .node import LATCHED, BtNode
from .process import Process
from .waiting import result, wait_until

__all__ = ["LATCHED", "ROOT", "World", "binary", "claim_domain", "trees"]

ROOT = Path(__file__).resolve().parents[2]
DEEP = QoSProfile(depth=1000)
# These outlast the watchdog. A test shortens only the one that it wants to expire.
LONG_TIMEOUTS = {f"{wait}_timeout_ms": 600_000 for wait in ("server", "cancel", "cleanup")}


@functools.cache
def cargo_metadata():
    command = ["cargo", "metadata", "--no-deps", "--format-version", "1"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def target_folder():
    return Path(cargo_metadata()["target_directory"])


def binary(name):
    """The path of a debug binary, such as `bt_executor`, `bt` or `examples/NAME`."""
    path = target_folder() / "debug" / name
    assert path.exists(), f"{path} is missing: run cargo build --bins --examples"
    return path


def python_folders(prefix):
    return prefix.glob("**/python3*/*-packages")


def trees(**bodies):
    """An XML file with a tree for each argument. Pass `(body, cleanup ID)` to add a cleanup."""
    text = '<root BTCPP_format="4">\n'
    for name, body in bodies.items():
        body, cleanup = (body, "") if isinstance(body, str) else (body[0], f' _cleanup="{body[1]}"')
        text += f'<BehaviorTree ID="{name}"{cleanup}>{body}</BehaviorTree>\n'
    return text + "</root>\n"


@contextlib.contextmanager
def claim_domain():
    """A domain ID that no other test on this machine is using."""
    locks = Path(tempfile.gettempdir(), f"bt_executor-domains-{os.getuid()}")
    locks.mkdir(exist_ok=True)
    for domain in random.sample(range(10, 70), 60):
        with open(locks / str(domain), "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield domain
            return
    raise RuntimeError("every test domain is in use")


class World(contextlib.ExitStack):
    """A ROS domain, with a ROS_HOME of its own under `folder`.

    `node` is an rclpy node that spins in the background, for the test's clients and servers.
    With `single_threaded`, its callbacks run one after another, and must not block.
    `timeouts` are the default parameters of each node that `bt` starts on a test's own XML.
    """

    def __init__(self, domain, folder, timeouts=None, single_threaded=False):
        super().__init__()
        # Reference cycles keep the DDS participants of earlier tests alive. Destroy them now: the
        # collector would do it in the middle of a test, and stop every Python thread meanwhile.
        gc.collect()
        self.folder, self._timeouts = folder, timeouts or {}
        home = folder / "ros_home"
        home.mkdir(exist_ok=True)
        # rclpy reads these from this process's environment.
        os.environ.update(ROS_HOME=str(home), ROS_LOG_DIR=str(folder / "log"))
        self.env = {**os.environ, "ROS_DOMAIN_ID": str(domain)}
        self._clients, self._processes, self._releases = {}, [], []
        if IS_ZENOH:
            command, settings = zenoh_router()
            router = Process(command, self.env, folder / "router.log", None)
            self.callback(router.kill)
            router.wait_for_output("Started Zenoh router")
            os.environ.update(settings)
            self.env.update(settings)
        self.context = rclpy.Context()
        self.context.init(args=[], domain_id=domain)
        # Only for this process: the nodes under test keep the defaults.
        with patch.dict(
            os.environ, {PROFILES: str(Path(__file__).with_name("patient_replies.xml"))}
        ):
            self.node = rclpy.create_node(
                "test", context=self.context, start_parameter_services=False
            )
        if single_threaded:
            self.executor = SingleThreadedExecutor(context=self.context)
        else:
            self.executor = MultiThreadedExecutor(num_threads=8, context=self.context)
        self.executor.add_node(self.node)
        self._closing = False
        self._spinner = threading.Thread(target=self._spin, daemon=True)
        self._spinner.start()
        self.callback(self._close)

    def _spin(self):
        with contextlib.suppress(ExternalShutdownException, ShutdownException):
            while not self._closing:
                self.executor.spin_once(timeout_sec=0.5)

    def _close(self):
        for release in self._releases:
            release()
        for process in reversed(self._processes):
            process.kill()
            print(f"--- {process.log_path.name}\n{process.output[-6000:]}")
        self.kill_watchdogs()
        self._closing = True
        self.executor.wake()
        self._spinner.join(5)
        self.executor.shutdown(timeout_sec=2)
        # The node would leave its action servers behind, for the next test in this domain to find.
        for waitable in list(self.node.waitables):
            if isinstance(waitable, ActionServer):
                waitable.destroy()
        self.node.destroy_node()
        self.context.try_shutdown()

    def watchdogs(self):
        """The process IDs of the running watchdogs that this world's nodes have started."""
        home, found = f"ROS_HOME={self.env['ROS_HOME']}".encode(), []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_watchdog = (folder / "comm").read_text() == "bt_watchdog\n"
                if is_watchdog and home in (folder / "environ").read_bytes().split(b"\0"):
                    found.append(int(folder.name))
        return found

    def kill_watchdogs(self):
        """A watchdog has a session of its own, and may follow a killed node's goal for a minute."""
        for pid in self.watchdogs():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def on_close(self, release):
        """Call `release` first when the test ends, to unblock a callback that is waiting."""
        self._releases.append(release)

    def overlay(self, prefix):
        """Let the processes that are started from now on find the packages in `prefix`."""
        for variable, folder in (
            ("AMENT_PREFIX_PATH", prefix),
            ("LD_LIBRARY_PATH", prefix / "lib"),
            *(("PYTHONPATH", folder) for folder in python_folders(prefix)),
        ):
            self.env[variable] = os.pathsep.join(
                filter(None, [str(folder), self.env.get(variable)])
            )

    def install_share(self):
        """Let `package://bt_executor/` mean the source folder, with no `colcon build`.

        Returns the folder of the package's programs.
        """
        share = self.folder / "prefix" / "share"
        index = share / "ament_index" / "resource_index" / "packages"
        index.mkdir(parents=True)
        (index / "bt_executor").touch()
        (share / "bt_executor").symlink_to(ROOT)
        programs = share.parent / "lib" / "bt_executor"
        programs.mkdir(parents=True)
        for program in [binary("bt_executor"), *(ROOT / "scripts").iterdir()]:
            (programs / program.name).symlink_to(program)
        self.overlay(share.parent)
        return programs

    def spawn(self, *command, cwd=None):
        """Start a process in this domain. Its output is shown if the test fails."""
        log = self.folder / f"{len(self._processes)}-{Path(command[0]).name}.log"
        self._processes.append(Process(command, self.env, log, cwd))
        return self._processes[-1]

    def launch(self, xml=None, *, name="bt_executor", args=(), program="bt_executor", **parameters):
        """Start a node's process without waiting for it. See `bt`."""
        namespace, _, short = f"/{name}".rpartition("/")
        if xml is not None:
            (self.folder / f"{short}.xml").write_text(xml)
            parameters.setdefault("tree_paths", [str(self.folder / f"{short}.xml")])
        command = [binary(program), "--ros-args", "-r", f"__node:={short}"]
        command += ["-r", f"__ns:={namespace or '/'}"]
        if parameters:
            file = self.folder / f"{short}.yaml"
            file.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
            command += ["--params-file", file]
        return self.spawn(*command, *args)

    def bt(self, xml=None, *, name="bt_executor", **options):
        """Start a node on the trees in `xml`, which is kept in `folder / "<name>.xml"`.

        `name` may have a namespace, as in `robot/brain`. `args` follow `--ros-args`, and `program`
        names another binary. Other keywords are parameters, such as `blackboard={"speed": 1}`.
        """
        if xml is not None:
            options = {**self._timeouts, **options}
        node = BtNode(self, self.launch(xml, name=name, **options), f"/{name}")
        node.process.wait_for_output("Ready, with")
        node.wait_for_status()
        return node

    def client(self, service_type, name):
        """A client whose server has been discovered."""
        if name not in self._clients:
            self._clients[name] = self.node.create_client(service_type, name, qos_profile=DEEP)
        wait_until(self._clients[name].service_is_ready, f"the service {name}")
        return self._clients[name]

    def call(self, service_type, name, request=None):
        return result(self.client(service_type, name).call_async(request or service_type.Request()))

    def serve(self, service_type, name, handle=lambda request: {}):
        """Serve `name` with `handle(request)`, which returns the reply's fields.

        It may block, or be a coroutine. A field `success` is true by default.
        Returns a list to which each request is appended.
        """
        requests = []

        async def callback(request, response):
            requests.append(request)
            defaults = {"success": True} if hasattr(response, "success") else {}
            fields = await await_or_execute(handle, request)
            return service_type.Response(**{**defaults, **(fields or {})})

        self.node.create_service(
            service_type, name, callback, callback_group=ReentrantCallbackGroup()
        )
        return requests

    def latch(self, topic, message):
        """Publish `message` for subscribers that come later, and return the publisher."""
        publisher = self.node.create_publisher(type(message), topic, LATCHED)
        publisher.publish(message)
        # Early releases of Lyrical's middlewares do not keep a message with a uint8[] field.
        if (
            DISTRO == "lyrical"
            and "sequence<uint8>" in message.get_fields_and_field_types().values()
        ):
            self.node.create_timer(0.2, lambda: publisher.publish(message))
        return publisher

    def listen(self, message_type, topic, qos=DEEP):
        """Subscribe to a topic. Returns a list to which each received message is appended."""
        received = []
        self.node.create_subscription(message_type, topic, received.append, qos)
        return received
