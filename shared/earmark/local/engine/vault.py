"""The calls of KMS and Secrets Manager that Earmark makes: a signing key, and credentials."""

import uuid
from base64 import b64decode, b64encode
from typing import Any

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_der_private_key,
)

from earmark.local.aws import ACCOUNT, REGION
from earmark.local.engine.database import Database
from earmark.local.engine.operations import AwsAction, AwsError, invalid
from earmark.local.template import Json

_KEY, _SECRET = "key", "secret"
_MOST_MESSAGE_BYTES = 4096
_MOST_SECRET_BYTES = 65536


class Vault:
    """The engine's KMS and Secrets Manager."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.key_operations = {
            "CreateKey": AwsAction(self._create_key, "Description KeySpec KeyUsage"),
            "GetPublicKey": AwsAction(self._public_key, "KeyId"),
            "Sign": AwsAction(self._sign, "KeyId Message MessageType SigningAlgorithm"),
        }
        self.secret_operations = {
            "CreateSecret": AwsAction(self._create_secret, "Name SecretString ClientRequestToken"),
            "GetSecretValue": AwsAction(self._secret, "SecretId"),
            "DeleteSecret": AwsAction(self._delete_secret, "SecretId ForceDeleteWithoutRecovery"),
            "ListSecrets": AwsAction(self._list_secrets, ""),
        }

    def _create_key(self, request: Json) -> Json:
        _require(request, KeySpec="ECC_NIST_P256", KeyUsage="SIGN_VERIFY")
        key_id, key = str(uuid.uuid4()), ec.generate_private_key(ec.SECP256R1())
        der = key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())
        self._database.put_resource(_KEY, key_id, b64encode(der).decode())
        arn = f"arn:aws:kms:{REGION}:{ACCOUNT}:key/{key_id}"
        return {"KeyMetadata": {"KeyId": key_id, "Arn": arn}}

    def _key(self, request: Json) -> Any:
        stored = self._database.resource(_KEY, request["KeyId"].rpartition("/")[2])
        if stored is None:
            raise AwsError("NotFoundException", f"There is no key {request['KeyId']}")
        return load_der_private_key(b64decode(stored), None)

    def _public_key(self, request: Json) -> Json:
        public = self._key(request).public_key()
        return {"PublicKey": public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)}

    def _sign(self, request: Json) -> Json:
        _require(request, MessageType="RAW", SigningAlgorithm="ECDSA_SHA_256")
        if len(message := b64decode(request["Message"])) > _MOST_MESSAGE_BYTES:
            raise invalid(f"A message has at most {_MOST_MESSAGE_BYTES} bytes")
        return {"Signature": self._key(request).sign(message, ec.ECDSA(hashes.SHA256()))}

    def _create_secret(self, request: Json) -> Json:
        name = request["Name"]
        if len(request["SecretString"].encode()) > _MOST_SECRET_BYTES:
            raise invalid(f"A secret has at most {_MOST_SECRET_BYTES} bytes")
        if self._database.resource(_SECRET, name) is not None:
            raise AwsError("ResourceExistsException", f"The secret {name} already exists")
        self._database.put_resource(_SECRET, name, request["SecretString"])
        return {"Name": name}

    def _secret(self, request: Json) -> Json:
        name = request["SecretId"]
        if (text := self._database.resource(_SECRET, name)) is None:
            raise AwsError("ResourceNotFoundException", f"There is no secret {name}")
        return {"Name": name, "SecretString": text}

    def _delete_secret(self, request: Json) -> Json:
        _require(request, ForceDeleteWithoutRecovery=True)
        self._database.erase_resource(_SECRET, request["SecretId"])
        return {"Name": request["SecretId"]}

    def _list_secrets(self, request: Json) -> Json:
        return {"SecretList": [{"Name": name} for name in self._database.resource_names(_SECRET)]}


def _require(request: Json, **only: object) -> None:
    for name, value in only.items():
        if request.get(name) != value:
            raise invalid(f"The local engine needs {name} to be {value}")
