"""A loopback server that speaks enough of OpenML's protocol to serve datasets, well or badly."""

import hashlib
import re
import threading
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd

DESCRIPTION = """<oml:data_set_description xmlns:oml="http://openml.org/openml">
<oml:id>{id}</oml:id><oml:name>served</oml:name><oml:version>1</oml:version><oml:format>ARFF</oml:format>
<oml:url>{url}/files/{id}.arff</oml:url><oml:md5_checksum>{md5}</oml:md5_checksum>{parquet}
</oml:data_set_description>"""
UNKNOWN = b"""<oml:error xmlns:oml="http://openml.org/openml">
<oml:code>111</oml:code><oml:message>Unknown dataset</oml:message></oml:error>"""


def as_openml(rows, source):
    """The frame that OpenML would serve: colour planes one after another, and a nominal target."""
    values = rows.values
    if len(source.image_shape) == 3:
        values = values.reshape(-1, *source.image_shape).transpose(0, 3, 1, 2).reshape(len(values), -1)
    frame = pd.DataFrame(values, columns=rows.columns or [f"a{i}" for i in range(values.shape[1])])
    labels = pd.Categorical(rows.labels) if source.target_dtype == "str" else rows.labels.astype(np.float64)
    frame.insert(0 if source.target_first else frame.shape[1], source.target or "class", labels)
    return frame


def to_arff(frame):
    lines = ["% a comment", "@RELATION served", ""]
    for name, column in frame.items():
        nominal = isinstance(column.dtype, pd.CategoricalDtype)
        lines.append(f"@ATTRIBUTE '{name}' " + ("{" + ",".join(column.cat.categories) + "}" if nominal else "NUMERIC"))
    return "\n".join([*lines, "@DATA", frame.to_csv(header=False, index=False, na_rep="?"), "%"]).encode()


@dataclass
class Offer:
    files: dict
    faults: dict = field(default_factory=dict)  # "description", "arff" or "pq" -> what befalls successive GETs


class OpenMLServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.offers = {}
        self.requests = Counter()
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def offer(self, source, frame, kind="arff", **faults):
        """Serve `frame` as ARFF and, if `kind` is "pq", as Parquet too."""
        files = {"arff": to_arff(frame)} | ({"pq": frame.to_parquet()} if kind == "pq" else {})
        self.offers[source.openml_id] = Offer(files, faults)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        match = re.fullmatch(r"/api/v1/xml/data/(\d+)|/files/(\d+)\.(arff|pq)", self.path)
        if not match:
            return self.reply(404, b"<html><body>Not found</body></html>")
        number, kind = int(match[1] or match[2]), match[3] or "description"
        if number not in self.server.offers:
            return self.reply(412, UNKNOWN)
        offer, fault = self.server.offers[number], None
        if self.command == "GET":
            self.server.requests[kind] += 1
            fault = offer.faults[kind].pop(0) if offer.faults.get(kind) else None
        body = self.describe(number, offer) if kind == "description" else offer.files[kind]
        if fault == "503":
            return self.reply(503, b"<html><body>Busy</body></html>")
        if fault == "silence":
            return self.server.closing.wait()
        return self.reply(200, body[: len(body) // 2] if fault == "garble" else body, fault)

    do_HEAD = do_GET

    def describe(self, number, offer):
        url, md5 = self.server.url, hashlib.md5(offer.files["arff"]).hexdigest()
        parquet = f"<oml:parquet_url>{url}/files/{number}.pq</oml:parquet_url>" if "pq" in offer.files else ""
        return DESCRIPTION.format(id=number, url=url, md5=md5, parquet=parquet).encode()

    def reply(self, status, body, fault=None):
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"served"')
        self.end_headers()
        if self.command == "HEAD":
            return
        step = len(body) // 10 + 1
        for start in range(0, len(body) // 2 if fault in ("cut", "stall") else len(body), step):
            self.wfile.write(body[start : start + step])
            if fault == "slow":
                self.server.closing.wait(0.2)
        if fault == "stall":
            self.server.closing.wait()

    def log_message(self, *details):
        pass
