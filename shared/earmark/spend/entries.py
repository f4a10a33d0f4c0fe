"""The members of journal entries, of either format, that a report reads."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec


class _Members(msgspec.Struct, rename="camel", kw_only=True, gc=False):
    """The base of each object that a report reads.

    Other members are passed over. Checking a journal is the auditor's job.
    """


class Period(_Members):
    """The time zone in which a budget's days turn."""

    time_zone: str


class Terms(_Members):
    """The parts of a budget's terms that a report needs."""

    unit: str
    period: Period | None = None

    @property
    def time_zone(self) -> str:
        return self.period.time_zone if self.period else "UTC"


class Consumption(_Members):
    """The amount that a decision was asked for."""

    requested: int


class OperationAfter(_Members):
    """What an operation counts as after an entry."""

    state: Literal["held", "consumed", "released", "denied"]
    consumed: int


class Entry(_Members, tag_field="kind", kw_only=True):
    """The members that every journal entry has."""

    budget: str
    state_revision: int
    at: Annotated[datetime, msgspec.Meta(tz=True)]
    # An entry without it is of format 1. One of a later format is refused.
    format: Literal[2] | None = None


class Created(Entry, tag="created"):
    """The first entry of a journal."""

    terms: Terms


class Decision(Entry, tag="decision"):
    """A permit, a denial, or the start of a wait for approval."""

    operation_key: str
    agent: str
    resource: str
    decision: Literal["permit", "deny", "await"]
    consumption: Consumption
    labels: dict[str, str] = {}
    sub_budget: str | None = None

    @property
    def opens(self) -> str | None:
        """The sub-budget that this decision created, if it created one."""
        return self.sub_budget if self.decision == "permit" else None


class Posting(Entry):
    """An entry that says what an operation counts as from now on."""

    operation_key: str
    operation: OperationAfter


class Observation(Posting, tag="observation"):
    """The settlement of one observation."""

    evidence: dict[str, Any] | None = None


class Refund(Posting, tag="refund"):
    """Consumed money that an admin has given back."""


class Review(Posting, tag="review"):
    """The verdict on a request that awaited approval."""

    verdict: Literal["approve", "reject", "timeout"]


# A sub-budget's own journal has the spend that its reports to the parent repeat.
_WITHOUT_SPEND = ("sub_budget", "terms", "closed", "period", "member_limit")

_KINDS: Any = Created | Decision | Observation | Refund | Review
for _kind in _WITHOUT_SPEND:
    _KINDS |= msgspec.defstruct(_kind, [], bases=(Entry,), tag=_kind)
_decode = msgspec.json.Decoder(_KINDS).decode


def parse(text: bytes | str) -> Entry:
    """Reads one entry. Raises ValueError if it is damaged, or of a kind that is not known."""
    entry: Entry = _decode(text)
    return entry


def convert(members: dict[str, Any]) -> Entry:
    """Like `parse`, for an entry whose JSON has been read already."""
    entry: Entry = msgspec.convert(members, _KINDS)
    return entry
