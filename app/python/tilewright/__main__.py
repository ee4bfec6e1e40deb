"""`tilewright-cli`, with NVIDIA's wheels among the places where it looks for NVRTC and cuBLAS."""

import os
import signal
import sys

from tilewright._worker import PROGRAM


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PROGRAM, ["tilewright-cli", *sys.argv[1:]])


if __name__ == "__main__":
    main()
