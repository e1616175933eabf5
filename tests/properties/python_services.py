"""The Python services of random applications."""


def echo(envelope):
    data = envelope["data"]
    if data["n"] % 2:
        yield {"type": "D", "data": {"k": data["g"], "j": data["m"], "n": data["n"]}}
    yield {"type": "Out", "data": {"tag": "echo", "text": envelope["type"]}}


def tally(envelope, session):
    session["total"] = session.get("total", 0) + envelope["data"]["n"]
    return [{"type": "Out", "data": {"tag": "tally", "n": session["total"]}}]
