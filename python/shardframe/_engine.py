"""The engines that can run a conversion elsewhere. The command imports this, so it must not import Polars."""


def ray_tasks() -> object:
    """Ray is imported only for those who ask for it."""
    from shardframe.ray._tasks import Tasks

    return Tasks()
