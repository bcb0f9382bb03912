"""What Python adds to a conversion: Ray and SQL. The command imports this, so it must not import Polars."""


def ray_tasks() -> object:
    """Ray is imported only for those who ask for it."""
    from shardframe.ray._tasks import Tasks

    return Tasks()


def filter_of_sql(condition: str) -> object:
    import polars as pl

    from shardframe._filter import to_filter

    try:
        return to_filter(pl.sql_expr(condition))
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f'--filter: {reason}; a name that SQL reserves needs double quotes, as in "user"') from None
