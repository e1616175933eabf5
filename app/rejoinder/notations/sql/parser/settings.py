"""Reads SET. The names in quotes are Flink's."""

from lark import Token

from rejoinder.model.problems import Mistake, nearest
from rejoinder.model.zones import find_zone
from rejoinder.notations.sql.parser.intervals import read_duration
from rejoinder.notations.sql.parser.reading import TreeReader
from rejoinder.notations.sql.parser.tree import TTL, QuerySettings

_MOST_OPEN, _ZONE = "MAX_OPEN_MATCHES", "table.local-time-zone"


class SettingReader(TreeReader):
    def applied(self, settings: QuerySettings, name: Token, value: Token) -> QuerySettings:
        key, written, place = name.strip("'"), value.strip("'"), self._text.place(value)
        if key.upper() == _MOST_OPEN:
            return settings._replace(most_open_matches=self._count(value, 1))
        if key == TTL:
            return settings._replace(ttl=None if written == "0" else read_duration(written, place) or None)
        if key != _ZONE:
            hint = nearest(key, [_MOST_OPEN, TTL, _ZONE])
            raise Mistake(f"there is no setting `{key}`", self._text.place(name), hint)
        try:
            find_zone(written)
        except ValueError as error:
            raise Mistake(str(error), place) from None
        return settings._replace(zone=written)
