"""A stand-in for a Schema Registry, for what the real one of the tests lacks: references, GUIDs, logins and outages."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from uuid import UUID

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

NO_PATH, NO_SCHEMA = (404, {"error_code": 404, "message": "Not Found"}), (404, {"error_code": 40403, "message": "No"})


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas, self.subjects, self.requests = [], {}, []
        self.authorization = self.failure = None
        self.deleted = set()  # subjects that are deleted softly
        self.contexts = {}  # by subject, the ids that mean another schema in its context
        self.apicurio = {}  # the answers of Apicurio's own API, by path

    def _entry(self, number):
        found = 0 < number <= len(self.schemas)
        return (200, self.schemas[number - 1] | {"id": number, "guid": str(UUID(int=number))}) if found else NO_SCHEMA

    def _version(self, subject, version):
        versions = self.subjects.get(subject, [])
        if not 0 < version <= len(versions):
            return NO_SCHEMA
        return 200, self._entry(versions[version - 1])[1] | {"subject": subject, "version": version}

    def answer(self, method, path, body, query):
        match method, path:
            case "GET", ["apis", "registry", "v2", *steps] if "/".join(steps) in self.apicurio:
                return 200, self.apicurio["/".join(steps)]
            case "GET", ["schemas", "ids", number]:
                return self._entry(self.contexts.get(query.get("subject"), {}).get(int(number), int(number)))
            case "GET", ["schemas", "guids", guid]:
                return self._entry(UUID(guid).int)
            case "GET", ["subjects", subject, "versions", "latest"]:
                return self._version(subject, len(self.subjects.get(subject, ())))
            case "GET", ["subjects", subject, "versions", version]:
                is_hidden = subject in self.deleted and query.get("deleted") != "true"
                return NO_SCHEMA if is_hidden else self._version(subject, int(version))
            case "GET", ["subjects", subject, "versions"]:
                return (200, [*range(1, len(self.subjects[subject]) + 1)]) if subject in self.subjects else NO_SCHEMA
            case "POST", ["subjects", subject, "versions"]:
                self.schemas += [body] * (body not in self.schemas)
                versions, number = self.subjects.setdefault(subject, []), self.schemas.index(body) + 1
                versions += [number] * (number not in versions)
                return self._version(subject, versions.index(number) + 1)
            case "POST", ["subjects", subject]:
                known = [self.schemas[number - 1] for number in self.subjects.get(subject, [])]
                return self._version(subject, known.index(body) + 1) if body in known else NO_SCHEMA
        return NO_PATH


class _Handler(BaseHTTPRequestHandler):
    def _answer(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = [unquote(step) for step in urlsplit(self.path).path.strip("/").split("/")]
        query = dict(parse_qsl(urlsplit(self.path).query))
        server.requests.append((self.command, *path))
        if server.authorization and self.headers.get("Authorization") != server.authorization:
            status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
        else:
            status, answer = server.failure or server.answer(self.command, path, json.loads(body or "null"), query)
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = _answer

    def log_message(self, *_):
        pass


def client_of(registry):
    return SchemaRegistryClient({"url": registry.url})


def confluent_serializer(registry, schema, headers=None, topic="s", **settings):
    """confluent-kafka's own, as a function of one value. It adds any header to `headers`."""
    written = json.dumps(schema) if isinstance(schema, dict | list) else schema
    serialize = AvroSerializer(client_of(registry), written, conf={"subject.name.strategy.type": "TOPIC"} | settings)
    return lambda value: serialize(value, SerializationContext(topic, MessageField.VALUE, headers))
