"""Compiles `scene.proto` with protoc."""

import tempfile
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from grpc_tools import protoc


def scene_class() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "scene.pb")
        protoc.main(["protoc", f"-I{Path(__file__).parents[1]}", f"-o{out}", "scene.proto"])
        files = descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file
    return message_factory.GetMessages(files)["Scene"]
