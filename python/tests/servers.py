"""A real S3 server, a proxy that spoils its answers, and a web server. All listen on 127.0.0.1 alone."""

import contextlib
import http.client
import http.server
import json
import socket
import subprocess
import threading
import time

from pyarrow import fs

KEY, SECRET = "test-key", "test-secret-4f9a1c"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def options_for(port, **more):
    """Explicit credentials and a loopback endpoint, so that no client asks a cloud's metadata service."""
    settings = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET, "aws_region": "us-east-1"}
    return {**settings, "aws_endpoint_url": f"http://127.0.0.1:{port}", "retry_init_backoff_ms": 5, **more}


class Store:
    """A store, seen through pyarrow's client `fs`."""

    def put(self, url, content):
        with self.fs.open_output_stream(url.split("://")[1], compression=None) as file:
            file.write(content)

    def get(self, url):
        with self.fs.open_input_stream(url.split("://")[1], compression=None) as file:
            return file.read()

    def names(self, url):
        folder = url.split("://")[1].rstrip("/")
        found = self.fs.get_file_info(fs.FileSelector(folder, recursive=True, allow_not_found=True))
        return sorted(file.path.removeprefix(f"{folder}/") for file in found if file.is_file)


class S3(Store):
    """SeaweedFS. Anyone may read its bucket `public` and write to `open`, but `private` needs the key."""

    def __init__(self, port):
        self.port, self.options = port, options_for(port)
        endpoint = {"endpoint_override": f"127.0.0.1:{port}", "scheme": "http", "region": "us-east-1"}
        self.fs = fs.S3FileSystem(access_key=KEY, secret_key=SECRET, allow_bucket_creation=True, **endpoint)


@contextlib.contextmanager
def seaweed(program, folder):
    admin = {"name": "admin", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    anonymous = {"name": "anonymous", "actions": ["Read:public", "List:public", "Read:open", "List:open", "Write:open"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [admin, anonymous]}))
    flags = [f"-{part}.port{kind}" for part in ["s3", "master", "volume", "filer"] for kind in ["", ".grpc"]]
    ports = free_ports(len(flags))
    command = [
        *[program, "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-dir=."],
        *[
            "-s3",
            "-s3.config=s3.json",
            "-s3.port.iceberg=0",
            "-s3.localSocket=s3.sock",
            "-filer.localSocket=filer.sock",
        ],
        *["-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=0", "-master.electionTimeout=1s"],
        *map("{}={}".format, flags, ports),
    ]
    with open(folder / "log", "wb") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        deadline, store = time.monotonic() + 180, S3(ports[0])
        while True:
            try:
                for bucket in ["private", "public", "open"]:
                    store.fs.create_dir(bucket)
                    store.put(f"s3://{bucket}/ready", b"yes")
                break
            except OSError:
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()[-3000:]
                time.sleep(0.5)
        yield store
    finally:
        server.kill()
        server.wait()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def __getattr__(self, name):
        if name.startswith("do_"):
            return lambda: self.server.answer(self)
        raise AttributeError(name)

    def reply(self, status, headers, body, is_cut=False):
        self.send_response_only(status)
        headers = {name.lower(): value for name, value in dict(headers).items()}
        for name, value in {"content-length": len(body), **headers}.items():
            if name != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if is_cut else body)
        self.close_connection = self.close_connection or is_cut

    def reply_in_chunks(self, status, headers, body):
        self.send_response_only(status)
        for name, value in {**headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            for chunk in [*(body[start : start + 50_000] for start in range(0, len(body), 50_000)), b""]:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up on answers that they no longer need."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Proxy(Server):
    """Spoils the answers of a store.

    `fault(request)` gives None, a status, a whole reply, "drop" (no answer), "lose" (done, but no answer) or "cut"
    (half a body).
    """

    def __init__(self, store, tls=None):
        super().__init__(tls)
        self.store, self.options = store, options_for(self.server_port, aws_endpoint_url=self.url)
        self.fault, self.requests, self.sent = lambda request: None, [], 0

    def receive(self, request):
        return request.rfile.read(int(request.headers.get("content-length", 0)))

    def answer(self, request):
        content = self.receive(request)
        fault = self.fault(request)
        self.requests.append((request.command, request.path, fault))
        if isinstance(fault, int):
            return request.reply(fault, {}, b"")
        if isinstance(fault, tuple):
            return request.reply(*fault)
        if fault != "drop":
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.store.port)) as upstream:
                upstream.request(request.command, request.path, content, dict(request.headers))
                response = upstream.getresponse()
                body = response.read()
        if fault in ("drop", "lose"):
            request.close_connection = True
            return None
        self.sent += len(body)
        return request.reply(response.status, response.getheaders(), body, fault == "cut")


class Web(Server):
    """Serves `files` by their paths, query included."""

    def __init__(self, files, has_ranges=True, head_status=None, is_chunked=False):
        super().__init__()
        self.files, self.has_ranges, self.head_status, self.is_chunked = files, has_ranges, head_status, is_chunked

    def answer(self, request):
        content, wanted = self.files.get(request.path), request.headers.get("range")
        if request.command == "HEAD" and self.head_status:
            return request.reply(self.head_status, {}, b"")
        if content is None:
            return request.reply(404, {}, b"")
        headers, reply = {"etag": f'"{hash(content)}"'}, request.reply_in_chunks if self.is_chunked else request.reply
        if not (wanted and self.has_ranges):
            return reply(200, headers, content)
        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        headers["content-range"] = f"bytes {first}-{last}/{len(content)}"
        return reply(206, headers, content[first : last + 1])
