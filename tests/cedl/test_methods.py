"""The client's decorator, against a real broker."""

import asyncio
import json

import pytest

from rejoinder.client import Client, ClientError, InvalidEvent

CEDL = """
event paying(customer) {method before Till.takePayment(String customer, float grossAmount)};
event paid(customer, grossAmount) {method after Till.takePayment(String customer, float grossAmount)};
"""


@pytest.fixture
def app(tmp_path):
    (tmp_path / "till.cedl").write_text(CEDL)
    return tmp_path


def test_events_are_published_around_calls(app, brokers, deploy):
    service = deploy("name: NAME\ninclude: [" + json.dumps(str(app)) + "]\n")
    with Client(service.app, brokers=brokers) as client:

        class Till:
            @client.method_events()
            def take_payment(self, customer, gross_amount=2.5):
                if gross_amount < 0:
                    raise ArithmeticError
                return "receipt"

        @client.method_events("takePayment")
        async def later(customer, grossAmount):
            return "awaited"

        assert Till().take_payment("ada") == "receipt"
        with pytest.raises(ArithmeticError):
            Till().take_payment("ben", gross_amount=-1)
        assert asyncio.run(later("cy", 7)) == "awaited"
    (topic,) = service.topics.sources.values()
    sent = sorted((json.loads(record.value()) for record in service.records(topic)), key=lambda event: event["time"])
    assert [(event["type"], *event["data"].values()) for event in sent] == [
        ("paying", "ada"),
        ("paid", "ada", 2.5),
        ("paying", "ben"),
        ("paying", "cy"),
        ("paid", "cy", 7),
    ]


def test_mistakes_show_before_any_call(app, brokers):
    client, calls = Client(app, brokers=brokers), []
    with pytest.raises(ClientError, match=r"did you mean `Till\.takePayment`"):
        client.method_events("Till.takePaymnet")(lambda customer, grossAmount: None)
    with pytest.raises(ClientError, match="paid takes `grossAmount`"):
        client.method_events("takePayment")(lambda customer, amount: None)
    with pytest.raises(ClientError, match="generator"):
        client.method_events("takePayment")(lambda customer, grossAmount: (yield))
    with pytest.raises(InvalidEvent, match="grossAmount"):
        client.method_events("takePayment")(lambda customer, grossAmount: calls.append(customer))("ada", "much")
    assert not calls
