"""Stand-ins for Azure, Google Cloud Storage and the Hugging Face Hub. All listen on 127.0.0.1 alone."""

import base64
import contextlib
import json
import os
import socket
import subprocess
import time
from urllib.parse import parse_qs, unquote, urlsplit

from pyarrow import fs
from servers import SECRET, Proxy, Store, Web, free_ports

AZURE_ACCOUNT, AZURE_KEY = "tests", base64.b64encode(SECRET.encode()).decode()


class Azure(Store):
    """Azurite, with the container `private`."""

    def __init__(self, port):
        endpoint = f"http://127.0.0.1:{port}/{AZURE_ACCOUNT}"
        self.place = {"azure_storage_account_name": AZURE_ACCOUNT, "azure_storage_endpoint": endpoint}
        self.options = {**self.place, "azure_storage_account_key": AZURE_KEY}
        where = {f"{service}_storage_authority": f"127.0.0.1:{port}" for service in ["blob", "dfs"]}
        where |= {f"{service}_storage_scheme": "http" for service in ["blob", "dfs"]}
        self.fs = fs.AzureFileSystem(AZURE_ACCOUNT, account_key=AZURE_KEY, **where)
        self.fs.create_dir("private")


@contextlib.contextmanager
def azurite(program, folder):
    [port] = free_ports(1)
    command = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--disableTelemetry"]
    command += ["--inMemoryPersistence", "--skipApiVersionCheck", "--silent"]
    variables = os.environ | {"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"}
    with open(folder / "log", "wb") as log:
        server = subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 180
        while True:
            with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()[-3000:]
            time.sleep(0.2)
        yield Azure(port)
    finally:
        server.kill()
        server.wait()


class Google(Proxy):
    """Google's XML API is nearly S3's. So this checks the token, and hands requests on to SeaweedFS's open bucket."""

    def __init__(self, s3):
        super().__init__(s3)
        self.place = {"google_base_url": self.url}
        self.options = {**self.place, "token": SECRET}
        self.put, self.get, self.names, self.fs = s3.put, s3.get, s3.names, s3.fs
        self.fault = self.translate

    def translate(self, request):
        headers = request.headers
        if headers["authorization"] != f"Bearer {SECRET}":
            return 401
        del headers["authorization"]
        request.path = request.path.replace("%2F", "/")
        if headers["x-goog-if-generation-match"] == "0":
            headers["if-none-match"] = "*"
        if headers["x-goog-copy-source"]:
            headers["x-amz-copy-source"] = headers["x-goog-copy-source"]
        return None


class Hub(Web):
    """One private repository, whose listings have two entries on a page."""

    def __init__(self, repository, revision, files):
        super().__init__({})
        self.repository, self.branch, self.commit = repository, f"/api/{repository}/revision/{revision}", 0
        self.options = {"endpoint": self.url, "token": SECRET}
        self.push(files)

    def push(self, files):
        """Only a commit names files, so a request that names the branch finds none."""
        self.commit += 1
        self.files |= {f"/{self.repository}/resolve/{self.commit:040}/{name}": files[name] for name in files}
        self.tree = f"/api/{self.repository}/tree/{self.commit:040}"
        self.sizes = {name: len(files[name]) for name in files}

    def answer(self, request):
        url = urlsplit(request.path)
        if request.headers["authorization"] != f"Bearer {SECRET}":
            return request.reply(401, {}, b"")
        if url.path == self.branch:
            return request.reply(200, {}, json.dumps({"sha": f"{self.commit:040}"}).encode())
        if not url.path.startswith(self.tree):
            return super().answer(request)
        query = {name: value for name, [value] in parse_qs(url.query).items()}
        entries = self.entries(unquote(url.path.removeprefix(self.tree)).strip("/"), query["recursive"] == "true")
        start = int(query.get("cursor", 0))
        link = f'<{self.url}{url.path}?recursive={query["recursive"]}&cursor={start + 2}>; rel="next"'
        headers = {"link": link} if start + 2 < len(entries) else {}
        return request.reply(200 if entries else 404, headers, json.dumps(entries[start : start + 2]).encode())

    def entries(self, folder, is_deep):
        entries = {}
        for name, size in self.sizes.items():
            entries[name] = {"type": "file", "path": name, "size": size}
            while name := name.rpartition("/")[0]:
                entries[name] = {"type": "directory", "path": name, "size": 0}
        if is_deep:
            return [entry for name, entry in entries.items() if name.startswith(f"{folder}/".lstrip("/"))]
        return [entry for name, entry in entries.items() if name.rpartition("/")[0] == folder]
