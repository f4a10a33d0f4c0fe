"""The audit of exported journals: signature, chain, replay and what was kept from earlier."""

from collections.abc import Callable, Iterable, Sequence

from earmark.audit.files import Source
from earmark.audit.findings import FindingCode, Findings, Unusable
from earmark.audit.journals import earlier_evidence
from earmark.audit.journals.chain import Chain
from earmark.audit.journals.entries import Decision, SubBudgetReport
from earmark.audit.journals.export_format import ChainLink, Export, OpenHold, first_members
from earmark.audit.journals.family import Family
from earmark.audit.journals.replay.balances import ReplayedLimit
from earmark.audit.journals.replay.budget import ReplayedBudget
from earmark.audit.journals.replay.operations import ReplayedOperation
from earmark.audit.journals.replay.replayer import Replayer
from earmark.audit.keys import PublicKey
from earmark.audit.results import (
    AuditResult,
    JournalSummary,
    LimitSummary,
    ListedOperation,
    result_of,
)
from earmark.audit.wording import when
from earmark.definitions import MAX_TOTAL

NOT_CHECKED = (
    "That observers saw every effect, and reported it truly.",
    "That a sub-budget kept to its ancestors' freezes, rules and need for approval.",
    "That whoever approved, refunded or changed anything had the role to.",
    "That history was not rewritten before the first checkpoint or receipt that someone kept.",
)

# A listener is called with each entry, and the budget as that entry leaves it.
Listener = Callable[[ChainLink, ReplayedBudget], None]


def audit_journals(
    sources: Sequence[Source],
    keys: Sequence[PublicKey],
    since: Sequence[Source] = (),
    receipts: Iterable[str] = (),
    listener: Listener | None = None,
) -> AuditResult:
    budgets = [_budget_of(source) for source in sources]
    for budget in {budget for budget in budgets if budgets.count(budget) > 1}:
        raise Unusable(f"Two files are exports of '{budget}'. Give the older one with --since.")
    run = _JournalAudit(keys, earlier_evidence.Receipts(receipts), listener)
    for source in since:
        _budget_of(source)
        run.olders.append(older := earlier_evidence.read_older(source, keys))
        if older.checkpoint.budget not in budgets:
            raise Unusable(
                f"{source.path} is of budget '{older.checkpoint.budget}', which is not being "
                "audited. Give --since an older export of the same budget."
            )
    parents_first = sorted(zip(budgets, sources, strict=True), key=lambda pair: pair[0] or "")
    summaries = [run.audit(budget, source) for budget, source in parents_first]
    run.findings.budget = budgets[0] if len(budgets) == 1 else None
    run.receipts.report_missing(run.findings)
    result = result_of(run.findings)
    result.journals, result.receipts = summaries, run.receipts.found
    result.notes, result.not_checked = run.notes + run.family.notes(), list(NOT_CHECKED)
    return result


def _budget_of(source: Source) -> str | None:
    members = first_members(source)
    if members is None:
        raise Unusable(
            f"{source.path} is not a journal from `earmark export`, or its first line is damaged."
        )
    return budget if isinstance(budget := members.get("budget"), str) else None


class _JournalAudit:
    """One audit, of any number of journals."""

    def __init__(
        self,
        keys: Sequence[PublicKey],
        receipts: earlier_evidence.Receipts,
        listener: Listener | None,
    ) -> None:
        self.findings = Findings()
        self.family = Family(self.findings)
        self.receipts = receipts
        self.olders: list[earlier_evidence.OlderExport] = []
        self.notes: list[str] = []
        self._keys, self._listener = keys, listener

    def audit(self, budget_id: str | None, source: Source) -> JournalSummary:
        self.findings.budget = budget_id
        chain = Chain(Export(source), self._keys, self.findings)
        olders = [older for older in self.olders if older.checkpoint.budget == budget_id]
        budget, entries = self._replay(budget_id, chain, olders)
        checkpoint = chain.export.checkpoint
        self.notes += filter(
            None, [earlier_evidence.compare(old, chain, self.findings) for old in olders]
        )
        summary = JournalSummary(str(source.path), budget_id, entries, checkpoint)
        if budget is None:
            return summary
        if checkpoint and checkpoint.budget != budget.created.budget:
            self.findings.add(
                FindingCode.UNSIGNED,
                f"The checkpoint is of budget '{checkpoint.budget}', but the entries are of "
                f"'{budget.created.budget}'.",
                [checkpoint.state_revision],
            )
        self.family.finish(budget, checkpoint)
        if last_line := chain.export.envelope:
            self._check_holds(budget, last_line.unknown_holds)
        operations = budget.operations.values()
        summary.unit, summary.operations = budget.terms.unit, len(operations)
        summary.totals = budget.own.shown
        summary.limits = [_summed(limit) for limit in budget.limits.values()]
        summary.open_holds = [_listed(each) for each in operations if each.state == "held"]
        summary.flagged = [_listed(each) for each in operations if each.flags]
        return summary

    def _replay(
        self, budget_id: str | None, chain: Chain, olders: list[earlier_evidence.OlderExport]
    ) -> tuple[ReplayedBudget | None, int]:
        family, wanted, entries = self.family, self.receipts.wanted, 0
        delegation = family.delegation_to(budget_id)
        replayer = Replayer(self.findings, delegation.funding if delegation else None)
        for link in chain.links():
            entries += 1
            replayer.apply(link)
            if link.digest in wanted:
                self.receipts.see(link, budget_id)
            for older in olders:
                if older.checkpoint.state_revision == link.revision:
                    older.digest_now = link.digest
            budget, entry = replayer.budget, link.entry
            if budget is None or isinstance(entry, str):
                continue
            if type(entry) is Decision and entry.sub_budget:
                family.note_decision(budget, entry)
            elif type(entry) is SubBudgetReport:
                family.note_report(entry)
            if delegation:
                family.follow(delegation, budget, entry)
            if self._listener:
                self._listener(link, budget)
        return replayer.budget, entries

    def _check_holds(self, budget: ReplayedBudget, holds: Iterable[OpenHold]) -> None:
        for hold in holds:
            known = budget.operations.get(hold.operation_key)
            if known is None or known.revision != hold.state_revision:
                self.findings.add(
                    FindingCode.UNKNOWN_HOLD,
                    f"When this was exported, the service held {budget.money(hold.amount)} for "
                    f"'{hold.operation_key}' as of revision {hold.state_revision}, but the journal "
                    "has no such decision. That permit is in no total.",
                    [hold.state_revision],
                    [hold.operation_key],
                    held=hold.amount,
                )


def _summed(limit: ReplayedLimit) -> LimitSummary:
    terms = limit.terms
    current = [each for each in limit.balances.values() if each.period == limit.period]
    return LimitSummary(
        terms.name,
        terms.limit,
        terms.counts,
        terms.mode,
        terms.per,
        None if terms.per is None else len(limit.balances),
        min(sum(each.consumed for each in current), MAX_TOTAL),
        min(sum(each.reserved for each in current), MAX_TOTAL),
    )


def _listed(operation: ReplayedOperation) -> ListedOperation:
    return ListedOperation(
        operation.key,
        operation.revision,
        when(operation.at),
        operation.agent,
        operation.state,
        operation.asked,
        operation.held,
        operation.cost,
        operation.flags,
    )
