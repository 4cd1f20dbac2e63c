"""A child process whose output is kept, and which is ended by its ID."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from .waiting import WATCHDOG, wait_until

# Fast DDS prints the first when it cannot lock a shared memory port, and Zenoh the second when a
# peer is slow to answer. Both go on.
NOTICES = re.compile(r"^.*(RTPS_TRANSPORT_SHM.*Failed init_port|Scouting delay elapsed).*\n", re.M)


class Process:
    def __init__(self, command, env, log_path, cwd=None):
        self.log_path = log_path
        with open(log_path, "wb") as log:
            self.popen = subprocess.Popen(
                [str(part) for part in command],
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def output(self):
        """Its stdout and stderr so far, apart from `NOTICES`."""
        return NOTICES.sub("", self.log_path.read_text(errors="replace"))

    def is_alive(self):
        return self.popen.poll() is None

    @property
    def usage(self):
        """Its resident memory and the anonymous part of that in kB, its threads and descriptors."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        status = dict(line.split(":", 1) for line in lines)
        return {
            "memory": int(status["VmRSS"].split()[0]),
            "heap": int(status["RssAnon"].split()[0]),
            "threads": int(status["Threads"]),
            "descriptors": len(os.listdir(f"/proc/{self.pid}/fd")),
        }

    def wait_for_output(self, text):
        wait_until(lambda: not self.is_alive() or text in self.output, f"the output {text!r}")
        assert text in self.output, f"it exited without writing {text!r}:\n{self.output}"

    def send(self, number):
        self.popen.send_signal(number)

    def wait(self, timeout=WATCHDOG):
        """Wait for it to exit, and return its exit code."""
        return self.popen.wait(timeout)

    def stop(self, number=signal.SIGINT):
        self.send(number)
        return self.wait()

    def kill(self):
        """Kill it and its children. SIGINT comes first, so that DDS frees its shared memory."""
        if self.is_alive():
            self.send(signal.SIGCONT)
            self.send(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.wait(6)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.wait()
