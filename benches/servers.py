"""How near the client comes to the ideal rate, against a server that takes 100 ms a request."""

import asyncio
import json
import re
import threading
import time

from measure import Bench, demand, duration

DELAY, CONCURRENCY, RECORDS = 0.1, 64, 6400
MODELS = {"data": [{"id": "m"}]}
REPLY = {"choices": [{"message": {"content": "yes"}, "finish_reason": "stop"}]}


class SlowServer:
    """It notes when each answer left."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.connections = 0
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self.serve, "127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections += 1
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                if length := re.search(rb"content-length: (\d+)", head):
                    await reader.readexactly(int(length[1]))
                    await asyncio.sleep(DELAY)
                    self.times.append(time.perf_counter())
                body = json.dumps(REPLY if length else MODELS).encode()
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        except asyncio.IncompleteReadError:
            writer.close()


def rate(bench: Bench) -> None:
    rows = (json.dumps({"prompt": f"No. {at}", "expected": "yes"}) for at in range(RECORDS))
    (bench.folder / "data.jsonl").write_text("\n".join(rows))
    baseline, subject = SlowServer(), SlowServer()
    flags = f"--data data.jsonl --chat --metric exact_match --concurrency {CONCURRENCY} --json"
    run = bench.run(bench.pairproof, "compare", baseline.url, subject.url, *flags.split())
    demand(run.answer()["rows"][0]["subject_mean"] == 1, "the subject's score")
    ideal, taken = RECORDS / CONCURRENCY * DELAY, subject.times[-1] - subject.times[0] + DELAY
    cells = [f"{RECORDS:,} requests, {CONCURRENCY} at once", duration(taken)]
    cells += [f"the ideal, {duration(ideal)}", f"**{ideal / taken:.1%}**"]
    notes = f"{subject.connections} connections; both sides and signing in {duration(run.seconds)}"
    print("|", " | ".join([*cells, f"{run.mebibytes:,.0f} MiB", "", notes]), "|", flush=True)
