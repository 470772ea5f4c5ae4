import asyncio

import pytest

from moorage.live.events import Recorder
from moorage.model.decoding import parse
from moorage.model.effects import Event


class CountingServer:
    def __init__(self):
        self.open = self.most_open = self.taken = 0

    async def call(self, *_):
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        await asyncio.sleep(0)
        self.open -= 1
        self.taken += 1


@pytest.mark.parametrize(("burst", "calls_at_once"), [(3000, 8), (60_000, 30)])
def test_events_yield_to_binds_in_a_burst_and_none_is_lost(burst, calls_at_once):
    pod = parse({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}})
    server = CountingServer()

    async def play():
        recorder = Recorder(server, "host", lambda: 0.0)
        sending = asyncio.create_task(recorder.run())
        for _ in range(burst // 30):  # a pace that takes thirty senders
            for _ in range(30):
                recorder.record(Event(pod, "Scheduled", "assigned"))
            await asyncio.sleep(0)
        during_the_burst = server.most_open
        await recorder.drain()
        sending.cancel()
        return during_the_burst, recorder.dropped

    assert asyncio.run(play()) == (calls_at_once, 0)
    assert server.taken == burst
