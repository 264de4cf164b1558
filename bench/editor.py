"""Time the language server on a program of 2,000 lines: from an edit to its diagnostics, and for some requests.

Each figure is the median time over the yardstick of `compile-times`. Exits 0 when the diagnostics are within --limit.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import IO, Any

from .compile_times import END, HEAD, START, measure_yardstick

FUNCTIONS = 143
ROUNDS = 5
FUNCTION = """// Smooths a signal, and keeps it within its old range.
double[n] f{0}(double[n] x)
{{
    y = {0}.5 * (rotate([1], x) + rotate([-1], x));
    total = 0.0;
    for (i = 0; i < n; i++) {{
        total += y[i] * x[i];
    }}
    y = y - total / tod(n);
    limit = maxval(abs(x));
    return where(y > limit, limit, y);
}}

"""


class Client:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.requests, self.replies = requests, replies

    def send(self, method: str, parameters: Any, **more: int) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": parameters, **more}).encode()
        self.requests.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.requests.flush()

    def exchange(self, method: str, parameters: Any, **more: int) -> tuple[float, Any]:
        """The seconds until the server's next message, and that message."""
        start = time.perf_counter()
        self.send(method, parameters, **more)
        length = int(self.replies.readline().split()[1])
        self.replies.readline()
        return time.perf_counter() - start, json.loads(self.replies.read(length))


def measure(client: Client, uri: str) -> dict[str, list[float]]:
    calls = "".join(f"x = f{i}(x);\n" for i in range(FUNCTIONS))
    text = HEAD + "".join(map(FUNCTION.format, range(FUNCTIONS))) + START + calls + END
    client.exchange("initialize", {"capabilities": {}}, id=0)
    client.send("initialized", {})
    client.exchange(
        "textDocument/didOpen", {"textDocument": {"uri": uri, "languageId": "sac", "version": 0, "text": text}}
    )
    edits = {"syntax error": "total = ;", "unknown name": "total = tutal;", "no error": "total = 1.0;"}
    times: dict[str, list[float]] = {name: [] for name in [*edits, "hover", "completion"]}
    for version in range(1, ROUNDS + 1):
        for name, statement in edits.items():
            changes = [{"text": text.replace("total = 0.0;", statement, 1)}]
            change = {"textDocument": {"uri": uri, "version": version}, "contentChanges": changes}
            seconds, reply = client.exchange("textDocument/didChange", change)
            if len(reply["params"]["diagnostics"]) != (name != "no error"):
                raise SystemExit(f"wrong diagnostics for an edit with {name}: {reply}")
            times[name].append(seconds)
        for method in ["hover", "completion"]:
            place = {"textDocument": {"uri": uri}, "position": {"line": 11, "character": 8}}
            seconds, reply = client.exchange(f"textDocument/{method}", place, id=version)
            if not reply.get("result"):
                raise SystemExit(f"no {method}: {reply}")
            times[method].append(seconds)
    client.exchange("shutdown", None, id=0)
    client.send("exit", None)
    return times


def main(parser: argparse.ArgumentParser) -> int:
    parser.add_argument("--saccade", default="saccade")
    parser.add_argument("--limit", type=float, default=0.5)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen([options.saccade, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server,
    ):
        assert server.stdin and server.stdout
        times = measure(Client(server.stdin, server.stdout), Path(scratch, "large.sac").as_uri())
        yardstick = measure_yardstick(Path(scratch))
    figures = {name: median(seconds) / yardstick for name, seconds in times.items()}
    for name, figure in figures.items():
        print(f"{name:16}{1000 * figure * yardstick:7.0f} ms{figure:7.2f}")
    return (
        0
        if max(figure for name, figure in figures.items() if name not in ("hover", "completion")) <= options.limit
        else 1
    )
