"""Temporal's side of the benchmark: `worker` runs scripts, and `client` submits them."""

import asyncio
import json
import sys
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

SLOTS = 8
QUEUE = "scripts"
IDLE_QUEUE = "nobody"


@activity.defn
async def run_script(script: str) -> None:
    process = await asyncio.create_subprocess_exec("/bin/sh", "-c", script, env={})
    if await process.wait() != 0:
        raise RuntimeError("the script failed")


async def step(script: str) -> None:
    await workflow.execute_activity(run_script, script, start_to_close_timeout=timedelta(minutes=1))


@workflow.defn
class Chain:
    @workflow.run
    async def run(self, script: str, count: int) -> None:
        for _ in range(count):
            await step(script)


@workflow.defn
class Load:
    @workflow.run
    async def run(self, script: str, count: int) -> None:
        # Each pending activity slows every update of its workflow, so only a few wait at a time.
        room = asyncio.Semaphore(2 * SLOTS)

        async def one() -> None:
            async with room:
                await step(script)

        await asyncio.gather(*(one() for _ in range(count)))


async def work(client: Client) -> None:
    await Worker(
        client,
        task_queue=QUEUE,
        workflows=[Chain, Load],
        activities=[run_script],
        max_concurrent_activities=SLOTS,
        workflow_runner=UnsandboxedWorkflowRunner(),
    ).run()


async def fill(client: Client, script: str, count: int) -> None:
    async def share() -> None:
        for _ in range(count // SLOTS):
            await client.start_workflow("Chain", args=[script, 1], id=uuid.uuid4().hex, task_queue=IDLE_QUEUE)

    await asyncio.gather(*(share() for _ in range(SLOTS)))


async def take_orders(client: Client) -> None:
    """Answers each line of standard input with one, once that is done."""
    for line in sys.stdin:
        kind, script, count = json.loads(line)
        if kind == "fill":
            await fill(client, script, count)
        else:
            await client.execute_workflow(kind, args=[script, count], id=uuid.uuid4().hex, task_queue=QUEUE)
        print(flush=True)


async def main() -> None:
    client = await Client.connect("127.0.0.1:7233")
    await (work if sys.argv[1] == "worker" else take_orders)(client)


if __name__ == "__main__":
    asyncio.run(main())
