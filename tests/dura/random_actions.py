"""Random complex actions. Each step has an action of its own and each query its own types, so none is correlated."""

from random import Random

KINDS = ("request", "init", "succ", "fail")


class RandomAction:
    """The text of `job`, with room for assertions."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.rules, self.events, self.reporting, self.known = [], [], [], {}
        self.body, self.labels = self._body(depth=0)

    def text(self, assertions=()):
        hence = "".join(f"hence {assertion}\n" for assertion in assertions)
        trigger = "ON event go{ var K } DO action job{ var K } END"
        return "\n".join([*self.rules, trigger, f"FOR job{{ var K }} DO {self.body}\n{hence}END"])

    @property
    def yaml(self):
        return "events:\n" + "".join(f"  {n.title()}: {{fields: {{k: string}}}}\n" for n in ("go", *self.events))

    def _seconds(self, least=0):
        return f"{self.random.randint(least, 6)} sec"

    def _event(self):
        self.events.append(f"ev{len(self.events)}")
        return f"e{len(self.events)}", f"event e{len(self.events)}: {self.events[-1]}{{ var K }}"

    def _query(self, points):
        choose, (e, first) = self.random.choice, self._event()
        bound = f"end({e}) - {choose(points)} {choose(['<=', '<=', '<'])} {self._seconds(1)}"
        match choose(["plain", "plain", "after", "twice", "not", "and", "and not", "or"]):
            case "plain":
                return f"{first} where {{ {bound} }}"
            case "after":
                return f"{first} where {{ {bound}, {choose(points)} + {self._seconds()} <= end({e}) }}"
            case "twice":
                return f"{first} where {{ {bound}, end({e}) - {choose(points)} <= {self._seconds()} }}"
            case "not":
                return f"not {first} where {{ {bound} }}"
            case "or":
                return f"or{{ {first} where {{ {bound} }}, {self._query(points)} }}"
            case kind:
                f, second = self._event()
                second = kind.removeprefix("and") + " " + second
                return f"and{{ {first}, {second} }} where {{ {bound}, {{{e}, {f}}} within {self._seconds(1)} }}"

    def _atomic(self):
        name, chance = f"act{len(self.rules)}", self.random.random
        clauses = [f"initiated on {{ {self._query(['request(self)'])} }}"] if chance() < 0.2 else []
        kind = self.random.choice(["reports", "reports", "reports", "after", "on"])
        if kind == "reports" or chance() < 0.3:
            clauses.append(f"timeout {self._seconds(1)}")
        if kind == "after":
            clauses.append(f"succeeds after {self._seconds()}")
        elif kind == "on":
            clauses.append(f"succeeds on {{ {self._query(['request(self)', 'init(self)'])} }}")
        else:
            self.reporting.append(name)
            if len(clauses) == 1 and chance() < 0.3:
                most = self.known[name] = self.random.randint(1, 4)
                clauses.append(
                    f"knowing or{{ succ(self) - init(self) <= {most} sec, fail(self) - init(self) <= {most} sec }}"
                )
        self.rules.append(f"ACTION {name}{{ k{{string}} }} {' '.join(clauses)} END")
        return name

    def _nested(self, depth):
        body, _ = self._body(depth + 1)
        self.rules.append(f"FOR part{len(self.rules)}{{ var K }} DO {body} END")
        return f"part{len(self.rules) - 1}"

    def _body(self, depth):
        random, steps, dependencies = self.random, [], []
        labels = list("abcd"[: random.randint(2, 4 - 2 * depth)])

        def points(earlier):
            return ["init(self)"] * 2 + [
                f"{kind}({label})" for label in earlier for kind in ("init", "succ", "succ", "fail")
            ]

        def need(earlier, label):
            kind = random.choice(["succ", "succ", "fail"])
            return f"{kind}({random.choice(earlier)}) + {self._seconds()} <= init({label})"

        for place, label in enumerate(labels):
            action = self._nested(depth) if not depth and random.random() < 0.15 else self._atomic()
            condition = f"IF {self._query(points(labels[:place]))} THEN " if random.random() < 0.2 else ""
            steps.append(f"{condition}action {label}: {action}{{ var K }}")
            for _ in range(random.choice([0, 1, 1, 2]) if place else 0):
                needs = [need(labels[:place], label) for _ in range(random.choice([1, 1, 2]))]
                dependencies.append(f"or{{ {', '.join(needs)} }}")
        random.shuffle(steps)
        body = "compound{\n  " + ",\n  ".join(steps) + f"\n}} where {{ {', '.join(dependencies)} }}"
        if random.random() < 0.4:
            body += f"\nsucceeds on {{ {self._query(points(labels))} }}"
        return body, labels
