def count(event, memory):
    memory["logins"] = memory.get("logins", 0) + 1
    if memory["logins"] % 4 == 0:
        yield {"type": "Said", "data": {"what": "logins", "about": event["data"]["user"], "value": memory["logins"]}}
