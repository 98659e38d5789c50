"""delay.py PORT UPSTREAM_PORT ROUND_TRIP_MS LOG: a TCP proxy that adds a round trip and logs HTTP request lines."""

import asyncio
import re
import sys
import time

port, upstream, one_way = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]) / 2000


def note(line: str) -> None:
    with open(sys.argv[4], "a") as log:
        print(line, file=log)


async def pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        while True:
            due, data = await queue.get()
            await asyncio.sleep(max(0, due - time.monotonic()))
            if not data:
                return writer.close()
            writer.write(data)

    delivering = asyncio.create_task(deliver())
    while True:
        data = await reader.read(1 << 20)
        if request := re.match(rb"(GET|PUT|POST|DELETE|HEAD) \S+", data):
            note(request[0].decode())
        queue.put_nowait((time.monotonic() + one_way, data))
        if not data:
            break
    await delivering


async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", upstream)
    await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True)


async def main() -> None:
    await (await asyncio.start_server(connect, "127.0.0.1", port)).serve_forever()


asyncio.run(main())
