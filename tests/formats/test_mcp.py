import asyncio
import json
import os

from mcp import Client, StdioServerParameters
from support.commands import STEPLENS
from support.spans import TRACE, request, span, weather_trace

from steplens.server.mcp import build_server

OTHER = "b" * 32


async def ask(client, tool, **arguments):
    reply = await client.call_tool(tool, arguments)
    assert not reply.is_error, reply.content
    assert len(reply.content[0].text.encode()) < 20_000
    return json.loads(reply.content[0].text)


async def every_page(client, tool, key, **arguments):
    pages = [await ask(client, tool, **arguments)]
    while (offset := pages[-1]["next_offset"]) is not None:
        pages.append(await ask(client, tool, **arguments, offset=offset))
    return [page[key] for page in pages]


def test_the_official_client_reads_runs_over_stdio(bring):
    bring(request(*weather_trace(), *weather_trace(OTHER, observation="Error: no such city")))

    async def drive():
        async with Client(StdioServerParameters(command=STEPLENS, args=["mcp"], env=dict(os.environ))) as client:
            assert all(tool.annotations.read_only_hint for tool in (await client.list_tools()).tools)
            assert [run["id"] for run in (await ask(client, "list_runs", search="such city"))["runs"]] == [OTHER]
            run = await ask(client, "get_run", run="bbb")
            assert (run["findings"][0]["kind"], run["steps"][1]["name"]) == ("tool_error", "get_weather")
            assert run["findings"][0]["fix"]
            assert {row["name"]: row["calls"] for row in (await ask(client, "get_stats"))["stats"]} == {
                "tiny": 4,
                "get_weather": 2,
            }
            assert (await ask(client, "list_problems"))["problems"][0]["runs"] == 1
            assert "{+Error" in json.dumps(await ask(client, "diff_runs", before=TRACE, after=OTHER))
            refused = await client.call_tool("get_run", {"run": "nope"})
            assert refused.is_error and "There is no run 'nope'" in refused.content[0].text

    asyncio.run(drive())


def test_pages_are_small_and_leave_nothing_out(bring, database):
    long_one = "雨" * 30_000
    extra = [span(number, 1, f"check {number}", 62, 63, {"output.value": long_one}) for number in range(10, 70)]
    others = [each for number in range(1, 5) for each in weather_trace(f"{number:032x}")]
    bring(request(*weather_trace(observation=long_one), *extra, *others))

    async def drive():
        async with Client(build_server(database)) as client:
            assert [len(page) for page in await every_page(client, "list_runs", "runs", limit=2)] == [2, 2, 1]
            steps = await every_page(client, "get_run", "steps", run=TRACE)
            assert len(steps) > 1 and [step["index"] for page in steps for step in page] == list(range(63))
            assert "".join(await every_page(client, "get_step", "text", run=TRACE, step=1)) == long_one

    asyncio.run(drive())
