"""Clients of a local engine, and the template's resources on it."""

import os
import secrets
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from botocore.config import Config
from botocore.session import Session

from earmark.local.errors import StackError
from earmark.local.template import Template

if TYPE_CHECKING:
    from earmark.local.notes import Notes

REGION = "us-east-1"
ACCOUNT = "123456789012"
# The name of the stack in a data folder. Its tables and secrets are stored under this name.
KEPT_STACK_NAME = "local"
_NO_SECRET = "local"
_TABLE_PROPERTIES = ("AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes", "BillingMode")


def environment(endpoint: str, caller: str) -> dict[str, str]:
    """Variables under which any AWS SDK talks to the engine and to nothing else."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": caller,
        "AWS_SECRET_ACCESS_KEY": _NO_SECRET,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "*",
    }


class LocalAws:
    """Makes clients of an engine, ignoring this process's profiles, credentials and proxies."""

    def __init__(self, endpoint: str) -> None:
        if urlsplit(endpoint).hostname not in ("127.0.0.1", "localhost", "::1"):
            raise StackError(f"The engine must be on this machine's loopback, not at {endpoint!r}.")
        self.endpoint = endpoint
        fixed = {
            "profile": None,
            "config_file": os.devnull,
            "credentials_file": os.devnull,
            "csm_enabled": False,
        }
        self._session = Session({name: (None, None, value, None) for name, value in fixed.items()})

    def client(self, service: str) -> Any:
        return self._session.create_client(
            service,
            region_name=REGION,
            endpoint_url=self.endpoint,
            aws_access_key_id="stack",
            aws_secret_access_key=_NO_SECRET,
            config=Config(
                proxies={},
                # The mode "auto" asks the instance metadata service where it is.
                defaults_mode="standard",  # type: ignore[arg-type]
                use_fips_endpoint=False,
                use_dualstack_endpoint=False,
                retries={"mode": "standard", "total_max_attempts": 1},
                max_pool_connections=256,
            ),
        )


def new_stack_name() -> str:
    return f"earmark-local-{secrets.token_hex(4)}"


def create_tables(dynamodb: Any, template: Template, stack_name: str) -> dict[str, str]:
    """Returns what each reference to the new tables stands for."""
    values = {}
    for logical_id, spec in template.resources("AWS::DynamoDB::Table").items():
        request = {name: spec[name] for name in _TABLE_PROPERTIES if name in spec}
        if "StreamSpecification" in spec:
            request["StreamSpecification"] = {"StreamEnabled": True, **spec["StreamSpecification"]}
        # The policy check finds the logical id at the end of the name.
        name = values[logical_id] = f"{stack_name}-{logical_id}"
        table = dynamodb.create_table(TableName=name, **request)["TableDescription"]
        if "LatestStreamArn" in table:
            values[f"{logical_id}.StreamArn"] = table["LatestStreamArn"]
    return values


def create_resources(
    aws: LocalAws, template: Template, stack_name: str, notes: Notes
) -> dict[str, str]:
    """Makes the tables, keys and topics that are lacking, and returns what references stand for."""
    dynamodb, sns = aws.client("dynamodb"), aws.client("sns")
    values = {"AWS::StackName": stack_name} | create_tables(dynamodb, template, stack_name)
    for logical_id, spec in template.resources("AWS::DynamoDB::Table").items():
        if expiry := spec.get("TimeToLiveSpecification"):
            dynamodb.update_time_to_live(
                TableName=values[logical_id], TimeToLiveSpecification=expiry
            )
    for logical_id, spec in template.resources("AWS::KMS::Key").items():
        arn = notes.get(logical_id) or aws.client("kms").create_key(**spec)["KeyMetadata"]["Arn"]
        notes.set(logical_id, arn)
        values[f"{logical_id}.Arn"] = arn
    for logical_id in template.resources("AWS::SNS::Topic"):
        values[logical_id] = sns.create_topic(Name=f"{stack_name}-{logical_id}")["TopicArn"]
    return values
