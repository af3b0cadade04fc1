"""Over random trees of sync, async and threaded calls, every total equals the provider's bill."""

import asyncio
import itertools
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from langchain_core.runnables import RunnableLambda

import tracekit
from tracekit.demo.provider import Reply

#: Dollars a million tokens: fresh input, cached input and output.
RATES = {"gpt-4o": ("2.5", "1.25", "10"), "claude-sonnet-4-0": ("3", "0.3", "15")}


class Program:
    """Each call's prompt names the blocks around it, so that the provider can bill each block."""

    def __init__(self, provider, pool):
        self.provider, self.pool = provider, pool
        self.model, self.openai = provider.chat_model("gpt-4o"), provider.openai_client()
        self.anthropic = provider.anthropic_client()
        self.numbers, self.blocks = itertools.count(), {}

    def step(self, seed, path, depth):
        dice = random.Random(seed)
        if depth == 0 or dice.random() < 0.15:
            return dice.choice(self.calls())([{"role": "user", "content": json.dumps(path)}])
        number = next(self.numbers)
        with tracekit.track_usage() as self.blocks[number]:
            children = [
                lambda seed=seed: self.step(seed, [*path, number], depth - 1)
                for seed in [dice.random() for _ in range(dice.randint(1, 3))]
            ]
            ways = [self.in_turn, self.in_threads, self.in_pool, self.in_tasks, self.in_batch]
            return dice.choice(ways)(children)

    def calls(self):
        chat = self.openai.chat.completions.create
        usage = {"include_usage": True}

        async def direct(messages):
            client = self.provider.async_openai_client()
            await client.chat.completions.create(model="gpt-4o", messages=messages)

        return [
            self.model.invoke,
            lambda m: list(self.model.stream(m)),
            lambda m: asyncio.run(self.model.ainvoke(m)),
            lambda m: asyncio.run(direct(m)),
            lambda m: chat(model="gpt-4o", messages=m),
            lambda m: list(chat(model="gpt-4o", messages=m, stream=True, stream_options=usage)),
            lambda m: self.anthropic.messages.create(
                model="claude-sonnet-4-0", messages=m, max_tokens=9
            ),
        ]

    def in_turn(self, children):
        with tracekit.span("in turn"):
            for child in children:
                child()

    def in_threads(self, children):
        threads = [threading.Thread(target=child) for child in children]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def in_pool(self, children):
        list(self.pool.map(lambda child: child(), children))

    def in_tasks(self, children):
        async def gather():
            loop = asyncio.get_running_loop()
            await asyncio.gather(*(loop.run_in_executor(self.pool, child) for child in children))

        asyncio.run(tracekit.chain(gather)())

    def in_batch(self, children):
        RunnableLambda(lambda child: child()).batch(children)


def bill(charges):
    dollars = Decimal(0)
    for charge in charges:
        fresh, cached, output = map(Decimal, RATES[charge.model])
        dollars += (charge.input_tokens - charge.cache_read_tokens) * fresh
        dollars += charge.cache_read_tokens * cached + charge.output_tokens * output
    return len(charges), sum(charge.total_tokens for charge in charges), float(dollars / 10**6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(6))
def test_each_blocks_total_is_its_bill_and_the_store_agrees(provider, seed):
    dice = random.Random(seed)
    provider.responder = lambda request: Reply(
        "a reply",
        input_tokens=dice.randint(100, 5000),
        cache_read_tokens=dice.randint(0, 100),
        output_tokens=dice.randint(1, 500),
    )
    with ThreadPoolExecutor(128) as pool, tracekit.tracing():
        program = Program(provider, pool)
        program.in_threads([lambda n=n: program.step(f"{seed}.{n}", [], 3) for n in range(3)])

    assert len(program.blocks) > 3
    for number, usage in program.blocks.items():
        charges = [
            charge
            for charge in provider.ledger
            if number in json.loads(charge.request.body["messages"][0]["content"])
        ]
        assert (usage.successful_requests, usage.total_tokens, usage.total_cost) == bill(charges)
    traces = tracekit.Store().traces()
    stored_cost = float(sum(Decimal(repr(trace.cost)) for trace in traces))
    assert (sum(trace.total_tokens for trace in traces), stored_cost) == bill(provider.ledger)[1:]
