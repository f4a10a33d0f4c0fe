"""Works out all that a file would change, and then changes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import batched, groupby
from typing import TYPE_CHECKING, NamedTuple

from earmark.cli.apply import yaml_nodes
from earmark.cli.apply.budget_file import WantedLimit, budget_nodes, read_budget
from earmark.cli.apply.differences import Change, Difference, compare, member_change
from earmark.cli.apply.sections import Faults
from earmark.cli.apply.yaml_nodes import FileFault
from earmark.cli.common.parallel import call_for_each, in_parallel, note_progress
from earmark.client.connection import checked
from earmark.client.errors import InvalidInput, NotFound
from earmark.definitions import MAX_MEMBERS_AT_ONCE, Status
from earmark.wire import answers, endpoints

if TYPE_CHECKING:
    from earmark import Client


class OwnLimitChange(NamedTuple):
    """A member's own limit that has to be set, or cleared if `amount` is None."""

    budget: str
    limit_name: str
    member: str
    amount: int | None


@dataclass
class Changeset:
    """What applying a file would do. With any `faults`, it is not to be carried out."""

    faults: Faults = field(default_factory=Faults)
    differences: list[Difference] = field(default_factory=list)
    own_limits: dict[Change, OwnLimitChange] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @property
    def changes(self) -> list[Change]:
        of_terms = [change for difference in self.differences for change in difference.changes]
        return of_terms + list(self.own_limits)


def changeset_for(client: Client, content: bytes) -> Changeset:
    """Reads the file and the budgets that it names. Changes nothing."""
    changeset, nodes = Changeset(), {}
    with changeset.faults.gathered():
        nodes = budget_nodes(yaml_nodes.read(content))
    found = in_parallel(lambda name: _existing(client, name), nodes)
    for (name, node), existing in zip(nodes.items(), found, strict=True):
        with changeset.faults.gathered():
            faults_before = len(changeset.faults)
            wanted = read_budget(name, node, existing.unit if existing else None, changeset.faults)
            # A limit that could not be read would look as if it were removed.
            if len(changeset.faults) == faults_before:
                changeset.differences.append(compare(wanted, existing, changeset.faults))
    if not changeset.faults:
        for difference in changeset.differences:
            own_limits_before = len(changeset.own_limits)
            for limit in difference.wanted.limits:
                _compare_members(client, changeset, difference, limit)
            if len(changeset.own_limits) > own_limits_before or difference.new_terms.keys() - {
                "status"
            }:
                _refuse_if_closed(difference, changeset.faults)
            _remark_on_status(changeset, difference)
    return changeset


def _existing(client: Client, name: str) -> answers.Budget | None:
    try:
        checked("budget_id", name)
    except InvalidInput:
        # Reading the budget reports this, with its line.
        return None
    try:
        return client.budget(name)
    except NotFound:
        return None


def _refuse_if_closed(difference: Difference, faults: Faults) -> None:
    if (existing := difference.existing) and existing.status is Status.CLOSED:
        message = (
            f"Budget '{existing.id}' is closed for good, so it cannot be changed to this. "
            "Remove it from the file, or give it a new name."
        )
        faults.append(FileFault(difference.wanted.section.line, message))


def _compare_members(
    client: Client, changeset: Changeset, difference: Difference, limit: WantedLimit
) -> None:
    budget, name = difference.wanted.terms.id, limit.terms.name
    now: dict[str, int] = {}
    if limit.terms.per and name in difference.kept:
        now = {each.member: each.own_limit for each in client.member_limits(budget, name)}
    if limit.members is None:
        if now:
            changeset.remarks.append(
                f"Limit '{name}' of '{budget}' has no `members` in the file, so the own limits of "
                f"{len(now):,} stay as they are. `members: {{}}` clears them."
            )
        return
    wanted = dict(limit.members)
    for member in sorted(now.keys() - wanted.keys()):
        if now[member]:
            wanted[member] = None
        else:
            # A block is to a member what a freeze is to a budget.
            changeset.remarks.append(
                f"Member {member!r} stays blocked by limit '{name}' of '{budget}'. "
                "To lift that, list it as `default`."
            )
    for member, amount in wanted.items():
        if amount != now.get(member):
            change = member_change(difference.wanted, limit, member, now.get(member), amount)
            changeset.own_limits[change] = OwnLimitChange(budget, name, member, amount)


def _remark_on_status(changeset: Changeset, difference: Difference) -> None:
    if (budget := difference.existing) is None:
        return
    if budget.status is Status.CLOSED:
        changeset.remarks.append(f"Budget '{budget.id}' is closed, and stays so.")
    elif budget.frozen and difference.wanted.status is not Status.FROZEN:
        changeset.remarks.append(
            f"Budget '{budget.id}' stays frozen until `earmark budgets unfreeze`."
        )


def carry_out(client: Client, changeset: Changeset, made: set[Change]) -> None:
    """Makes the changes, and adds each to `made` as it lands."""

    def set_terms(difference: Difference) -> None:
        budget, new_terms = difference.existing, difference.new_terms
        if budget is None:
            budget = client.call(endpoints.CREATE_BUDGET, body=difference.wanted.terms)
            made.update(change for change in difference.changes if change.action != "freeze")
        if new_terms:
            # With `supersedes`, a change that someone made since the budget was read is not undone.
            body = new_terms | {"supersedes": budget.limit_digest}
            client.call(endpoints.CHANGE_BUDGET, {"budget_id": budget.id}, body=body)
        made.update(difference.changes)

    def set_own_limits(changes: tuple[Change, ...]) -> None:
        own = [changeset.own_limits[change] for change in changes]
        amounts = {each.member: each.amount for each in own}
        client.set_member_limits(own[0].budget, own[0].limit_name, amounts)
        made.update(changes)

    call_for_each(set_terms, [each for each in changeset.differences if each.changes])
    # A budget takes one commit at a time, so parallel calls would only contend.
    done = 0
    for batch in _batches(changeset.own_limits):
        set_own_limits(batch)
        note_progress(done, done + len(batch), len(changeset.own_limits))
        done += len(batch)


def _batches(own_limits: dict[Change, OwnLimitChange]) -> Iterator[tuple[Change, ...]]:
    """The changes that go into each commit, which is of one limit."""
    for _, of_a_limit in groupby(own_limits, lambda change: (change.budget, change.limit_name)):
        yield from batched(of_a_limit, MAX_MEMBERS_AT_ONCE)
