"""The kinds of value that journals and records are made of."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from earmark.definitions import MAX_TOTAL

Count = Annotated[int, Meta(ge=0, le=MAX_TOTAL)]
Positive = Annotated[int, Meta(ge=1, le=MAX_TOTAL)]
Moment = Annotated[datetime, Meta(tz=True)]
Name = Annotated[str, Meta(min_length=1)]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]


class JsonObject(Struct, rename="camel", kw_only=True, gc=False):
    """The base of each JSON object that the audit reads. Undeclared members are passed over."""


class ClosedObject(Struct, rename="camel", forbid_unknown_fields=True, frozen=True, gc=False):
    """A JSON object that admits no members but those declared."""
