"""Letting a message through: the hold that buys its one run, and its turn on the task."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace

from earmark.a2a import faults
from earmark.a2a.calls import A2aCall, SentMessage
from earmark.a2a.charging import followed_up
from earmark.a2a.faults import ProtocolFault
from earmark.a2a.output import measure
from earmark.a2a.results import ACTIVE, TERMINAL, pieces
from earmark.definitions import Code, Effect
from earmark.digest import digest_bytes
from earmark.pricing.counting import TokenCounter
from earmark.relay import denials
from earmark.relay.documents import utf8
from earmark.relay.faults import GatewayFault, refused
from earmark.relay.holds import GatewayHold, HoldDenied
from earmark.relay.payers import Payer
from earmark.service import tasks as stored
from earmark.service.runtime import RefusalError, Service
from earmark.store import tasks
from earmark.store.commit import put_all
from earmark.store.connection import StoreError
from earmark.store.owners import Owner
from earmark.store.tasks import Task, Turn
from earmark.store.upstreams import AgentUpstream

# No call lasts longer, so after this a task that is still paused is not about to move.
LONGEST_CALL_MS = 15 * 60 * 1000
_KEPT_MESSAGE_ID = 200
_REPEATS = (
    Code.KEY_REUSED,
    Code.ALREADY_OBSERVED,
    Code.ALREADY_CLAIMED,
    Code.SUSPENDED,
    Code.LAPSED,
)


@dataclass(frozen=True)
class Admitted:
    """A claimed permit. `task` is the one that the message follows up, with `turn` as its last."""

    hold: GatewayHold
    turn: Turn
    task: Task | None


def own_task(service: Service, owner: Owner, call: A2aCall) -> Task | None:
    """The task that the call is about. Every task that it names has to be the caller's."""
    named = [*call.references, *([call.task_id] if call.task_id else [])]
    found = service.retry(lambda: tasks.read_tasks(service.store, owner, named))
    for task_id in named:
        if task_id not in found:
            cause = f"This key has started no task {task_id[:100]!r} through the gateway."
            raise ProtocolFault(faults.TASK_NOT_FOUND, "task_not_found", cause)
    return found[call.task_id] if call.task_id else None


class MessageAdmission:
    """Gets the hold and the turn that one A2A message needs before it is forwarded."""

    def __init__(
        self,
        service: Service,
        payer: Payer,
        agent: AgentUpstream,
        call: A2aCall,
        message: SentMessage,
    ) -> None:
        self._service, self._payer, self._agent = service, payer, agent
        self._call, self._message = call, message
        self._owner = payer.owner(agent.name)
        self._operation_key = stored.operation_key(self._owner, message.id)

    def admit(self, counter: TokenCounter) -> Admitted:
        """Raises `GatewayFault`, `RefusalError` or `StoreError` unless the message may go on."""
        task = own_task(self._service, self._owner, self._call)
        try:
            new_context = self._require_free(task)
        except GatewayFault:
            if task and task.turn(self._operation_key):
                raise self._repeat() from None
            raise
        measure(counter, pieces(self._message.parts))
        turn = Turn(
            self._operation_key,
            self._message.id[:_KEPT_MESSAGE_ID],
            self._call.dialect,
            self._call.tenant,
            self._agent.tariff,
            counter.tokens,
            self._service.clock.now_ms() + LONGEST_CALL_MS,
            suspect=self._call.names_a_cost,
        )
        hold = self._hold(turn)
        try:
            task = self._take_the_turn(turn, task, new_context)
        except (GatewayFault, StoreError) as error:
            raise _given_up(hold, error) from error
        return Admitted(hold, (task and task.turn(hold.key)) or turn, task)

    def _require_free(self, task: Task | None) -> bool:
        """Returns whether the message opens a conversation under an id of the caller's choice."""
        if task and task.state in TERMINAL:
            cause = f"Task {task.id!r} is {task.state}, so it takes no more messages."
            raise ProtocolFault(faults.UNSUPPORTED, "task_finished", cause, taskId=task.id)
        if task and (last := task.turns[-1]).cost is None:  # noqa: SIM102
            if task.state in ACTIVE or self._service.clock.now_ms() < last.quiet_at_ms:
                cause = f"Task {task.id!r} is still on its last message. Wait for it to pause."
                raise refused(409, "turn_in_progress", cause, taskId=task.id)
        context_id = self._message.context_id
        if context_id is None or (task and task.context_id == context_id):
            return False
        found = self._service.retry(
            lambda: tasks.context_owner(self._service.store, self._owner.upstream, context_id)
        )
        if found not in (None, self._owner.address):
            cause = "That contextId is another caller's. Use a new one, or leave it out."
            raise ProtocolFault(faults.INVALID_PARAMS, "context_taken", cause)
        return found is None

    def _hold(self, turn: Turn) -> GatewayHold:
        tariff = turn.tariff
        content = [self._call.task_id, self._message.context_id, self._message.parts]
        request = self._payer.request(
            self._service,
            self._operation_key,
            max(self._agent.ceiling, tariff.charge(tariff.counted(turn.input_tokens, 0))),
            tariff.unit,
            stored.ACTION,
            stored.resource(self._agent.name),
            digest_bytes(utf8(json.dumps(content, sort_keys=True))),
        )
        try:
            return GatewayHold.take(self._service, self._owner.budget_id, request)[0]
        except HoldDenied as denied:
            raise denials.fault(denied.operation, "To ask again, use a new messageId.") from None
        except RefusalError as error:
            if error.refusal.code in _REPEATS:
                raise self._repeat() from error
            raise

    def _take_the_turn(self, turn: Turn, task: Task | None, new_context: bool) -> Task | None:
        """Stores the turn on the task that it follows up, and the caller's new conversation."""
        service, key = self._service, self._operation_key
        in_hand = [(task, new_context)]

        def attempt() -> Task | None:
            if in_hand:
                task, new_context = in_hand.pop()
            else:
                task = own_task(service, self._owner, self._call)
                if task and task.turn(key):
                    return task
                new_context = self._require_free(task)
            puts = []
            if task:
                task = followed_up(task, turn)
                puts += [tasks.task_put(task), tasks.link_put(task, key)]
            if new_context and self._message.context_id:
                puts.append(tasks.context_put(self._owner, self._message.context_id, True))
            put_all(service.store, puts)
            return task and replace(task, version=task.version + 1)

        return service.retry(attempt)

    def _repeat(self) -> GatewayFault:
        service, key = self._service, self._operation_key
        link = service.retry(lambda: tasks.read_link(service.store, self._owner.budget_id, key))
        advice = f"Its task is {link.task_id}." if link else "No task is known for it."
        detail = (
            "This messageId has been used, and a message runs at most once. Nothing more was held. "
            f"{advice} For new work, use a new messageId."
        )
        known = {"taskId": link.task_id} if link else {}
        return GatewayFault(409, "duplicate_message", detail, operationKey=key, **known)


def _given_up(hold: GatewayHold, error: GatewayFault | StoreError) -> GatewayFault:
    status, code, cause = 503, str(Code.UNAVAILABLE), "The ledger is busy or cannot be reached"
    if isinstance(error, GatewayFault):
        status, code, cause = 409, error.code, "Another call got there first"
    with suppress(RefusalError, StoreError):
        hold.report(Effect.NONE, {"cause": code})
    detail = f"{cause}. The upstream was not called, so the hold is given up. Use a new messageId."
    return GatewayFault(status, code, detail, operationKey=hold.key)
