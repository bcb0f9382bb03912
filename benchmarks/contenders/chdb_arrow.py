"""chdb, which is ClickHouse in the process, giving uncompressed Arrow that pyarrow takes without a copy.

It reads neither Fortran order, nor structured arrays, nor npz.
"""

from pathlib import Path

import chdb
import pyarrow as pa
from harness import Work, main

# Blocks smaller than the default let one thread encode while another reads.
SETTINGS = "output_format_arrow_compression_method = 'none', max_block_size = 4096"


def arrays(workload: Path, out: Path) -> Work:
    # The engine starts before the clock does.
    connection = chdb.connect(":memory:")
    query = f"SELECT * FROM file({{path:String}}, Npy) SETTINGS {SETTINGS}"

    def load() -> int:
        result = connection.query(query, "Arrow", params={"path": str(workload)})
        return int(pa.ipc.open_file(pa.py_buffer(result.get_memview().view())).read_all().num_rows)

    return load


if __name__ == "__main__":
    main({"arrays": arrays})
