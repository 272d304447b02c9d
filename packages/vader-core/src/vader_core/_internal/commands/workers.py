"""`--nproc`: run a step in several processes on this machine, as `torchrun` would.

Each worker reads its call from standard input and lives only as long as that pipe, so none outlasts a
parent that was killed. It reports a user's mistake on standard output, for the parent to raise once.
"""

import json
import logging
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import threading
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from ..base.cli.program import messages_shown
from ..base.cores import count_cores, library_settings
from ..base.errors import UserError
from ..base.outputs import returns_tables
from ..base.sources import Frame
from ..base.tables.frames import to_polars
from ..data.results import Result
from ..models.model import Model, open_run
from ..network.world import RENDEZVOUS

_ON_THIS_MACHINE = {
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
    "NCCL_SOCKET_IFNAME": "=lo",  # only to meet: the GPUs of one machine use NVLink, PCIe or shared memory
    "NCCL_SOCKET_FAMILY": "AF_INET",
    "NCCL_NET": "Socket",
    "NCCL_NET_PLUGIN": "none",
    "NCCL_IB_DISABLE": "1",
    "NCCL_RAS_ENABLE": "0",  # its monitor would listen on a fixed port
}


def launch(nproc: int, step: str, arguments: dict[str, Any]) -> pl.DataFrame:
    """Call `step`, such as `vader_core:train`, with its `arguments` in `nproc` linked processes.

    Returns the first one's table, if there is one and it is wanted.
    """
    arguments = {name: value for name, value in arguments.items() if name != "nproc"}
    arguments |= arguments.pop("settings", {})
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        raise UserError("A launcher has already started several processes. Leave out --nproc.")
    level = logging.getLogger("vader_core").getEffectiveLevel()
    workers: list[subprocess.Popen] = []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(nproc) as pool:
        result = Path(folder, "result.json")
        call = json.dumps([step, arguments, level, returns_tables.get() and result], default=_encode)
        shared = {"WORLD_SIZE": str(nproc), RENDEZVOUS: Path(folder, "store").as_uri()}
        try:
            for rank in map(str, range(nproc)):
                environment = {**_environment(nproc), **shared, "RANK": rank, "LOCAL_RANK": rank}
                command = [sys.executable, "-P", "-m", __name__]
                pipe = subprocess.PIPE
                workers.append(subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True))
                print(call, file=workers[-1].stdin, flush=True)
            for outcome in as_completed(pool.submit(_wait, worker) for worker in workers):
                outcome.result()
        finally:
            _stop(workers)
        return _read_result(result) if result.exists() else pl.DataFrame()


def _environment(nproc: int) -> dict[str, str]:
    """A share of the cores, and no network but the loopback, whatever is set for jobs across nodes."""
    inherited = {name: value for name, value in os.environ.items() if name != "NCCL_COMM_ID"}  # an address
    return inherited | library_settings(max(1, count_cores() // nproc)) | _ON_THIS_MACHINE


def _write_result(table: pl.DataFrame, path: Path) -> None:
    """With its side tables."""
    tables = table.tables if isinstance(table, Result) else {"": table}
    path.write_text(json.dumps([Frame(each, name) for name, each in tables.items()], default=_encode))


def _read_result(path: Path) -> pl.DataFrame:
    tables = {each.argument: each.table for each in json.loads(path.read_bytes(), object_hook=_decode)}
    return tables[""] if "" in tables else Result.of(next(iter(tables)), **tables)


def _encode(value: Any) -> Any:
    if isinstance(value, Frame):
        return {
            "frame": b64encode(to_polars(value).write_ipc(None).getvalue()).decode(),
            "name": value.argument,
        }
    if (path := getattr(value, "folder", value)) is None:
        raise UserError(f"Other processes cannot see {value!r}, which is only in memory. Leave out nproc.")
    if isinstance(value, Model) and open_run(path).manifest != value.manifest:
        raise UserError(f"{path} now holds another model. Save this one and load it, or leave out nproc.")
    return os.fspath(path)


def _decode(value: dict[str, Any]) -> Any:
    return Frame(pl.read_ipc(b64decode(value["frame"])), value["name"]) if "frame" in value else value


def _wait(worker: subprocess.Popen) -> None:
    assert worker.stdout
    if report := worker.stdout.readline():
        raise UserError(json.loads(report))
    if status := worker.wait():
        cause = f"was killed by signal {-status}" if status < 0 else f"failed with status {status}"
        raise UserError(f"A worker process {cause}. If memory ran out, lower --nproc.")


def _stop(workers: list[subprocess.Popen]) -> None:
    for worker in workers:
        worker.terminate()
    for worker in workers:
        with suppress(subprocess.TimeoutExpired):
            worker.wait(5)
        worker.kill()
        worker.wait()


def _work() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C and stops everyone
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    step, arguments, level, result = json.loads(sys.stdin.readline(), object_hook=_decode)
    returns_tables.set(bool(result) and os.environ["RANK"] == "0")
    reports = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries print too

    def follow_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    follower = threading.Thread(target=follow_parent, daemon=True)
    follower.start()
    try:
        with messages_shown(level):
            table = pkgutil.resolve_name(step)(**arguments)
        if returns_tables.get() and isinstance(table, pl.DataFrame):
            _write_result(table, Path(result))
    except (UserError, OSError) as error:
        print(json.dumps(str(error)), file=reports, flush=True)
        follower.join()  # leaving now would make the others fail, with a message that hides this one


if __name__ == "__main__":
    _work()
