import asyncio

import pytest

from asrwatch.client.mqtt import Broker


def test_a_cancellation_that_comes_with_the_brokers_answer_is_not_lost(broker):
    async def publish():
        task = asyncio.current_task()
        async with Broker(broker.url + "/scores").connect() as client:
            answered = client._client.on_publish
            client._client.on_publish = lambda *answer: (answered(*answer), task.cancel())
            await client.deliver("scores", b"{}")

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(publish())


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_messages_of_any_size_come_in_order_and_again_unless_acknowledged(start_broker, version):
    broker = start_broker("mosquitto", "allow_anonymous true\nmax_inflight_messages 0")
    payloads = [str(n) * (1 if n % 100 else 50_000) for n in range(500)]

    async def receive(count, acknowledging):
        messages = asyncio.Queue()
        client = Broker(broker.url + "/asr", version=version).connect("watch")
        client.listen(messages.put_nowait)
        async with asyncio.timeout(30), client:
            await client.subscribe("asr", qos=1)
            taken = [await messages.get() for _ in range(count)]
            client.acknowledge(message.mid for message in taken[:acknowledging])
            await client.subscribe("asr", qos=1)  # by its answer, the broker has read those
        return [message.payload.decode() for message in taken]

    asyncio.run(receive(0, 0))
    broker.publish("asr", *payloads)
    assert asyncio.run(receive(500, 450)) == payloads
    assert asyncio.run(receive(50, 50)) == payloads[450:]
