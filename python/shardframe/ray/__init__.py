"""Ray Data's side of shardframe. It needs the extra `shardframe[ray]`."""

try:
    from shardframe.ray._read import Datasource, read_npy, read_npz, read_tfrecord
    from shardframe.ray._write import TFRecordDatasink, write_tfrecord
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; install shardframe[ray]", name=error.name) from error

__all__ = ["Datasource", "TFRecordDatasink", "read_npy", "read_npz", "read_tfrecord", "write_tfrecord"]
