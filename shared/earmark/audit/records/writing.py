"""Turning a checked journal into a set of signed records."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from earmark.audit.envelopes import seal
from earmark.audit.files import Source, written
from earmark.audit.findings import FindingCode, Unusable
from earmark.audit.journals.checking import audit_journals
from earmark.audit.journals.entries import Created, Decision, NewPeriod, SetsTerms
from earmark.audit.journals.export_format import ChainLink
from earmark.audit.journals.replay.budget import ReplayedBudget
from earmark.audit.keys import PublicKey, key_id
from earmark.audit.records import statements
from earmark.audit.records.describing import DecisionContext, Issuance, RecordedEntry, statement
from earmark.audit.records.set_format import LARGEST_RECORD_BYTES
from earmark.audit.results import AuditResult
from earmark.audit.wording import counted, when
from earmark.definitions import MAX_TOTAL
from earmark.digest import digest, sorted_json

# A set is one JSON document, which other verifiers read into memory.
LARGEST_SET_BYTES = 500_000_000
_RECORD_BYTES, _HOLD_BYTES = 4600, 190
# These are about what was decided. The journal still says truly what each decision read.
_RECORDABLE = {
    FindingCode.OVER_LIMIT,
    FindingCode.AGAINST_TERMS,
    FindingCode.WRONG_DENIAL,
    FindingCode.UNAPPROVED,
    FindingCode.OUTLIVED_PERIOD,
    FindingCode.LAPSED_CLAIM,
}

_PERIOD_CAVEAT = (
    "Each period is a limit of its own: limitDigest is the digest of {limitDigest, resetsAt}, "
    "and holds from earlier periods do not count against it."
)
_APPROVAL_CAVEAT = (
    "The request was held until a person approved it, which is the permit's condition. Records "
    "say deny once it is rejected, times out or takes effect without approval. The `none` of a "
    "rejection or a timeout means that no permit was given, and is nobody's observation."
)
_SATURATED_CAVEAT = "The holds exceed 2^53 - 1 in all, and their amounts are cut to add up to that."


def write_records(
    source: Source,
    keys: Sequence[PublicKey],
    signing_key: Ed25519PrivateKey,
    issue: Issuance,
    out: Path,
    revisions: range = range(1, MAX_TOTAL + 1),
) -> tuple[AuditResult, int]:
    """The journal's audit, and how many records were written: none if it cannot be described."""
    if not source.rereadable:
        raise Unusable(f"{source.path} is read twice, so it must be a file and not a pipe.")
    plan = _Plan(revisions)
    result = audit_journals([source], keys, listener=plan.see)
    if result.finding_counts.keys() - _RECORDABLE:
        return result, 0
    plan.check(result)
    with written(out) as file:
        writer = _Writer(file, plan, signing_key, issue)
        if audit_journals([source], keys, listener=writer.see) != result:
            raise Unusable(f"{source.path} changed while it was read. Nothing was written.")
        file.write(b"\n]}\n")
    return result, plan.records


class _Plan:
    """Counts and sizes the records of a range before any is written.

    `last_use` is, for each operation, the last revision in range that has a record of it.
    """

    def __init__(self, revisions: range) -> None:
        self.revisions = revisions
        self.records = 0
        self.last_use: dict[str, int] = {}
        self._holds_read: dict[str, int] = {}
        self._size = 0
        self._fits_to = 0

    def see(self, link: ChainLink, budget: ReplayedBudget) -> None:
        entry = link.entry
        if isinstance(entry, Decision):
            self._holds_read[entry.operation_key] = len(budget.holds)
        if isinstance(entry, RecordedEntry) and link.revision in self.revisions:
            self.records += 1
            self.last_use[entry.operation_key] = link.revision
            self._size += _RECORD_BYTES + _HOLD_BYTES * self._holds_read.get(entry.operation_key, 0)
            if self._size <= LARGEST_SET_BYTES:
                self._fits_to = link.revision

    def check(self, result: AuditResult) -> None:
        if not self.records:
            raise Unusable(
                "There is no decision or observation to record in that range of the journal's "
                f"{counted(result.journals[0].entries, 'revision')}. Nothing was written."
            )
        if self._size > LARGEST_SET_BYTES:
            raise Unusable(
                f"Each record lists every open hold, so these {self.records:,} would take about "
                f"{self._size // 10**6:,} MB, and a set may take {LARGEST_SET_BYTES // 10**6} MB. "
                "Nothing was written. Write it in ranges, starting with "
                f"--from {self.revisions.start} --to {self._fits_to}."
            )


class _RecordedLimit:
    """The limit that decisions read, as records name it."""

    def __init__(self) -> None:
        self.delegation: dict[str, str] = {}
        self.members: dict[str, str] = {}
        self._last_read: str | None = None

    def change(self, entry: SetsTerms | NewPeriod, budget: ReplayedBudget) -> None:
        current, replaced = budget.limit_digest, self.members.get("limitDigest")
        if budget.resets_at:
            current = digest({"limitDigest": current, "resetsAt": when(budget.resets_at)})
        if isinstance(entry, SetsTerms):
            by_a_user = entry.by and not (isinstance(entry, Created) and entry.parent)
            kind = "user" if by_a_user else "system"
            self.delegation = {"subject": entry.by or "earmark", "subjectKind": kind}
        if isinstance(entry, NewPeriod) or replaced is None:
            self.members, self._last_read = {"limitDigest": current}, None
        elif current != replaced:
            # Terms that no decision read have no record, so a link to them would join nothing.
            if self._last_read and self._last_read != current:
                replaced = self._last_read
            self.members = {"limitDigest": current, "supersedes": replaced}

    def read(self) -> dict[str, str]:
        self._last_read = self.members["limitDigest"]
        return self.members


class _Writer:
    """Follows a replay, and writes a signed record for each entry that the plan has."""

    def __init__(
        self, file: IO[bytes], plan: _Plan, key: Ed25519PrivateKey, issue: Issuance
    ) -> None:
        self._file, self._plan, self._key, self._issue = file, plan, key, issue
        self._key_id = key_id(key.public_key())
        self._limit = _RecordedLimit()
        self._held: dict[str, dict[str, Any]] = {}
        self._contexts: dict[str, DecisionContext] = {}
        self._previous_at = issue.at
        self._seq = 0
        self._separator = b'{"records":[\n'

    def see(self, link: ChainLink, budget: ReplayedBudget) -> None:
        entry = link.entry
        if isinstance(entry, SetsTerms | NewPeriod):
            self._limit.change(entry, budget)
        if isinstance(entry, NewPeriod):
            self._held.clear()
        if isinstance(entry, Decision):
            self._remember(entry, budget)
        if isinstance(entry, RecordedEntry):
            self._seq += 1
            if link.revision in self._plan.revisions and entry.operation_key in self._contexts:
                self._write(entry, link.digest)
            self._follow_hold(entry, budget)
        self._previous_at = budget.at

    def _remember(self, entry: Decision, budget: ReplayedBudget) -> None:
        limit = self._limit.read()
        if entry.operation_key not in self._plan.last_use:
            return
        held = list(self._held.values())
        caveats = [_PERIOD_CAVEAT] if budget.resets_at else []
        if entry.decision == "await":
            caveats.append(_APPROVAL_CAVEAT)
        if entry.consumption.reserved == MAX_TOTAL:
            held = _cut_to(MAX_TOTAL, held)
            caveats.append(_SATURATED_CAVEAT)
        self._contexts[entry.operation_key] = DecisionContext(
            entry, self._previous_at, self._limit.delegation, {**limit, "held": held}, (*caveats,)
        )

    def _follow_hold(self, entry: RecordedEntry, budget: ReplayedBudget) -> None:
        key = entry.operation_key
        hold = budget.holds.get(key)
        if hold is None:
            self._held.pop(key, None)
        elif isinstance(entry, Decision):
            self._held[key] = {
                "operationKey": key,
                "requestDigest": entry.request_digest,
                "amount": hold.held,
            }
        elif key in self._held:
            # A new object, since earlier decisions still list the old one.
            self._held[key] = self._held[key] | {"amount": hold.held}

    def _write(self, entry: RecordedEntry, receipt: str) -> None:
        key = entry.operation_key
        # Every name in a statement is ASCII, so sorted JSON is its RFC 8785 form.
        payload = sorted_json(
            statement(entry, receipt, self._seq, self._contexts[key], self._issue)
        )
        envelope = seal(statements.PAYLOAD_TYPE, payload, self._key, self._key_id)
        if len(line := msgspec.json.encode(envelope)) > LARGEST_RECORD_BYTES:
            raise Unusable(
                f"The record of revision {entry.state_revision} lists too many open holds for the "
                f"{LARGEST_RECORD_BYTES // 10**6} MB that a record may take. Nothing was written. "
                "Leave it out with --from and --to."
            )
        self._file.write(self._separator + line)
        self._separator = b",\n"
        if self._plan.last_use[key] == entry.state_revision:
            del self._contexts[key]


def _cut_to(total: int, held: list[dict[str, Any]]) -> list[dict[str, Any]]:
    cut = []
    for hold in held:
        cut.append(hold | {"amount": min(hold["amount"], total)})
        total -= cut[-1]["amount"]
    return cut
