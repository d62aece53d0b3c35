"""What a long run costs besides its model, and what a second worker gains. See docs/benchmarks.md."""

import asyncio
import json
import multiprocessing
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import crossvet

ANSWER = "```python\ndef spare_seats(capacity, booked):\n    return capacity - booked\n```"


def serve(listener: socket.socket, delay: float) -> None:
    body = json.dumps({"choices": [{"message": {"content": ANSWER}, "finish_reason": "stop"}]}).encode()
    reply = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
                await asyncio.sleep(delay)
                writer.write(reply + body)

    async def forever() -> None:
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(forever())


@contextmanager
def endpoint(delay: float) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.Process(target=serve, args=(listener, delay), daemon=True)
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            server.kill()


def write_prompts(folder: Path, count: int) -> Path:
    row = crossvet.prepare(limit=1, languages="python", folder=folder).rows[0].to_json()
    path = folder / f"{count}.ndjson"
    with path.open("w") as file:
        for number in range(count):
            prompt = [{"role": "user", "content": f"{row['prompt'][-1]['content']} ({number})"}]
            file.write(json.dumps(row | {"prompt": prompt}) + "\n")
    return path


def measure(*arguments: object) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak MiB of a command with all its processes."""
    started, before, peak = time.perf_counter(), psutil.Process().cpu_times(), 0
    command = psutil.Popen(
        [sys.executable, "-m", "crossvet", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while command.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [command, *command.children(True)]))
        time.sleep(0.2)
    assert command.returncode == 0, arguments
    after = psutil.Process().cpu_times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - started, cpu, peak / 2**20


def scale(folder: Path, command: str) -> None:
    times = []
    with endpoint(0.005) as url:
        for count in (10_000, 100_000):
            model = ("--runtime", "openai", "--model", "m", "--base-url", url, "--batch-size", 16)
            files = ("--input", write_prompts(folder, count), "--output", folder / f"{command}-{count}")
            seconds, cpu, mib = measure(command, *model, *files)
            times.append(seconds)
            print(
                f"{command}, {count:,} prompts: {seconds:.1f} s, {1000 * cpu / count:.2f} ms of CPU "
                f"an answer, {mib:.0f} MiB",
                flush=True,
            )
    print(f"  time grows {times[1] / times[0]:.1f} times")


def workers(folder: Path) -> None:
    import ray
    from ray.cluster_utils import Cluster

    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This starts Ray. Run it through scripts/with-ray.sh.")
    with endpoint(0.2) as url:
        node = {"num_cpus": 1, "object_store_memory": 100 * 2**20}
        cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
        cluster.add_node(**node)
        ray.init(cluster.address, logging_level="ERROR")
        plan = {"model": "m", "runtime": "openai", "base_url": url, "batch_size": 4}
        plan |= {"input": write_prompts(folder, 1280)}
        times = []
        for replicas in (1, 2):
            started = time.perf_counter()
            ran = crossvet.run(plan | {"replicas": replicas}, ray="auto", output=folder / f"ray-{replicas}")
            assert not ran.failed
            times.append(time.perf_counter() - started)
        ray.shutdown()
        cluster.shutdown()
    print(f"One worker: {times[0]:.1f} s. Two: {times[1]:.1f} s, {times[0] / times[1]:.2f} times as fast")


def main() -> None:
    with TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("workers", "interview", "run"):
            workers(Path(scratch)) if part == "workers" else scale(Path(scratch), part)


if __name__ == "__main__":
    main()
