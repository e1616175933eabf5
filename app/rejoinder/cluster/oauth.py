"""Tokens for Faust's client: by OAuth's client credentials grant, as librdkafka fetches its own, or for Amazon MSK."""

import asyncio
import base64
import ssl
from pathlib import Path
from typing import Protocol

import aiohttp
from aiokafka.abc import AbstractTokenProvider  # type: ignore[import-untyped]
from pydantic import SecretStr

from rejoinder.adapters.network import proxy_for
from rejoinder.cluster.aws_iam import IamSigner


class OAuthSettings(Protocol):
    oauth_token_url: str | None
    oauth_client_id: str | None
    oauth_client_secret: SecretStr | None
    oauth_scope: str | None
    oauth_ca_file: Path | None
    oauth_extensions: str | None


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Asked once for each connection. Faust holds a few for as long as it runs, so nothing is cached."""

    def __init__(self, settings: OAuthSettings) -> None:
        self._settings = settings

    async def token(self) -> str:
        settings = self._settings
        assert settings.oauth_token_url and settings.oauth_client_secret
        login = f"{settings.oauth_client_id}:{settings.oauth_client_secret.get_secret_value()}"
        form = {"grant_type": "client_credentials"} | ({"scope": settings.oauth_scope} if settings.oauth_scope else {})
        async with aiohttp.request(
            "POST",
            settings.oauth_token_url,
            data=form,
            headers={"Authorization": "Basic " + base64.b64encode(login.encode()).decode()},
            ssl=ssl.create_default_context(cafile=settings.oauth_ca_file),
            proxy=proxy_for(settings.oauth_token_url),
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(10),
        ) as response:
            if response.status != 200:
                raise ConnectionError(f"the OAuth server answers {response.status}")
            return str((await response.json(content_type=None))["access_token"])

    def extensions(self) -> dict[str, str]:
        pairs = (self._settings.oauth_extensions or "").split(",")
        return dict(pair.split("=", 1) for pair in pairs if pair)


class IamTokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, signer: IamSigner) -> None:
        self._signer = signer

    async def token(self) -> str:
        return (await asyncio.to_thread(self._signer.sign)).text
