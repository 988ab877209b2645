"""URLs, against a web server and an S3 store on loopback that misbehave as real ones do."""

import gzip
import io
import os
import re
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import run_process

import foreword
from foreword.runtime import files
from foreword.runtime.files.remote import http

TEXT = b"".join(b"line %d of the text\n" % number for number in range(300_000))  # more than one of fsspec's blocks


class Handler(SimpleHTTPRequestHandler):
    """Serves the working folder. Each request for a file takes the next of the server's `faults`, if any is left."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        path = Path(self.translate_path(self.path))
        if "list-type" in self.path:
            return self.list_bucket(path)
        fault = self.server.faults.pop(0) if self.server.faults and path.exists() else None
        if fault == "hang up":
            self.close_connection = True
        elif isinstance(fault, int):
            self.send_error(fault)
        elif not path.is_file():
            super().do_GET()
        else:
            self.send_file(path.read_bytes(), fault)
        return None

    def do_HEAD(self):
        if Path(self.translate_path(self.path)).is_file():
            self.do_GET()
        else:
            self.send_error(404)

    def send_file(self, body, fault):
        style = self.server.style
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")) if style == "ranges" else None
        self.send_response(206 if wanted else 200)
        self.send_header("ETag", '"new"' if fault == "change" else '"old"')
        self.send_header("Content-Type", "text/html")  # as a careless server says of everything
        self.send_header("Connection", "close")
        if wanted:
            body = body[int(wanted[1]) : int(wanted[2] or len(body)) + 1]
        if style == "ranges":
            self.send_header("Accept-Ranges", "bytes")
        if style in ("ranges", "length"):
            self.send_header("Content-Length", str(len(body)))
        if style == "chunked":
            self.send_header("Transfer-Encoding", "chunked")
            body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body) if body else b"0\r\n\r\n"
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: int(fault * len(body))] if isinstance(fault, float) else body)

    def list_bucket(self, bucket):
        query = parse_qs(urlsplit(self.path).query)
        keys = {path.relative_to(bucket).as_posix(): path.stat().st_size for path in bucket.rglob("*.*")}
        found = [key for key in keys if key.startswith(query.get("prefix", [""])[0])]
        rows = "".join(f"<Contents><Key>{key}</Key><Size>{keys[key]}</Size></Contents>" for key in found)
        body = f"<ListBucketResult><KeyCount>{len(found)}</KeyCount>{rows}</ListBucketResult>".encode()
        self.send_file(body, None)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(here, monkeypatch):
    monkeypatch.setattr(http, "FIRST_WAIT", 0.001)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.style, server.faults, server.url = "ranges", [], f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda request, address: None  # a client may leave once it has a file's first bytes
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def store(contents):
    for name, content in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def parquet(*texts):
    pq.write_table(pa.table({"text": texts}), stream := io.BytesIO(), row_group_size=1)
    return stream.getvalue()


def read(url):
    return b"".join(files.read_chunks(url, 1 << 20))


STYLES = ["ranges", "length", "chunked", "no length"]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("faults", [[], [503], [429, 502, "hang up"], [0.5], [0.7, 0.2, 503, 0.9]])
def test_a_file_comes_whole(server, style, faults):
    store({"t.txt": TEXT})
    server.style, server.faults = style, list(faults)
    assert read(f"{server.url}/t.txt") == TEXT


@pytest.mark.parametrize("style", STYLES)
def test_every_format_from_every_server(cli, server, style):
    store({"d/a.txt.gz": gzip.compress(b"a\n"), "d/b.parquet": parquet("b", "c"), "d/c.jsonl": b'{"text": "d"}'})
    store({"d/d": parquet("e"), "d/empty.txt": b""})
    server.style = style
    assert cli("tokenize", f"{server.url}/d/").out == "a\nb\nc\nd\ne\n"


@pytest.mark.parametrize("style", STYLES)
def test_a_connection_that_drops_after_a_seek(server, style):
    store({"t.txt": TEXT})
    server.style = style
    with files.open_file(f"{server.url}/t.txt") as file:
        server.faults = [0.5, 503]
        file.seek(-1000, os.SEEK_END)
        assert file.read() == TEXT[-1000:]


@pytest.mark.parametrize(
    ("style", "faults", "cause"),
    [
        ("ranges", [503] * 20, "503"),
        ("ranges", [403], "403"),
        ("ranges", [0.5, "change"], "changed while it was read"),
        ("length", [0.5] * 50, "keeps dropping"),
        ("chunked", [0.5] * 50, "keeps dropping"),
        ("no length", [0.5, *[0.1] * 50], "keeps dropping"),
    ],
)
def test_a_lasting_failure_is_named(server, style, faults, cause):
    store({"t.txt": TEXT})
    server.style, server.faults = style, list(faults)
    with pytest.raises(foreword.ForewordError, match=f"cannot read {server.url}/t.txt: .*{cause}"):
        read(f"{server.url}/t.txt")


@pytest.mark.parametrize(
    ("path", "words"), [("d", "abc"), ("d/", "abc"), ("d/**", "abc"), ("d/*.txt", "ab"), ("d/*/c%20%23.txt", "c")]
)
def test_a_folder_is_the_files_on_its_index_page(cli, server, path, words):
    store({"d/_a.txt": b"a", "d/b.txt": b"b", "d/day=1/c #.txt": b"c", "d/_SUCCESS": b"x", "other.txt": b"x"})
    assert cli("tokenize", f"{server.url}/{path}").out.split() == list(words)


def test_links_that_lead_out_of_a_folder_are_not_followed(cli, server):
    links = ["?C=N;O=D", "/", "../", "../other.txt", "#top", "./", "index.html", "/d/a.txt", "./b.txt", "b.txt"]
    page = "<html>" + "".join(f'<a href="{link}">x</a>' for link in links)
    store({"d/index.html": page.encode(), "d/a.txt": b"a", "d/b.txt": b"b", "other.txt": b"x"})
    assert cli("tokenize", f"{server.url}/d/").out == "a\nb\n"


def test_a_web_page_in_place_of_a_file_is_refused(cli, server):
    store(dict.fromkeys(["t.txt", "d/index.html"], b"<!DOCTYPE html><p>Sign in"))
    for path in ("t.txt", "d/"):
        assert "is a web page" in cli("tokenize", f"{server.url}/{path}", fails=True).err
    assert "Sign in" in cli("tokenize", f"{server.url}/d/index.html").out
    for path in ("none.txt", "d/*.txt"):
        assert "there is no file" in cli("tokenize", f"{server.url}/{path}", fails=True).err


def test_s3(server):
    store({"bucket/d/a.txt": b"a\n", "bucket/d/b.parquet": parquet("b", "c")})
    settings = {
        "FSSPEC_S3_ENDPOINT_URL": server.url,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    assert run_process("tokenize", "s3://bucket/d/", env=os.environ | settings).stdout == b"a\nb\nc\n"


@pytest.mark.parametrize("url", ["s3://bucket/a.txt", "zip://a.txt::s3://bucket/all.zip"])
def test_fsspec_without_s3fs_names_the_extra(cli, monkeypatch, url):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    assert 'pip install ".[remote]"' in cli("tokenize", url, fails=True).err


@pytest.mark.parametrize(
    ("marker", "data", "cause"),
    [
        ("_delta_log/00000000000000000000.json", "day=1/part-0.snappy.parquet", "a Delta table"),
        ("metadata/00001-a.metadata.json", "data/day=1/00000-0.parquet", "an Iceberg table"),
        (".hoodie/hoodie.properties", "2024/01/31/a-0_1-2-3_2024.parquet", "a Hudi table"),
        ("snapshot/snapshot-1", "bucket-0/data-a-0.parquet", "a Paimon table"),
        ("_spark_metadata/0", "part-0.json", "a Spark stream's output"),
        ("_temporary/0/task_1/part-1.txt", "part-0.txt", "the output of a job that has not finished"),
        ("state.json", "data-00000-of-00001.arrow", "a Hugging Face dataset"),
    ],
)
def test_a_table_that_is_more_than_its_files_is_refused(cli, server, marker, data, cause):
    store({f"lake/t/{marker}": b"{}", f"lake/t/{data}": parquet("a")})
    for argument in ("lake", "lake/t", f"lake/**/*{Path(data).suffix}", f"lake/t/{data}", f"{server.url}/lake/t/"):
        assert f"t is {cause}" in cli("tokenize", argument, fails=True).err


def test_a_finished_job_and_names_that_start_with_an_underscore(cli, here):
    store({"d/_x9Yt.txt": b"a", "d/_drafts/b.txt": b"b", "d/part-0.parquet": parquet("c")})
    store({f"d/{name}": b"x" for name in ("_SUCCESS", "_metadata", "_common_metadata", "_committed_12", "_logs/a")})
    assert cli("tokenize", "d").out == "b\na\nc\n"


def test_a_saved_hugging_face_dataset_is_named(cli, here):
    pytest.importorskip("datasets").Dataset.from_dict({"text": ["a"]}).save_to_disk("d")
    assert "to_parquet" in cli("tokenize", "d", fails=True).err
    next(Path("d").glob("*.arrow")).rename("alone.arrow")
    assert "is an Arrow file" in cli("tokenize", "alone.arrow", fails=True).err
