"""Runs the parts of a conversion as Ray tasks."""

from typing import Any

import ray

from shardframe import _native
from shardframe._credentials import Provider, adopt, providers_in

# A part replaces its output whole, so it can be run again after any loss of a worker or a node.
_RETRIES = 10


@ray.remote(max_retries=_RETRIES)
def _convert_part(assignment: str, providers: dict[str, Provider]) -> str:
    adopt(providers)
    return _native.run_part(assignment)


class Tasks:
    """The tasks that are under way."""

    def __init__(self) -> None:
        if not ray.is_initialized():
            ray.init()
        self._running: list[Any] = []

    def room(self) -> int:
        """More are submitted than can run, so that no core idles and a cluster that can grow does."""
        return max(0, 2 * int(ray.cluster_resources().get("CPU", 0)) + 2 - len(self._running))

    def submit(self, assignment: str) -> None:
        self._running.append(_convert_part.remote(assignment, providers_in(assignment)))

    def wait(self, seconds: float) -> list[str]:
        ready, self._running = ray.wait(self._running, timeout=seconds)
        try:
            return ray.get(ready)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None

    def close(self, is_patient: bool) -> None:
        for task in [] if is_patient else self._running:
            ray.cancel(task, force=True)
        if self._running:
            ray.wait(self._running, num_returns=len(self._running), timeout=None if is_patient else 30)
