"""Installs wheels, sdists, crates or git URLs in an empty folder, and tries them: `try_package.py PACKAGE...`."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
from pathlib import Path

DATA = Path(__file__).resolve().parents[1] / "examples/data"
QUERY = """
import polars as pl, shardframe as sf
assert sf.scan_tfrecord("data/clicks@2").collect().equals(pl.read_parquet("out.parquet"))
raw = sf.read_tfrecord("data/clicks@2", record_type="raw")
assert raw.select(sf.parse_example("record", {"user": pl.Int64})).height == 200
"""


def install(package: str, home: Path) -> Path:
    """Gives the folder of the programs."""
    if package.endswith(".crate"):
        with tarfile.open(package) as archive:
            archive.extractall(home, filter="data")
        source = home / Path(package).stem
        subprocess.run(["cargo", "install", "--locked", "--path", source, "--root", home], check=True)
        return home / "bin"
    venv.create(home, with_pip=True)
    programs = home / ("Scripts" if os.name == "nt" else "bin")
    subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", package], check=True)
    return programs


def main(package: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(DATA, Path(folder, "data"))
        programs = install(package, Path(folder, "home"))
        subprocess.run([programs / "shardframe", "convert", "data/clicks@2", "out.parquet"], cwd=folder, check=True)
        report = subprocess.check_output([programs / "shardframe", "inspect", "out.parquet", "--json"], cwd=folder)
        assert b'"records": 200' in report
        if not package.endswith(".crate"):
            subprocess.run([programs / "python", "-c", QUERY], cwd=folder, check=True)
    print(f"{package} works")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        main(name)
