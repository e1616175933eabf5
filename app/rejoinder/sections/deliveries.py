"""Checks the settings of webhook, mail and command sinks, and of `http` and `file` sources."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePath
from typing import TypeAlias

from rejoinder.expressions.tree import Expr
from rejoinder.formats.catalogue import either, find_format, names_for
from rejoinder.model import addresses, values
from rejoinder.model import declarations as d
from rejoinder.model.channels import HttpIntake
from rejoinder.model.deliveries import Command, Computed, Delivery, Mail, Part, Template, Webhook
from rejoinder.model.document import Entries, Items, Node, Scalar
from rejoinder.model.problems import AlreadyReported, Mistake, Problems
from rejoinder.model.settings import Setting
from rejoinder.model.times import MINUTE, SECOND
from rejoinder.model.types import TYPE, Event, EventType, Type

TIMEOUT, RETRY, MOST_IN_FLIGHT = 30 * SECOND, 10 * MINUTE, 256
_TARGETS = ("topic", "webhook", "email", "command")
_OWN_HEADERS = ("host", "content-length", "transfer-encoding", "connection")
_OWN_PATHS = ("/livez", "/readyz", "/metrics")
_RUNS_TEXT = {r"(ba|da|z|k|a|fi)?sh|python[\d.]*": r"-[a-z]*c[a-z]*", r"perl|ruby|node": r"-[a-z]*e|--eval"}


Compile: TypeAlias = Callable[[Node, Sequence[EventType], Callable[[Expr], Expr]], Callable[[Event], object]]


def read_delivery(
    name: Scalar, sink: d.SinkDeclaration, kinds: Sequence[EventType], compile_value: Compile, problems: Problems
) -> Delivery | None:
    """None for a sink that writes to a topic. Raises Mistake or AlreadyReported."""
    targets = [key for key in sink.given if key in _TARGETS]
    if not targets:
        raise Mistake(
            f"the sink `{name}` leads nowhere", name.place, "give it a `topic`, `webhook`, `email` or `command`"
        )
    if targets[1:]:
        raise Mistake(
            f"a sink has `{targets[0]}` or `{targets[1]}`, not both", sink.given[targets[1]], "write two sinks"
        )
    unused = {"topic": ("retry", "timeout", "in_flight"), "webhook": ()}.get(targets[0], ("format",))
    for key in unused:
        if key in sink.given:
            problems.error(f"a sink with `{targets[0]}` takes no `{key}`", sink.given[key])
    if sink.timeout == 0:
        problems.error("`timeout` must be more than 0", sink.given["timeout"])
    if sink.in_flight > MOST_IN_FLIGHT:
        problems.error(f"`in_flight` is at most {MOST_IN_FLIGHT}", sink.given["in_flight"])
    failures, parts = problems.failures, _Parts(kinds, compile_value, problems)
    target: Webhook | Mail | Command
    if sink.webhook:
        target = _webhook(sink, sink.webhook, parts)
    elif sink.email:
        target = _mail(sink.email, parts)
    elif sink.command is not None:
        target = _command(sink.command, parts)
    else:
        return None
    if problems.failures > failures:
        raise AlreadyReported
    return Delivery(target, sink.timeout or TIMEOUT, RETRY if sink.retry is None else sink.retry, sink.in_flight)


class _Parts:
    """Notes an error and goes on, so that all of a sink's errors come in one pass."""

    def __init__(self, kinds: Sequence[EventType], compile_value: Compile, problems: Problems) -> None:
        self._kinds, self._compile, self.problems = kinds, compile_value, problems

    def setting(self, text: Scalar, key: str, fits: Callable[[Setting], object] = str) -> Setting:
        setting = Setting(text.text, text.place)
        with self.problems.part():
            if text.startswith("="):
                hint = "`path` and `query` take expressions" if key == "url" else "${env:NAME} reads the environment"
                raise Mistake(f"`{key}` cannot be an expression, since no event may choose it", text.place, hint)
            if key != "command" or "${env" in text:  # a script has variables of its own
                _refuse_broken_variable(text)
            if setting.is_fixed:
                fits(setting)
        return _for_workers(text)

    def optional(self, text: Scalar | None, key: str, fits: Callable[[Setting], object] = str) -> Setting | None:
        return None if text is None else self.setting(text, key, fits)

    def secret(self, text: Scalar | None, key: str, fits: Callable[[Setting], object] = str) -> Setting | None:
        if text is not None and "${" not in text:
            _warn_of_secret(f"`{key}`", text, self.problems)
        return self.optional(text, key, fits)

    def part(self, text: Scalar, key: str, fits: Callable[[Setting], object] = str, texts: bool = False) -> Part:
        """With `texts`, an expression must give text or a list of it."""
        with self.problems.part():
            if not text.startswith("="):
                self._compile(
                    Scalar.at(text, text.place, quoted=True), self._kinds, lambda expr: expr
                )  # for its errors
                return self.setting(text, key, fits)
            if "${env:" in text:
                raise Mistake("an expression cannot read the environment", text.place, "${env:NAME} works in literals")
            by_type = {kind.name: self._computed(text, kind, key, texts) for kind in self._kinds}
            return Computed(text[1:], lambda event: by_type[event[TYPE]](event))
        return Setting("")

    def _computed(self, text: Scalar, kind: EventType, key: str, texts: bool) -> Callable[[Event], object]:
        found: list[Type] = []

        def note_type(expr: Expr) -> Expr:
            found.append(expr.type)
            return expr

        compute, (given,) = self._compile(text, [kind], note_type), found
        if texts and (given.item if given.kind == "list" else given).kind != "string":
            raise Mistake(f"`{key}` takes text or a list of text, not {given}", text.place)
        return lambda event: _plain(given, compute(event), key)

    def template(self, node: Node) -> Template:
        if isinstance(node, Entries):
            return {key.text: self.template(value) for key, value in node.items()}
        if isinstance(node, Items):
            return [self.template(item) for item in node]
        return self.part(node, "body") if isinstance(node.value, str) else node.value


def _for_workers(text: Scalar) -> Setting:
    """Their logs must not quote its line, which may hold a secret."""
    return Setting(text.text, replace(text.place, source=""))


def _plain(kind: Type, value: object, key: str) -> object:
    try:
        return values.write(kind, value)
    except (OverflowError, ValueError):
        raise values.BadValue("a time or date is outside the years 1 to 9999", key) from None


def _refuse_broken_variable(text: Scalar) -> None:
    if found := re.search(r"\$\{(?!env:[A-Za-z_]\w*(?::-[^}]*)?\})(?:env\b|[A-Z][A-Z0-9_]*\})", text):
        raise Mistake("this does not read the environment", text.place_of(*found.span()), "write ${env:NAME}")


def _warn_of_secret(what: str, text: Scalar, problems: Problems) -> None:
    place = replace(text.place, source="")  # the warning must not show it either
    problems.warn(f"{what} is written in the file, which others can read", place, "write ${env:NAME} in its place")


def _webhook(sink: d.SinkDeclaration, hook: d.WebhookDeclaration, parts: _Parts) -> Webhook:
    problems = parts.problems
    form = find_format(sink.format, "sink")
    if "webhook" not in form.uses:
        problems.error(f"a webhook's `format` is {either(sorted(names_for('webhook')))}", sink.given["format"])
    if hook.body is not None and "format" in sink.given:
        problems.error("a webhook with a `body` takes no `format`", sink.given["format"])
    _check_headers(hook, problems)
    if re.match(r"\w+://[^/@$]*:[^/@$]*@", hook.url):
        _warn_of_secret("the password in this `url`", hook.url, problems)
    return Webhook(
        url=parts.setting(hook.url, "url", addresses.url),
        method=hook.method,
        path=tuple(parts.part(step, "path") for step in hook.path or ()),
        query={name.text: parts.part(value, name) for name, value in hook.query.items()},
        headers={name.text: parts.part(value, name, addresses.header_value) for name, value in hook.headers.items()},
        format=form.name,
        body=None if hook.body is None else parts.template(hook.body),
        secret=parts.secret(hook.secret, "secret", addresses.signing_keys),
        ca_file=parts.optional(hook.ca_file, "ca_file"),
    )


def _check_headers(hook: d.WebhookDeclaration, problems: Problems) -> None:
    for name, value in hook.headers.items():
        if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", name) or name.lower() in _OWN_HEADERS:
            problems.error(f"`{name}` is not a header that can be set", name.place)
        if name.lower() == "authorization" and "${" not in value and not value.startswith("="):
            _warn_of_secret("`Authorization`", value, problems)


def _mail(mail: d.MailDeclaration, parts: _Parts) -> Mail:
    for given, missing in (("username", "password"), ("password", "username")):
        if given in mail.given and missing not in mail.given:
            parts.problems.error(f"`{given}` needs a `{missing}`", mail.given[given])
    if not mail.to:
        parts.problems.error("`to` needs an address", mail.given["to"])
    return Mail(
        host=parts.setting(mail.host, "host", addresses.host_and_port),
        port=parts.optional(mail.port, "port", addresses.port),
        tls=parts.optional(mail.tls, "tls", addresses.tls_mode),
        username=parts.optional(mail.username, "username"),
        password=parts.secret(mail.password, "password"),
        ca_file=parts.optional(mail.ca_file, "ca_file"),
        sender=parts.optional(mail.sender, "from", addresses.recipients),
        to=tuple(parts.part(one, "to", addresses.recipients, texts=True) for one in mail.to),
        cc=tuple(parts.part(one, "cc", addresses.recipients, texts=True) for one in mail.cc or ()),
        subject=None if mail.subject is None else parts.part(mail.subject, "subject"),
        body=None if mail.body is None else parts.part(mail.body, "body"),
    )


def _command(node: Node, parts: _Parts) -> Command:
    words = [word for word in node if isinstance(word, Scalar)] if isinstance(node, Items) else []
    if not words or len(words) < len(node) or not words[0]:
        hint = "no shell reads it, so write [/opt/bin/program, argument, =attribute]"
        raise Mistake("`command` takes a list: the program, then each argument", node.place, hint)
    for programs, option in _RUNS_TEXT.items():
        script = next((after for word, after in pairwise(words) if re.fullmatch(option, word)), None)
        if script and script.startswith("=") and re.fullmatch(programs, PurePath(words[0]).name):
            hint = "write the script as a literal, and pass the value as an argument after it"
            parts.problems.error("this would run an event's text as a program", script.place, hint)
    arguments = tuple(parts.part(word, "command") for word in words[1:])
    return Command(parts.setting(words[0], "the program"), arguments)


def read_intake(source: d.SourceDeclaration, taken: dict[str, Scalar], problems: Problems) -> HttpIntake | None:
    """`taken` collects the paths of all sources."""
    if not source.http:
        return None
    written, token = source.http.path, source.http.token
    path = Setting(written.text, written.place)
    if path.is_fixed and not re.fullmatch(r"/[\w./~-]*", written, re.ASCII):
        problems.error(f"`{written}` is not a path", written.place, "write one such as /alarms; --port sets the port")
    elif (plain := "/" + written.strip("/")) in _OWN_PATHS:
        problems.error(f"the worker itself serves {plain}", written.place)
    elif taken.setdefault(plain, written) is not written:
        problems.error(f"two sources take POSTs at {plain}", written.place, also=taken[plain].place)
    if token is not None:
        with problems.part():
            _refuse_broken_variable(token)
            if "${" not in token:
                _warn_of_secret("`token`", token, problems)
    return HttpIntake(path, None) if token is None else HttpIntake(_for_workers(written), _for_workers(token))


def read_file(name: Scalar, source: d.SourceDeclaration, problems: Problems) -> Setting | None:
    if source.file is None:
        return None
    place = source.file.place
    form = find_format(source.format, "source")
    if "followed file" not in form.uses:
        first, *others = names_for("followed file")
        hint = f"add {either([f'format: {first}', *others])}"
        problems.error(f"a followed file holds one record a line, which {form.title} cannot", place, hint)
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
        problems.error(
            f"`{name}` cannot be part of a topic's name", name.place, "use letters, digits, `.`, `_` and `-`"
        )
    if source.table:
        problems.error("a `table` source cannot follow a file, since a line has no key", place)
    if re.search(r"[*?]", source.file):
        problems.error("`file` names one file, not a pattern", place, "its rotated copies are found without one")
    with problems.part():
        _refuse_broken_variable(source.file)
    return Setting(source.file.text, place)
