"""Jobs on a Ray cluster, as the caller sees them. `remote` holds what runs on the nodes."""

import asyncio
import logging
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, redirect_stdout
from typing import Any

import ray
from filelock import FileLock
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pipeline.batch.orders import Limits, Order
from pipeline.batch.remote import Commons, work_elsewhere
from pipeline.batch.work import Outcome
from pipeline.errors import BadInput
from pipeline.records import Record
from pipeline.runs import LOCK, PROJECT
from roles.core import log
from sandbox.threads import in_thread
from sandbox.workspace import Workspace

TRIES = 3  # a job that takes down one worker after another is given up
CONNECT_S = 10


class ClusterCrew:
    def __init__(self, limits: Limits, notify: Callable[[str], None]) -> None:
        self._notify = notify
        # Beside the caller, so that it outlives any worker.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self._commons: Any = ray.remote(Commons).options(num_cpus=0, scheduling_strategy=here).remote(limits)
        # Ray's own retry would start from nothing, and pay for every model call again.
        self._task: Any = ray.remote(work_elsewhere).options(max_retries=0, scheduling_strategy="SPREAD")

    async def exhausted(self) -> str | None:
        try:
            reason: str | None = await self._commons.exhausted.remote()
        except RayError as error:
            raise ConnectionError(f"The Ray cluster cannot keep the batch's budget: {_gist(error)}") from error
        return reason

    async def do(self, order: Order, record: Record, listener: log.Listener) -> Outcome:
        with FileLock(record.folder / LOCK, timeout=1, thread_local=False):
            for _ in range(TRIES):
                try:
                    return await self._follow(order, record, listener)
                except RayTaskError as error:
                    return Outcome("error", f"The worker could not run it: {_gist(error)}")
                except RayError:
                    self._notify(f"The worker of job {order.problem.id} was lost.")
        return Outcome("error", f"Its worker was lost {TRIES} times.")

    async def _follow(self, order: Order, record: Record, listener: log.Listener) -> Outcome:
        """Keeps a copy of the log as it grows, from which another worker can go on."""
        log.Log(record.log, resume=True)
        logged, project = record.log.read_bytes(), record.project()
        async for reference in self._task.remote(order, record.id, logged, project, self._commons):
            match await reference:
                case bytes(lines):
                    with record.log.open("ab") as file:
                        offset = file.tell()
                        file.write(lines)
                    for event in log.read_on(record.log, offset)[0]:
                        listener(event)
                case dict(files):
                    Workspace(record.folder / PROJECT).restore(files)
                case Outcome() as outcome:
                    return outcome
        raise RayError


@asynccontextmanager
async def cluster_crew(address: str, limits: Limits, notify: Callable[[str], None]) -> AsyncIterator[ClusterCrew]:
    await _check(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with redirect_stdout(sys.stderr):  # Ray prints the news of a dead node, which would spoil the JSON
        try:
            await in_thread(ray.init, address, log_to_driver=False, logging_level=logging.ERROR)
        except (RayError, RuntimeError, ValueError) as error:
            raise ConnectionError(f"Cannot join the Ray cluster at {address}: {_gist(error)}") from error
        try:
            yield ClusterCrew(limits, notify)
        finally:
            await in_thread(ray.shutdown)  # which ends the workers, and with them their containers


async def _check(address: str) -> None:
    """Ray itself would try a wrong address for minutes, and take some words for an order to start a cluster."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65_535:
        raise BadInput(f"--ray takes the HOST:PORT of a cluster's head, not {address!r}.")
    try:
        async with asyncio.timeout(CONNECT_S):
            (await asyncio.open_connection(host.strip("[]"), int(port)))[1].close()
    except OSError:
        raise ConnectionError(f"No Ray cluster answers at {address}. Start one with `ray start --head`.") from None


def _gist(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]
