"""What a launch asks of the CUDA driver."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from schedules import small

PROGRAM = """
import ctypes, sys, threading, numpy, tilewright
kernel = tilewright.Kernel([sys.argv[1]])
if not tilewright._core.has_gpu():
    sys.exit(77)

def call(device, m, stream):
    plan = kernel._launcher.core.plan(device, [1, m, 24, 16], [[16, 1], [16, 1], [24, 1]], [16] * 3, [])
    plan.enqueue([4096, 8192, 16384], [], 0, True, stream)

call(0, 8, 7)
thread = threading.Thread(target=call, args=(1, 17, 9))
thread.start()
thread.join()
call(0, 0, 7)
context = ctypes.c_long(-1)
ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context))
print("left in context", context.value)
try:
    kernel.bind(B=numpy.zeros((24, 16), "float32"))
except ValueError as error:
    print(error)
"""


@pytest.mark.skipif(shutil.which("c++") is None, reason="there is no compiler")
def test_each_device_gets_its_own_module_and_context(tmp_path: Path) -> None:
    source = Path(__file__).with_name("fake_driver.cpp")
    subprocess.run(
        ["c++", "-std=c++17", "-shared", "-fPIC", source, "-o", tmp_path / "libcuda.so.1"], check=True
    )
    environment = os.environ | {"LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    command = [sys.executable, "-c", PROGRAM, small() + "arch sm_90a\n"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode == 77:
        pytest.skip("there is no NVRTC")
    assert done.stdout.splitlines() == [
        "1 blocks of module 100 in context 100 on stream 7, from 4096",
        "3 blocks of module 101 in context 101 on stream 9, from 4096",
        "left in context 0",
        "B is on cpu; it must be on a CUDA device",
    ], done.stderr
