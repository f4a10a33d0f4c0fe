"""Checks DynamoDB requests against a function's IAM statements, as AWS would."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

Json = dict[str, Any]

# IAM has no action for a transaction: each of its parts needs that of the plain call.
_TRANSACTION_PARTS = {
    "Put": "PutItem",
    "Update": "UpdateItem",
    "Delete": "DeleteItem",
    "Get": "GetItem",
    "ConditionCheck": "ConditionCheckItem",
}
_HASH_KEY = "pk"


class ItemAction(NamedTuple):
    """What one DynamoDB request does to one item or index."""

    name: str
    table: str
    key: Json
    index_name: str | None = None


class Access(NamedTuple):
    """What one request does to one table or index. A single statement has to allow all of it."""

    action: str
    resource: str
    leading_keys: tuple[str, ...]


def item_actions(operation: str, body: Json) -> Iterator[ItemAction]:
    match operation:
        case "TransactWriteItems" | "TransactGetItems":
            for part in body["TransactItems"]:
                for kind, inner in part.items():
                    yield from item_actions(_TRANSACTION_PARTS[kind], inner)
        case "BatchGetItem":
            for table, request in body["RequestItems"].items():
                yield from (ItemAction(operation, table, key) for key in request["Keys"])
        case "BatchWriteItem":
            for table, requests in body["RequestItems"].items():
                for inner in (inner for request in requests for inner in request.values()):
                    yield ItemAction(operation, table, inner.get("Item") or inner["Key"])
        case _:
            key = body.get("Item") or body.get("Key") or _queried_key(body)
            yield ItemAction(operation, body.get("TableName", ""), key, body.get("IndexName"))


def _queried_key(body: Json) -> Json:
    names = body.get("ExpressionAttributeNames", {})
    equalities = re.findall(r"(#?\w+)\s*=\s*(:\w+)", body.get("KeyConditionExpression", ""))
    return {names.get(name, name): body["ExpressionAttributeValues"][v] for name, v in equalities}


def accesses(operation: str, body: Json) -> list[Access]:
    """Every access that a request may be judged as.

    AWS does not say whether a call on two tables is judged by each table's own keys or by the keys
    of both. Each table is given the keys of both: a statement that allows those allows its own.
    Resources are named as `Template` names them when given no values: `LedgerTable.Arn`.
    """
    resources: dict[str, dict[str, None]] = defaultdict(dict)
    keys: dict[str, list[str]] = defaultdict(list)
    for action in item_actions(operation, body):
        logical_id = action.table.rpartition("-")[2]
        index = f"/index/{action.index_name}" if action.index_name else ""
        resources[action.name][f"{logical_id}.Arn{index}"] = None
        keys[action.name] += [action.key[_HASH_KEY]["S"]] if _HASH_KEY in action.key else []
    return [
        Access(f"dynamodb:{name}", resource, tuple(keys[name]))
        for name, touched in resources.items()
        for resource in touched
    ]


def allows(statements: Iterable[Json], access: Access) -> bool:
    return any(_allows(statement, access) for statement in statements)


def _allows(statement: Json, access: Access) -> bool:
    patterns = ["*"]
    if "Condition" in statement:
        patterns = statement["Condition"]["ForAllValues:StringLike"]["dynamodb:LeadingKeys"]
    return (
        statement["Effect"] == "Allow"
        and _matches(access.action, statement["Action"])
        and _matches(access.resource, statement["Resource"])
        and all(_matches(key, patterns) for key in access.leading_keys)
    )


def _matches(value: str, patterns: str | list[str]) -> bool:
    return any(
        fnmatchcase(value, p) for p in ([patterns] if isinstance(patterns, str) else patterns)
    )
