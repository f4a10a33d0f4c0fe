"""The two tables, and what it means when a call to them fails."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import batched
from typing import TYPE_CHECKING, Any, cast

import botocore.session
import urllib3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from earmark.store.direct import DirectClient
from earmark.store.layout import Address, Item

if TYPE_CHECKING:
    from types_boto3_dynamodb import DynamoDBClient

MAX_BATCH_KEYS = 100
# After this many rounds of unprocessed keys, the caller backs off.
_BATCH_ROUNDS = 3
_CONNECT_SECONDS, _READ_SECONDS = 1, 2

# Retries are the service's, which knows the request's deadline and what a lost reply means.
CLIENT_CONFIG = Config(
    connect_timeout=_CONNECT_SECONDS,
    read_timeout=_READ_SECONDS,
    retries={"total_max_attempts": 1},
    tcp_keepalive=True,
    parameter_validation=False,
)

_CONFLICTS = {
    "ConditionalCheckFailedException",
    "TransactionCanceledException",
    "TransactionConflictException",
}
_PASSING = {
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "ThrottlingException",
    "TransactionInProgressException",
}


class StoreError(Exception):
    """The store gave no usable answer."""


class Transient(StoreError):
    """Worth another try. If the call was a write, it may have been made."""


class WriteConflict(Transient):
    """Nothing was written. In a transaction, `positions` are the actions that cancelled it."""

    def __init__(self, message: str, positions: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.positions = positions


class Unreadable(StoreError):
    """An item is damaged, or was written by a later release."""


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        response: Any = error.response
        code = response.get("Error", {}).get("Code")
        if code in _CONFLICTS:
            reasons = enumerate(response.get("CancellationReasons", ()))
            positions = [at for at, reason in reasons if reason.get("Code", "None") != "None"]
            raise WriteConflict(str(error), positions) from error
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        raise (Transient if code in _PASSING or status >= 500 else StoreError)(
            str(error)
        ) from error
    except BotoCoreError as error:
        raise Transient(str(error)) from error


@cache
def _session() -> botocore.session.Session:
    return botocore.session.get_session()


def aws_client(service: str, config: Config = CLIENT_CONFIG) -> Any:
    return _session().create_client(service, config=config)


@dataclass(frozen=True)
class Store:
    """The ledger and inbox tables. A call that fails raises a `StoreError`."""

    client: DynamoDBClient
    ledger_table: str
    inbox_table: str

    @classmethod
    def from_environment(cls) -> Store:
        """A function's store. Its client has every operation, but no paginators and no hooks."""
        found = aws_client("dynamodb").meta
        timeout = urllib3.Timeout(connect=_CONNECT_SECONDS, read=_READ_SECONDS)
        client = DirectClient(
            found.endpoint_url, found.region_name, _session().get_credentials(), timeout
        )
        return cls(
            cast("DynamoDBClient", client), os.environ["LEDGER_TABLE"], os.environ["INBOX_TABLE"]
        )

    def read(
        self,
        ledger: Sequence[Address],
        inbox: Sequence[Address] = (),
        *,
        consistent: bool = True,
        partial: bool = False,
    ) -> dict[Address, Item | None]:
        """Absent items map to None. With `partial`, items that could not be read are left out."""
        wanted = [(self.ledger_table, address) for address in dict.fromkeys(ledger)]
        wanted += [(self.inbox_table, address) for address in inbox]
        found: dict[Address, Item | None] = {}
        for batch in batched(wanted, MAX_BATCH_KEYS):
            found |= self._read_batch(batch, consistent)
        if not partial and len(found) < len(wanted):
            raise Transient("DynamoDB left keys unprocessed")
        return found

    def _read_batch(
        self, wanted: Sequence[tuple[str, Address]], consistent: bool
    ) -> dict[Address, Item | None]:
        found: dict[Address, Item | None] = {}
        for _ in range(_BATCH_ROUNDS):
            request: dict[str, Any] = {}
            for table, address in wanted:
                request.setdefault(table, {"Keys": [], "ConsistentRead": consistent})
                request[table]["Keys"].append(address.key)
            with translated_errors():
                answer = self.client.batch_get_item(RequestItems=request)
            unprocessed = answer.get("UnprocessedKeys", {}).values()
            unread = {Address.of(key) for rest in unprocessed for key in rest["Keys"]}
            found |= {address: None for _, address in wanted if address not in unread}
            found |= {Address.of(i): i for items in answer["Responses"].values() for i in items}
            wanted = [(table, address) for table, address in wanted if address in unread]
            if not wanted:
                break
        return found

    def put(self, table: str, item: Item, **condition: Any) -> None:
        with translated_errors():
            self.client.put_item(TableName=table, Item=item, **condition)

    def delete(self, table: str, address: Address, **condition: Any) -> None:
        with translated_errors():
            self.client.delete_item(TableName=table, Key=address.key, **condition)

    def transact(self, actions: Sequence[Any]) -> None:
        with translated_errors():
            self.client.transact_write_items(TransactItems=actions)

    def query(
        self, table: str, condition: str, values: Item, limit: int, **options: Any
    ) -> tuple[list[Item], bool]:
        """One page of items, and whether more may follow."""
        with translated_errors():
            answer = self.client.query(
                TableName=table,
                KeyConditionExpression=condition,
                ExpressionAttributeValues=values,
                Limit=limit,
                **options,
            )
        return answer["Items"], "LastEvaluatedKey" in answer

    def scan_index(
        self, index: str, after: Item | None, **options: Any
    ) -> tuple[list[Item], Item | None]:
        """One page of an index of the ledger table, and where the next one starts."""
        options |= {"ExclusiveStartKey": after} if after else {}
        with translated_errors():
            answer = self.client.scan(TableName=self.ledger_table, IndexName=index, **options)
        return answer["Items"], answer.get("LastEvaluatedKey")
