"""A real broker with a listener for each way to connect securely, and an OAuth server for it."""

import base64
import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import trustme
from confluent_kafka.admin import AdminClient, ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion
from cryptography.hazmat.primitives import serialization

from rejoinder.cluster.local_kafka import jars
from rejoinder.cluster.local_kafka.java import find_java, java_cluster
from rejoinder.cluster.local_kafka.node import HOST, free_ports
from tests.adapters.servers import Endpoint

PASSWORD = "c0rrect-h0rse"
_MODULES = "org.apache.kafka.common.security"
_BEARER = f'{_MODULES}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";'


def _write_certificates(folder):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    broker, client = authority.issue_cert(HOST), authority.issue_cert("client.invalid")
    (folder / "broker.pem").write_bytes(
        _pkcs8(broker, serialization.NoEncryption()) + broker.cert_chain_pems[0].bytes()
    )
    (folder / "client.key").write_bytes(_pkcs8(client, serialization.BestAvailableEncryption(PASSWORD.encode())))
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")


def _pkcs8(leaf, encryption):
    key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None)
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)


def _issue_token(request):
    """Unsigned, which Kafka's default validator takes."""
    if base64.b64decode(request.headers["Authorization"].split()[1]).decode() != f"worker:{PASSWORD}":
        return 401, {}, b'{"error": "invalid_client"}'
    claims = {"sub": "worker", "iat": int(time.time()), "exp": int(time.time()) + 3600}
    parts = [
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({"alg": "none"}, claims)
    ]
    return 200, {"Content-Type": "application/json"}, json.dumps({"access_token": ".".join(parts) + "."}).encode()


def _jars_with_msk_tokens(folder):
    found = jars.fetch(jars.pinned(), jars.cache_folder())
    source = Path(__file__).with_name("MskTokens.java")
    subprocess.run(["javac", "-proc:none", "-cp", os.pathsep.join(map(str, found)), "-d", folder, source], check=True)
    return [*found, folder]


@contextmanager
def secure_kafka(folder):
    """Gives the address of each listener, and `oauth`, the token server."""
    _write_certificates(folder)
    plain, sasl, mutual, msk = free_ports(4)
    settings = {
        "listeners": f"SECURE://{HOST}:{sasl},MUTUAL://{HOST}:{mutual},MSK://{HOST}:{msk}",
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL,MUTUAL:SSL,MSK:SASL_SSL"
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.secure.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.secure.plain.sasl.jaas.config": (
            f'{_MODULES}.plain.PlainLoginModule required user_ann="{PASSWORD}";'
        ),
        "listener.name.secure.scram-sha-512.sasl.jaas.config": f"{_MODULES}.scram.ScramLoginModule required;",
        "listener.name.secure.oauthbearer.sasl.jaas.config": _BEARER,
        "listener.name.msk.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.msk.oauthbearer.sasl.jaas.config": _BEARER,
        "listener.name.msk.oauthbearer.sasl.server.callback.handler.class": "MskTokens",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",  # whoever comes by the plain listener
        "group.min.session.timeout.ms": 1000,
    }
    with (
        patch.object(jars, "fetch", return_value=_jars_with_msk_tokens(folder)),
        java_cluster(find_java(), folder, [plain], settings) as cluster,
        Endpoint(_issue_token) as oauth,
    ):
        admin, strength = (
            AdminClient({"bootstrap.servers": cluster.address, "log_level": 0}),
            ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096),
        )
        admin.alter_user_scram_credentials([UserScramCredentialUpsertion("ann", strength, PASSWORD.encode())])[
            "ann"
        ].result()
        ports = {"sasl": sasl, "mutual": mutual, "msk": msk}
        addresses = {name: f"{HOST}:{port}" for name, port in ports.items()}
        yield SimpleNamespace(plain=cluster.address, folder=folder, oauth=oauth, **addresses)
