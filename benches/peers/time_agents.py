"""Runs the OpenAI Agents SDK: `time_agents.py URL INSTRUCTIONS PROMPT TURNS COUNT`.

Prints the seconds of one turn in the median conversation, and then the last answer.
"""

import asyncio
import importlib
import statistics
import sys
import time


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def main() -> None:
    url, instructions, prompt, turns, count = sys.argv[1:]
    agents, openai = map(importlib.import_module, ["agents", "openai"])
    agents.set_tracing_disabled(True)
    client = openai.AsyncOpenAI(base_url=url, api_key="none")
    agent = agents.Agent(
        name="adder",
        instructions=instructions,
        model=agents.OpenAIChatCompletionsModel("m", client),
        tools=[agents.function_tool(add)],
    )

    seconds = []
    for _ in range(int(count)):
        started = time.perf_counter()
        result = agents.Runner.run_streamed(agent, prompt, max_turns=int(turns))
        async for _event in result.stream_events():
            pass
        seconds.append(time.perf_counter() - started)
    await client.close()
    print(statistics.median(seconds) / int(turns), result.final_output, sep="\n")


asyncio.run(main())
