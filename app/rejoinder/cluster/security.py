"""TLS and SASL, set once and translated for librdkafka and for Faust. No message here holds a secret."""

import os
import re
import ssl
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from rejoinder.cluster.aws_iam import IamSigner
from rejoinder.cluster.errors import CannotRun

IAM = "AWS_MSK_IAM"
_NEEDED = {"OAUTHBEARER": ("oauth_token_url", "oauth_client_id", "oauth_client_secret"), IAM: ()}
_LOGIN = ("sasl_username", "sasl_password")
_signer = cache(IamSigner)


def _variable(field: str) -> str:
    return f"REJOINDER_{field.upper()}"


class SecuritySettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="REJOINDER_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    brokers: str = "localhost:9092"
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = None
    tls_ca_file: Path | None = None
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    tls_key_password: SecretStr | None = None
    tls_verify_hostname: bool = True
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"] | None = None
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    oauth_token_url: str | None = None
    oauth_client_id: str | None = None
    oauth_client_secret: SecretStr | None = None
    oauth_scope: str | None = None
    oauth_ca_file: Path | None = None
    oauth_extensions: str | None = None  # name=value,name=value
    aws_region: str | None = None

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _in_capitals(cls, written: Any) -> Any:
        return written.strip().upper() if isinstance(written, str) else written

    @field_validator("tls_ca_file", "tls_cert_file", "tls_key_file", "oauth_ca_file")
    @classmethod
    def _readable(cls, path: Path | None) -> Path | None:
        if path and "-----" in str(path):
            raise ValueError("takes the name of a file, not its content")
        if path and not (os.path.isfile(path) and os.access(path, os.R_OK)):
            raise ValueError(f"cannot read the file {path}")
        return path

    @field_validator("oauth_token_url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url and (urlsplit(url).scheme not in ("http", "https") or "@" in urlsplit(url).netloc):
            raise ValueError("takes an address such as https://login.example.com/token, with no password in it")
        return url

    @field_validator("oauth_extensions")
    @classmethod
    def _pairs(cls, written: str | None) -> str | None:
        if written and not all(re.fullmatch(r"[A-Za-z]+=\S+", pair) for pair in written.split(",")):
            raise ValueError("takes name=value pairs with commas between them")
        return written

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        """A setting that would be ignored is an error, since its author believes that it protects something."""
        mechanism, protocol = self.sasl_mechanism, self.protocol
        needed = _NEEDED.get(mechanism, _LOGIN) if mechanism else ()
        if missing := [_variable(field) for field in needed if not getattr(self, field)]:
            raise ValueError(f"{mechanism} needs {' and '.join(missing)}")
        for field in (*_LOGIN, *_NEEDED["OAUTHBEARER"]):
            if getattr(self, field) and field not in needed:
                hint = f"is {mechanism}" if mechanism else "is not: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER"
                raise ValueError(f"{_variable(field)} is set, but REJOINDER_SASL_MECHANISM {hint}")
        if protocol.startswith("SASL") != bool(mechanism):
            state = "set" if mechanism else "not set"
            raise ValueError(f"REJOINDER_SECURITY_PROTOCOL is {protocol}, but REJOINDER_SASL_MECHANISM is {state}")
        if mechanism == IAM and protocol != "SASL_SSL":
            raise ValueError(f"{IAM} needs TLS, but REJOINDER_SECURITY_PROTOCOL is {protocol}")
        self._check_tls(protocol)
        return self

    def _check_tls(self, protocol: str) -> None:
        if (self.tls_key_file or self.tls_key_password) and not self.tls_cert_file:
            raise ValueError("a TLS key needs its certificate, REJOINDER_TLS_CERT_FILE")
        if (self.tls_ca_file or self.tls_cert_file) and not protocol.endswith("SSL"):
            raise ValueError(f"TLS files are set, but REJOINDER_SECURITY_PROTOCOL is {protocol}")
        self._tls_context()  # librdkafka would refuse a bad file too, but only when a client is made

    @property
    def protocol(self) -> str:
        """A password goes in clear text only if that is asked for by name."""
        implied = "SSL" if self.tls_ca_file or self.tls_cert_file else "PLAINTEXT"
        return self.security_protocol or ("SASL_SSL" if self.sasl_mechanism else implied)

    @property
    def region(self) -> str:
        """Of an MSK cluster. Its brokers' names hold it, and it may be another than the one that we run in."""
        named = re.search(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com", self.brokers)
        if region := self.aws_region or (named and named[1]) or os.environ.get("AWS_REGION"):
            return region
        raise CannotRun(f"{IAM} needs REJOINDER_AWS_REGION, since the brokers' names hold no region")

    def _tls_context(self) -> ssl.SSLContext | None:
        if not self.protocol.endswith("SSL"):
            return None
        try:
            context = ssl.create_default_context(cafile=self.tls_ca_file)
        except ssl.SSLError:
            raise ValueError(f"REJOINDER_TLS_CA_FILE: {self.tls_ca_file} holds no PEM certificate") from None
        context.check_hostname = self.tls_verify_hostname
        if self.tls_cert_file:
            try:  # with no password at all, OpenSSL would ask for one on the terminal
                context.load_cert_chain(self.tls_cert_file, self.tls_key_file, _open(self.tls_key_password) or "")
            except OSError:
                raise ValueError(
                    "REJOINDER_TLS_CERT_FILE and REJOINDER_TLS_KEY_FILE are not a PEM certificate and its key, "
                    "or REJOINDER_TLS_KEY_PASSWORD is wrong"
                ) from None
        return context

    def librdkafka_security(self) -> dict[str, Any]:
        options = {
            "security.protocol": self.protocol,
            "ssl.ca.location": self.tls_ca_file,
            "ssl.certificate.location": self.tls_cert_file,
            "ssl.key.location": self.tls_key_file or self.tls_cert_file,
            "ssl.key.password": _open(self.tls_key_password),
            "ssl.endpoint.identification.algorithm": None if self.tls_verify_hostname else "none",
            "sasl.mechanism": self.sasl_mechanism,
            "sasl.username": self.sasl_username,
            "sasl.password": _open(self.sasl_password),
        }
        if self.sasl_mechanism == "OAUTHBEARER":
            options |= {
                "sasl.oauthbearer.method": "oidc",
                "sasl.oauthbearer.token.endpoint.url": self.oauth_token_url,
                "sasl.oauthbearer.client.id": self.oauth_client_id,
                "sasl.oauthbearer.client.secret": _open(self.oauth_client_secret),
                "sasl.oauthbearer.scope": self.oauth_scope,
                "sasl.oauthbearer.extensions": self.oauth_extensions,
                "https.ca.location": self.oauth_ca_file,
            }
        given: dict[str, Any] = {name: str(value) for name, value in options.items() if value}
        if self.sasl_mechanism == IAM:
            signer = _signer(self.region)
            signer.sign()  # so that missing credentials are named at once
            given |= {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": signer.for_librdkafka}
        return given

    def faust_credentials(self) -> Any:
        import faust.auth  # slow to load, and only the worker needs it

        context = self._tls_context()
        if self.sasl_mechanism in ("OAUTHBEARER", IAM):
            from rejoinder.cluster.oauth import IamTokens, Tokens

            tokens = IamTokens(_signer(self.region)) if self.sasl_mechanism == IAM else Tokens(self)
            return faust.auth.OAuthCredentials(oauth_cb=tokens, ssl_context=context)
        if self.sasl_mechanism:
            password, mechanism = _open(self.sasl_password), self.sasl_mechanism
            return faust.auth.SASLCredentials(
                username=self.sasl_username, password=password, mechanism=mechanism, ssl_context=context
            )
        return faust.auth.SSLCredentials(context) if context else None

    def explain(self, complaint: str) -> str:
        """What librdkafka says of a failed connection, as a cause and the setting to look at."""
        said = complaint.lower()
        if "oidc" in said or "acquire sasl oauthbearer token" in said:
            cause = " ".join(complaint.rpartition("token: ")[2].split())[:200]
            return f"no OAuth token was given ({cause}); check REJOINDER_OAUTH_TOKEN_URL, _CLIENT_ID and _CLIENT_SECRET"
        if "unsupported sasl mechanism" in said:
            offered = re.search(r"supported mechanisms: ([\w,-]+)", complaint)
            others = f", only {offered[1]}" if offered else ""
            return f"it does not offer {self.sasl_mechanism}{others}; check REJOINDER_SASL_MECHANISM"
        if "sasl authentication error" in said:
            if self.sasl_mechanism == IAM:
                return "it refuses the IAM token; check REJOINDER_AWS_REGION, and that kafka-cluster:Connect is allowed"
            if self.sasl_mechanism == "OAUTHBEARER":
                return "it refuses the OAuth token; check REJOINDER_OAUTH_CLIENT_ID and REJOINDER_OAUTH_SCOPE"
            return "it refuses the user name or password; check REJOINDER_SASL_USERNAME and REJOINDER_SASL_PASSWORD"
        if "certificate verify failed" in said:
            return "its certificate is not trusted, or is for another host name; check REJOINDER_TLS_CA_FILE"
        if re.search(r"alert (bad certificate|certificate (required|unknown)|unknown ca)", said):
            return "it wants a client certificate that it trusts; check REJOINDER_TLS_CERT_FILE"
        if re.search(r"ssl handshake failed|ssl listener|security.protocol|invalid response size|current sasl", said):
            return f"it closes the connection, and may not speak {self.protocol}; check REJOINDER_SECURITY_PROTOCOL"
        if self.protocol.endswith("SSL") and re.search(r"closed by peer|reset by peer|broken pipe", said):
            # A broker may hang up before its alert, which names the cause, has been read.
            return "it hangs up on TLS; check REJOINDER_TLS_CERT_FILE and REJOINDER_SECURITY_PROTOCOL"
        if said.endswith("transport failure"):  # librdkafka gives no cause when the other side hangs up
            return f"it does not answer {self.protocol}; check the address, and whether it needs TLS or SASL"
        return complaint.split(" (after ")[0].rpartition(": ")[2]


def _open(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
