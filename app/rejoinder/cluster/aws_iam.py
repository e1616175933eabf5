"""Tokens for Amazon MSK, which AWS's signer makes from the credentials that its SDK finds."""

import logging
import time
from typing import NamedTuple

from rejoinder.cluster.errors import CannotRun

_AGAIN_IN = 10  # seconds
_log = logging.getLogger(__name__)


class SignedToken(NamedTuple):
    text: str
    expires: float  # seconds since the epoch


class IamSigner:
    def __init__(self, region: str) -> None:
        try:
            from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
        except ImportError:
            raise CannotRun("AWS_MSK_IAM needs AWS's signer: pip install 'rejoinder[msk]'") from None
        self._region, self._generate = region, MSKAuthTokenProvider.generate_auth_token
        self._latest = SignedToken("", 0)
        self._renew_at = 0.0

    def sign(self) -> SignedToken:
        """A worker makes many clients at once, so they share a token for a few seconds. Raises CannotRun."""
        if time.monotonic() >= self._renew_at:
            try:
                text, expires = self._generate(self._region)
            except Exception as why:
                cause = "none were found" if isinstance(why, AttributeError) else " ".join(str(why).split())
                raise CannotRun(f"AWS_MSK_IAM has no AWS credentials to sign with: {cause}") from None
            self._latest = SignedToken(text, expires / 1000)
            self._renew_at = time.monotonic() + _AGAIN_IN
        return self._latest

    def for_librdkafka(self, config: str | None) -> SignedToken:
        """Called on a thread of librdkafka's, where an exception would reach nobody. So it asks to be called again."""
        try:
            return self.sign()
        except CannotRun as why:
            _log.warning("%s", why)
            return SignedToken(self._latest.text or "none", time.time() + _AGAIN_IN)
