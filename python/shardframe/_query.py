"""Streams the result of a Polars query."""

import queue
import threading
from collections.abc import Iterator

import polars as pl

_POLL_SECONDS = 0.05


def frames_of(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Raises whatever stops the query. Closing the generator stops it.

    `collect_batches` will not do, since it ends without an error when Polars catches Ctrl-C.
    """
    results: queue.Queue[pl.DataFrame | BaseException | None] = queue.Queue(maxsize=1)
    is_closed, consumer = threading.Event(), threading.current_thread()

    def hand_over(result: pl.DataFrame | BaseException | None) -> bool:
        """Returns true if the query should stop."""
        # The interpreter waits for the query at its exit, unless the consumer is a daemon.
        while not is_closed.is_set() and (consumer.daemon or consumer.is_alive()):
            try:
                results.put(result, timeout=_POLL_SECONDS)
                return False
            except queue.Full:
                pass
        return True

    def run() -> None:
        try:
            query.sink_batches(hand_over, engine="streaming")
            hand_over(None)
        except BaseException as error:
            hand_over(error)

    threading.Thread(target=run, name="shardframe-query").start()
    try:
        while (result := results.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            yield result
    finally:
        is_closed.set()
