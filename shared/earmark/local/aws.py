"""Clients of a local engine, and the template's resources on it."""

import os
import secrets
from typing import Any
from urllib.parse import urlsplit

from botocore.config import Config
from botocore.session import Session

from earmark.local.errors import StackError
from earmark.local.template import Template

REGION = "us-east-1"
ACCOUNT = "123456789012"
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
    """Ignores the profiles, credentials, proxies and endpoints of the process that it is in."""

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


def create_resources(aws: LocalAws, template: Template) -> dict[str, str]:
    """Makes the tables, keys and topics, and returns what each reference stands for."""
    stack_name = new_stack_name()
    values = {"AWS::StackName": stack_name}
    values |= create_tables(aws.client("dynamodb"), template, stack_name)
    kms, sns = aws.client("kms"), aws.client("sns")
    for logical_id, spec in template.resources("AWS::KMS::Key").items():
        values[f"{logical_id}.Arn"] = kms.create_key(**spec)["KeyMetadata"]["Arn"]
    for logical_id in template.resources("AWS::SNS::Topic"):
        values[logical_id] = sns.create_topic(Name=f"{stack_name}-{logical_id}")["TopicArn"]
    return values
