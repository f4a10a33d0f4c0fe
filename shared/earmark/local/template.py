"""Reads template.yaml, the only definition of tables, routes, stream filters and permissions."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

Json = dict[str, Any]

_HERE = Path(__file__).parent
# A wheel carries the template and the functions in this package. A checkout has them on top.
PROJECT = _HERE / "project" if (_HERE / "project").is_dir() else _HERE.parents[2]

DEFAULT_ROUTE = "$default"


class _Loader(yaml.SafeLoader):
    """Reads CloudFormation's short forms, such as `!Ref`, as their long forms."""


def _long_form(loader: _Loader, name: str, node: yaml.Node) -> Json:
    value = loader.construct_sequence(node) if isinstance(node, yaml.SequenceNode) else node.value
    return {name if name == "Ref" else f"Fn::{name}": value}


_Loader.add_multi_constructor("!", _long_form)


@dataclass(frozen=True)
class Function:
    """One function, as the template defines it."""

    name: str
    handler: str
    code: Path
    timeout_seconds: int
    memory_mb: int
    environment: Json
    statements: list[Json]
    routes: list[str]
    scheduled: bool


@dataclass(frozen=True)
class StreamMapping:
    """Which of a table's changes go to a function, and how a failed batch is retried."""

    function: str
    table: str
    patterns: list[Json]
    batch_size: int
    retries: int
    bisects: bool
    reports_failures: bool


class Template:
    """The parsed template.

    Resolves references through `values`. One that is missing there stands for itself.
    """

    def __init__(self, values: Mapping[str, object] | None = None) -> None:
        source = (PROJECT / "template.yaml").read_text(encoding="utf-8")
        self.document: Json = yaml.load(source, _Loader)
        defaults = {name: spec["Default"] for name, spec in self.document["Parameters"].items()}
        self.values: dict[str, object] = {**defaults, **(values or {})}

    def resources(self, kind: str) -> dict[str, Json]:
        """The properties of each resource of one type that the parameters deploy."""
        return {
            logical_id: self._resolve(resource["Properties"])
            for logical_id, resource in self.document["Resources"].items()
            if resource["Type"] == kind and self._is_deployed(resource)
        }

    def _is_deployed(self, resource: Json) -> bool:
        name = resource.get("Condition")
        return name is None or bool(self._resolve({"Fn::Condition": name}))

    def functions(self) -> list[Function]:
        shared = self._resolve(self.document["Globals"]["Function"])
        managed = self.resources("AWS::IAM::ManagedPolicy")
        return [
            _function(logical_id, shared, own, managed)
            for logical_id, own in self.resources("AWS::Serverless::Function").items()
        ]

    def stream_mappings(self) -> list[StreamMapping]:
        return [
            StreamMapping(
                function=_function_name(spec["FunctionName"].removesuffix(".Alias")),
                table=spec["EventSourceArn"].removesuffix(".StreamArn"),
                patterns=[json.loads(f["Pattern"]) for f in spec["FilterCriteria"]["Filters"]],
                batch_size=spec["BatchSize"],
                retries=spec["MaximumRetryAttempts"],
                bisects=spec.get("BisectBatchOnFunctionError", False),
                reports_failures="ReportBatchItemFailures" in spec.get("FunctionResponseTypes", []),
            )
            for spec in self.resources("AWS::Lambda::EventSourceMapping").values()
        ]

    def _resolve(self, value: Any) -> Any:
        match value:
            case {"Ref": name} | {"Fn::GetAtt": name}:
                return self._value(name)
            case {"Fn::Sub": text}:
                return re.sub(r"\$\{(.+?)\}", lambda found: self._value(found[1]), text)
            case {"Fn::Equals": [left, right]}:
                return self._resolve(left) == self._resolve(right)
            case {"Fn::Not": [condition]}:
                return not self._resolve(condition)
            case {"Fn::And": conditions}:
                return all(self._resolve(conditions))
            case {"Fn::If": [name, then, otherwise]}:
                return self._resolve(then if self._resolve({"Fn::Condition": name}) else otherwise)
            case {"Fn::Condition": name}:
                return self._resolve(self.document["Conditions"][name])
            case dict():
                resolved = {key: self._resolve(inner) for key, inner in value.items()}
                return {key: inner for key, inner in resolved.items() if inner != "AWS::NoValue"}
            case list():
                return [self._resolve(inner) for inner in value]
        return value

    def _value(self, name: str) -> str:
        return str(self.values.get(name, name))


def _function_name(logical_id: str) -> str:
    return logical_id.removesuffix("Function").lower()


def _function(logical_id: str, shared: Json, own: Json, managed: dict[str, Json]) -> Function:
    spec = shared | own
    events = spec.get("Events", {}).values()
    policies = [
        managed[policy]["PolicyDocument"] if isinstance(policy, str) else policy
        for policy in spec["Policies"]
    ]
    return Function(
        name=_function_name(logical_id),
        handler=spec["Handler"],
        code=PROJECT / spec["CodeUri"],
        timeout_seconds=spec["Timeout"],
        memory_mb=spec["MemorySize"],
        environment=shared["Environment"]["Variables"] | spec["Environment"]["Variables"],
        statements=[statement for policy in policies for statement in policy["Statement"]],
        routes=[_route_key(event["Properties"]) for event in events if event["Type"] == "HttpApi"],
        scheduled=any(event["Type"] == "Schedule" for event in events),
    )


def _route_key(spec: Json) -> str:
    return DEFAULT_ROUTE if spec["Path"] == DEFAULT_ROUTE else f"{spec['Method']} {spec['Path']}"
