"""A request to stop is never lost. test_faults.py stops whole studies."""

import subprocess
import sys

STOPPABLE = """
import os, signal, subprocess, threading
from pipeline.core import _signals
from pipeline.cluster._guards import interrupts_deferred
_signals.stop_on_signals()
"""


def run(script):
    return subprocess.run([sys.executable, "-c", STOPPABLE + script], capture_output=True, text=True, timeout=120)


def test_an_interrupt_during_a_fork_arrives_afterwards():
    ended = run("""
os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM))
try:
    with interrupts_deferred():
        subprocess.run(["true"], preexec_fn=os.getpid)  # as Ray starts its servers
        print("asked", _signals._asked.is_set())
except KeyboardInterrupt:
    print("restored", signal.getsignal(signal.SIGTERM) is _signals._interrupt)
""")
    assert (ended.stdout, ended.stderr) == ("asked True\nrestored True\n", "")


def test_a_stuck_command_ends_even_if_its_farewell_is_stuck_too():
    ended = run("""
_signals._GRACE, forever = 0, threading.Event().wait
_signals.insist_on_stopping(forever)
with interrupts_deferred():
    signal.raise_signal(signal.SIGTERM)
    forever()
""")
    assert ended.returncode == 130
