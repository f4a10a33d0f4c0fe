"""The AWS services that Earmark calls, served at one address from one SQLite database.

The database is in memory or in a data folder, and nothing else differs between the two.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial

import msgspec

from earmark.local import policy
from earmark.local.engine import messaging
from earmark.local.engine.changes import ChangeStreams
from earmark.local.engine.database import Database, StorageError
from earmark.local.engine.dynamodb import DynamoDb
from earmark.local.engine.operations import AwsAction, AwsError
from earmark.local.engine.vault import Vault
from earmark.local.server import HttpRequest, HttpResponse
from earmark.local.template import Json

_CREDENTIAL = re.compile(r"Credential=(?P<caller>[^/]+)/[^/]+/[^/]+/(?P<service>[^/]+)/")
_JSON = (("Content-Type", "application/x-amz-json-1.0"),)


class Engine:
    """Answers AWS's HTTP requests. Each is one transaction, committed before it is answered.

    Args:
        policies: a caller whose access key id is here is held to those IAM statements.
        database: where everything but SNS and SQS is kept. A new one in memory by default.
        streamed: says which records a table's stream keeps. All of them by default.
        on_streamed: called after each commit that added to a stream.
    """

    def __init__(
        self,
        policies: Mapping[str, list[Json]] | None = None,
        database: Database | None = None,
        streamed: Callable[[Json], bool] = lambda record: True,
        on_streamed: Callable[[], None] = lambda: None,
    ) -> None:
        self._policies = policies or {}
        self._database = database or Database()
        changes = ChangeStreams(self._database, streamed, on_streamed)
        dynamodb, vault = DynamoDb(self._database, changes), Vault(self._database)
        self._services: dict[str, dict[str, AwsAction]] = {
            "dynamodb": dynamodb.operations | changes.operations,
            "kms": vault.key_operations,
            "secretsmanager": vault.secret_operations,
        }

    def __call__(self, request: HttpRequest) -> HttpResponse:
        credential = _CREDENTIAL.search(request.headers.get("Authorization", ""))
        try:
            if credential is None:
                raise AwsError("MissingAuthenticationTokenException", "The request is not signed")
            if credential["service"] in messaging.SERVICES:
                return messaging.answer(credential["service"], request)
            name = request.headers.get("X-Amz-Target", "").partition(".")[2]
            answer = self._run(credential["caller"], credential["service"], name, request.body)
            return HttpResponse(200, msgspec.json.encode(answer), _JSON)
        except AwsError as error:
            return HttpResponse(error.status, msgspec.json.encode(error.body), _JSON)

    def _run(self, caller: str, service: str, name: str, body: bytes) -> Json:
        operation = self._services.get(service, {}).get(name)
        if operation is None:
            raise AwsError("UnknownOperationException", f"The local engine has no {service}:{name}")
        parameters = operation.parameters(body)
        if service == "dynamodb" and caller in self._policies:
            self._check_policy(caller, name, parameters)
        try:
            return self._database.transaction(partial(operation.run, parameters))
        except StorageError as error:
            raise AwsError("InternalServerError", str(error), status=500) from error

    def _check_policy(self, caller: str, name: str, parameters: Json) -> None:
        for access in policy.accesses(name, parameters):
            if not policy.allows(self._policies[caller], access):
                raise AwsError(
                    "AccessDeniedException",
                    f"template.yaml does not allow {caller} {access.action} on "
                    f"{access.resource} with the keys {list(access.leading_keys)}",
                )
