"""Calling Bedrock under the gateway's own role."""

from functools import cache

import botocore.session
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials, ReadOnlyCredentials
from botocore.exceptions import BotoCoreError

from earmark.definitions import Code
from earmark.relay.faults import refused
from gateway.connections import Outgoing
from gateway.credentials import Credential


@cache
def _role() -> Credentials | None:
    return botocore.session.get_session().get_credentials()


def role_credentials() -> ReadOnlyCredentials:
    """It can block, to refresh them."""
    try:
        if role := _role():
            return role.get_frozen_credentials()
    except BotoCoreError:
        pass
    raise refused(503, Code.UNAVAILABLE, "The gateway has no AWS credentials to sign with.")


def signed(outgoing: Outgoing, role: ReadOnlyCredentials, region: str) -> Outgoing:
    request = AWSRequest(outgoing.verb, outgoing.url, outgoing.headers, outgoing.body)
    SigV4Auth(role, "bedrock", region).add_auth(request)
    names = ("authorization", "x-amz-date", "x-amz-security-token")
    headers = {name: request.headers[name] for name in names if name in request.headers}
    # AWS's error about a signature quotes the headers that were signed.
    signature = headers["authorization"].rpartition("=")[2]
    secrets = (signature, *filter(None, [role.token]))
    return outgoing._replace(credential=Credential(headers, secrets))
