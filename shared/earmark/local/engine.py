"""Serves moto's DynamoDB, KMS, Secrets Manager, SNS and SQS at one address."""

import json
import re
from base64 import b64decode
from collections.abc import Mapping
from importlib import import_module

from moto.core.request import Request as MotoRequest

from earmark.local import moto_patch, policy
from earmark.local.aws import REGION
from earmark.local.server import Request, Response
from earmark.local.template import Json

_CREDENTIAL = re.compile(r"Credential=(?P<caller>[^/]+)/[^/]+/[^/]+/(?P<service>[^/]+)/")
_JSON = (("Content-Type", "application/x-amz-json-1.0"),)
_HANDLERS = {
    "kms": "KmsResponse",
    "secretsmanager": "SecretsManagerResponse",
    "sns": "SNSResponse",
    "sqs": "SQSResponse",
}


class Engine:
    """A caller whose access key id is in `policies` is held to those IAM statements."""

    def __init__(self, policies: Mapping[str, list[Json]] | None = None) -> None:
        self._policies = policies or {}

    def __call__(self, request: Request) -> Response:
        credential = _CREDENTIAL.search(request.headers.get("Authorization", ""))
        if credential is None:
            return _error("MissingAuthenticationTokenException", "The request is not signed")
        if credential["service"] == "dynamodb":
            body = json.loads(request.body, object_hook=_with_bytes)
            return self.dynamodb(credential["caller"], request.headers["X-Amz-Target"], body)
        return _stock_moto(credential["service"], request)

    def dynamodb(self, caller: str, target: str, body: Json) -> Response:
        if caller in self._policies:
            for access in policy.accesses(target.partition(".")[2], body):
                if not policy.allows(self._policies[caller], access):
                    return _error(
                        "AccessDeniedException",
                        f"template.yaml does not allow {caller} {access.action} on "
                        f"{access.resource} with the keys {list(access.leading_keys)}",
                    )
        status, answer = moto_patch.call(target, body)
        return Response(status, answer.encode(), _JSON)


def _with_bytes(value: Json) -> Json:
    return {"B": b64decode(value["B"])} if isinstance(value.get("B"), str) else value


def _stock_moto(service: str, request: Request) -> Response:
    handler = getattr(import_module(f"moto.{service}.responses"), _HANDLERS[service])
    # moto reads the region from this name. Nothing connects to it.
    url = f"https://{service}.{REGION}.amazonaws.com{request.target}"
    status, headers, body = handler.dispatch(
        MotoRequest.from_primitives(request.method, url, request.headers, request.body)
    )
    kept = [(name, value) for name, value in headers.items() if name.lower() != "content-length"]
    return Response(int(status), body if isinstance(body, bytes) else body.encode(), kept)


def _error(code: str, message: str) -> Response:
    return Response(400, json.dumps({"__type": code, "message": message}).encode(), _JSON)
