"""TensorBoard's loader over TensorFlow's C++ record reader, with none of its migrations or sampling."""

from pathlib import Path

from harness import Work, main
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader


def events(workload: Path, out: Path) -> Work:
    def load() -> int:
        loaded = (event for file in sorted(workload.glob("*/*")) for event in LegacyEventFileLoader(str(file)).Load())
        return len(
            [
                (event.step, event.wall_time, value.tag, value.simple_value)
                for event in loaded
                for value in event.summary.value
            ]
        )

    return load


if __name__ == "__main__":
    main({"events": events})
