"""Random applications with calendars, timers that pause, and cron. A run lasts a minute or two, so the calendars open
and close every few seconds; `tests/calendars` compares whole days and clock changes."""

from itertools import accumulate

from tests.properties.random_applications import ApplicationMaker
from tests.reference.events import Duration
from tests.reference.ports import kind_of

HOUR_AT_THE_START = {"UTC": 0, "Europe/Berlin": 1, "Asia/Tokyo": 9}  # of Thursday, 1 January 2026
CRONS = ["*/4 * * * * *", "5,11,30-33,50 * * * * 4", "*/7 0 * * * *", "10-59/5 0,1 0,1,9 1 1 *"]


class CalendarApplicationMaker(ApplicationMaker):
    def make(self):
        application = super().make()
        application["calendars"] = {name: self._calendar() for name in ("Desk", "Night")}
        written = (rule.get("pattern") for rule in application["rules"].values())
        for pattern in (*application.get("patterns", {}).values(), *(p for p in written if isinstance(p, dict))):
            for name, node in pattern["nodes"].items():
                self._add_to(node, self._ports_before(name, pattern["nodes"]))
        for rule in application["rules"].values():
            if "event" in rule:
                self._maybe_calendar(rule)
        return application

    def _calendar(self):
        zone = self.random.choice(list(HOUR_AT_THE_START))
        borders = accumulate(self.random.randint(1, 6) for _ in range(61))
        clocks = [f"{HOUR_AT_THE_START[zone]:02}:{at // 60:02}:{at % 60:02}" for at in borders] + ["24:00"]
        hours = {"thu": [f"{start}-{end}" for start, end in zip(clocks[::2], clocks[1::2], strict=True)]}
        return {"zone": zone, "hours": {"wed": ["00:00-24:00"], **hours}}

    def _maybe_calendar(self, node):
        if self.chance(0.6):
            node["calendar"] = self.random.choice(["Desk", "Night"])

    @staticmethod
    def _ports_before(name, nodes):
        earlier = list(nodes)[: list(nodes).index(name)]
        return [other for other in earlier if kind_of(nodes[other]) not in ("signal", "cases", "pattern")]

    def _add_to(self, node, ports):
        kind = kind_of(node)
        is_a_time = kind == "timer" and not isinstance(node["timer"], Duration) and "+" in node["timer"].source
        if kind not in ("pattern", "object") and not is_a_time:
            self._maybe_calendar(node)
        if kind == "timer" and len(ports) > 1 and self.chance(0.7):
            node["pause"], node["resume"] = self.random.sample(ports, 2)
            if self.chance(0.2):
                node[self.random.choice(["pause", "resume"])] = {"all": self.random.sample(ports, 2)}
        if kind == "every" and self.chance(0.6):
            del node["every"]
            node["cron"] = self.random.choice(CRONS[:3] if "calendar" in node else CRONS)
        if kind == "every" and self.chance(0.4):
            node["zone"] = self.random.choice(list(HOUR_AT_THE_START))
