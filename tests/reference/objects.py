"""Business objects: one table for the whole application."""

from dataclasses import dataclass, field


@dataclass
class Update:
    object: str
    key: tuple
    operation: str  # add, set, sample or delete
    value: object = None
    lag: int = 0


@dataclass
class Instance:
    values: dict
    updated: int = 0
    samples: list = field(default_factory=list)


class Objects:
    def __init__(self, application):
        self.declared = {**application.get("measures", {}), **application.get("entities", {})}
        self.instances = {}

    def initial(self, name):
        declared = self.declared[name]
        if "attributes" in declared:
            return {attribute: written.get("initial") for attribute, written in declared["attributes"].items()}
        return {"value": declared.get("initial", 0)}

    def exists(self, name, key):
        return (name, key) in self.instances

    def read(self, name, key):
        """The key's fields, and the value or the attributes."""
        values = self.instances[name, key].values if self.exists(name, key) else self.initial(name)
        return {**dict(zip(self.declared[name]["key"], key, strict=True)), **values}

    def apply(self, update, now):
        if update.operation == "delete":
            self.instances.pop((update.object, update.key), None)
            return
        instance = self.instances.setdefault((update.object, update.key), Instance(self.initial(update.object)))
        instance.updated = now
        if update.operation == "add":
            instance.values["value"] += update.value
        elif update.operation == "sample":
            instance.samples.append((now, now - update.lag, update.value))
            window = self.declared[update.object]["window"]
            held = [(own, value) for handled, own, value in instance.samples if now - handled <= window]
            newest = max(own for own, _ in held)
            recent = [value for own, value in held if newest - own <= window]
            instance.values["value"] = sum(recent) / len(recent)
        else:
            instance.values.update(update.value if isinstance(update.value, dict) else {"value": update.value})

    def expiries(self):
        """When each instance will be forgotten."""
        return {
            (name, key): instance.updated + self.declared[name]["expire"]
            for (name, key), instance in self.instances.items()
            if "expire" in self.declared[name]
        }
