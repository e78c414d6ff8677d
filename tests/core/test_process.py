import os
import subprocess
import sys

from pipeline.core import environment

PROGRAM = """
import ctypes, os, sys
from pipeline.core import output_to

print("before")
with output_to(sys.stderr):
    print("Python"), sys.__stdout__.write("original\\n"), ctypes.CDLL(None).puts(b"C"), os.system("echo child")
print("after")
"""


def test_output_of_every_kind_is_diverted_although_it_is_buffered():
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=buffered, capture_output=True, text=True)
    assert (done.stdout, sorted(done.stderr.split())) == ("before\nafter\n", ["C", "Python", "child", "original"])


def test_variables_are_set_for_a_while(monkeypatch):
    monkeypatch.setenv("WAS_SET", "before")
    with environment({"WAS_SET": "1", "WAS_UNSET": "2"}):
        assert (os.environ["WAS_SET"], os.environ["WAS_UNSET"]) == ("1", "2")
    assert (os.environ["WAS_SET"], "WAS_UNSET" in os.environ) == ("before", False)
