"""How much to ask the budget for, which output cap that buys, and when to wait for other holds."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from earmark.definitions import MAX_AMOUNT
from earmark.metering.memory import Memory
from earmark.metering.quotes import Quote

DEFAULT_WAIT_S = 30.0
# One call that sets no cap takes at most this part of the room, so that others can run beside it.
_SHARES = 4
# A share buys at least this many tokens, since a shorter cap would cut ordinary answers.
USUAL_CAP = 4_096
# Below this a call is denied, since it would pay for an answer that is of little use.
LEAST_CAP = 1_024
# The cap for a model whose own limit is not known. A server rejects one above its limit.
_LARGEST_GUESSED_CAP = 32_768
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 1.0


class Bid(NamedTuple):
    """One request for a hold, to make after a pause. One that is not tentative is the last."""

    amount: int
    tentative: bool = True
    after_s: float = 0.0


class Bidding:
    """Chooses the bids for one call. All of them can use the same operation key.

    Args:
        room: the budget's room as last seen. A stale figure costs a round trip and no money.
        max_amount: the most that the budget allows for one call.
        approval_above: the most that one call may hold without a person's approval.
        wait_s: how long to wait for other calls' holds.
        repeated: on a budget with limits that are `per: request`, what `Repeats` gives.
        request_limits: the names of those limits.
    """

    def __init__(
        self,
        quote: Quote,
        *,
        room: int,
        max_amount: int | None = None,
        approval_above: int | None = None,
        wait_s: float = DEFAULT_WAIT_S,
        repeated: int | None = None,
        request_limits: Collection[str] = (),
    ) -> None:
        self._quote = quote
        self._room = room
        self._wait_s = wait_s
        self._request_limits = request_limits
        self._pause_s = _FIRST_PAUSE_S
        # A cap must leave room for the thinking that the request asks for.
        self._usual = self._hold(USUAL_CAP + quote.needs.thinking_budget)
        self._least = self._hold(LEAST_CAP + quote.needs.thinking_budget)
        self._max_amount = MAX_AMOUNT if max_amount is None else max_amount
        # If no cap avoids a person's approval, they are asked for a call of the usual length.
        if approval_above is not None:
            most = approval_above if self._least <= approval_above else self._usual
            self._max_amount = min(self._max_amount, most)
        self.amount = self._share(room)
        self._is_repeat = False
        if repeated and self._usual <= repeated <= self._max_amount:
            self.amount, self._is_repeat = repeated, True

    @staticmethod
    def depends_on_room(quote: Quote, room: int) -> bool:
        """Whether a fresher figure than `room` is worth a round trip, since it sets the cap."""
        largest = quote.hold(quote.most_output or _LARGEST_GUESSED_CAP)
        return bool(quote.cap_path) and largest > max(room // _SHARES, quote.hold(USUAL_CAP))

    def first(self) -> Bid:
        return Bid(self.amount)

    def after_no_room(
        self,
        room: int,
        room_without_holds: int,
        only_holds: bool,
        limit_name: str | None,
        waited_s: float,
    ) -> Bid:
        """The next bid after a `no_room` answer with these members, `waited_s` after the first."""
        may_wait = waited_s < self._wait_s
        is_loop = self._is_repeat and limit_name in self._request_limits
        if self.amount <= room or is_loop or (self._is_repeat and only_holds and may_wait):
            # Asking for less would not help, or would slip past a limit on repeats.
            return self._after_a_pause(waited_s) if only_holds and may_wait else self._last()
        # Calls that wait together keep to the least room seen, so that many fit once holds clear.
        self._room = min(self._room, room)
        within_reach = room_without_holds if may_wait else room
        self.amount = min(self.amount, self._share(self._room), self._what_is_left(within_reach))
        self._is_repeat = limit_name in self._request_limits
        if self.amount > within_reach:
            return self._last()
        return Bid(self.amount) if self.amount <= room else self._after_a_pause(waited_s)

    def cap_for(self, room: int) -> int | None:
        """The cap to write once the last bid is permitted, given the permit's room."""
        quote = self._quote
        amount = min(self.amount, self._share(room))
        if not quote.cap_path or amount == quote.worst_case:
            return None
        # A hold is rounded up to the unit, so it can pay for a few tokens more than were meant.
        cap = min(quote.cap_within(amount), quote.most_output or _LARGEST_GUESSED_CAP)
        return max(cap, LEAST_CAP + quote.needs.thinking_budget)

    def _share(self, room: int) -> int:
        """What a call would like to hold when the budget has this much room."""
        share = min(max(room // _SHARES, self._usual), self._max_amount)
        return max(self._least, min(share, self._hold(None)))

    def _what_is_left(self, room: int) -> int:
        if self._request_limits and room < self._usual:
            # In two steps only, so that the turns of a loop ask for the same amount.
            half = self._hold(USUAL_CAP // 2 + self._quote.needs.thinking_budget)
            return half if half <= room else self._least
        return max(room, self._least)

    def _hold(self, cap: int | None) -> int:
        """The hold with at most this cap, if the request can be given one."""
        quote = self._quote
        largest = _LARGEST_GUESSED_CAP if quote.most_output is None else quote.most_output
        if quote.most_output is None:
            largest += quote.needs.thinking_budget
        return quote.hold(min(cap, largest) if cap and quote.cap_path else largest)

    def _after_a_pause(self, waited_s: float) -> Bid:
        pause_s, self._pause_s = self._pause_s, min(self._pause_s * 1.5, _LONGEST_PAUSE_S)
        return Bid(self.amount, after_s=min(pause_s, self._wait_s - waited_s))

    def _last(self) -> Bid:
        return Bid(self.amount, tentative=False)


class Repeats:
    """The amount that each recent request asked for.

    A limit that is `per: request` tells requests apart by their amounts too. A loop would slip past
    it if each turn were given a cap, and so an amount, of its own.
    """

    def __init__(self) -> None:
        self._amounts: Memory[tuple[object, ...], int] = Memory()

    def amount(self, budget: str, quote: Quote, labels: Mapping[str, str]) -> int | None:
        return self._amounts.get(_key(budget, quote, labels))

    def note(self, budget: str, quote: Quote, labels: Mapping[str, str], amount: int) -> None:
        self._amounts.put(_key(budget, quote, labels), amount)


def _key(budget: str, quote: Quote, labels: Mapping[str, str]) -> tuple[object, ...]:
    return budget, quote.resource, quote.arguments_digest, frozenset(labels.items())
