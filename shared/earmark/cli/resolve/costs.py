"""What `earmark resolve` says that each hold cost: one amount each, or its share of a total."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

from earmark.cli.holds.search import Found
from earmark.client.amounts import format_amount, parse_amount
from earmark.client.errors import InvalidInput


@dataclass(frozen=True)
class Sharing:
    """All that it takes to work out one hold's share of a total once the others have settled.

    Shares follow what is held and are rounded down. The units that are left go to the holds that
    lost most by that: those that rank above the cut-off. `selection` is a digest of the options
    that picked the holds.
    """

    selection: str
    total: int
    held: int
    cut_off_loss: int
    cut_off_hold: str

    @classmethod
    def among(cls, holds: Sequence[Found], total: int, selection: str) -> Sharing:
        held = sum(hold.operation.amount for hold in holds)
        ranks = sorted((_rank(hold, total, held) for hold in holds), reverse=True)
        units_left = sum(loss for loss, _ in ranks) // held
        return cls(selection, total, held, *ranks[units_left])

    @classmethod
    def noted_on(cls, hold: Found) -> Sharing | None:
        for seen in reversed(hold.operation.observations):
            match (seen.evidence or {}).get("sharing"):
                case [str(selection), str(total), str(held), str(loss), str(name)]:
                    return cls(selection, int(total), int(held), int(loss), name)
        return None

    def evidence(self) -> dict[str, Any]:
        # As text, since evidence takes no number of 2^53 or more.
        return {"sharing": [str(value) for value in astuple(self)]}

    def share(self, hold: Found) -> int:
        rounds_up = _rank(hold, self.total, self.held) > (self.cut_off_loss, self.cut_off_hold)
        return self.total * hold.operation.amount // self.held + rounds_up


def _rank(hold: Found, total: int, held: int) -> tuple[int, str]:
    return total * hold.operation.amount % held, hold.name


def sharing_for(holds: Sequence[Found], written_total: str, selection: str | None) -> Sharing:
    """How to share the total. With a `selection`, as an interrupted run began to share it."""
    unit, *other_units = sorted({hold.operation.unit for hold in holds})
    if other_units:
        raise InvalidInput(
            f"One total cannot be shared among holds in {unit} and {other_units[0]}. "
            "Nothing was changed. Resolve one budget at a time."
        )
    total = parse_amount(written_total, unit)
    if selection is None:
        return Sharing.among(holds, total, "")
    begun = [sharing for hold in holds if (sharing := Sharing.noted_on(hold))]
    for sharing in begun:
        if (sharing.selection, sharing.total) != (selection, total):
            raise InvalidInput(
                f"An interrupted run began to share {format_amount(sharing.total, unit)} among "
                "some of these holds. Nothing was changed. Repeat it with the same total and the "
                "same options to finish it, or name the holds."
            )
    return begun[0] if begun else Sharing.among(holds, total, selection)
