"""The `shardframe` command."""

import signal
import sys

from shardframe import _native
from shardframe._engine import ray_tasks


def main() -> int:
    # Python's handler only sets a flag, which nothing reads while the command runs.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(sys.argv, ray_tasks)


if __name__ == "__main__":
    sys.exit(main())
