"""`earmark replay`: what metering would hold and count for recorded exchanges."""

import gzip
import lzma
from base64 import b64decode
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import click
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import to_json

from earmark.cli.common.options import json_option
from earmark.cli.common.output import print_fields, print_json, print_table
from earmark.client.amounts import format_amount, parse_amount
from earmark.client.errors import InvalidInput
from earmark.definitions import MAX_AMOUNT, Effect
from earmark.metering import Bidding, CallRefused, LlmCall, LlmMeter, Outcome, is_free
from earmark.pricing.prices import Unpriced

_UNIT = "USD/6"
_OPENERS: dict[str, Any] = {".xz": lzma.open, ".gz": gzip.open}


class RecordingOptions(BaseModel, extra="forbid"):
    """The transport's options for one exchange."""

    ceiling: int | str | None = None
    provider: str | None = None
    prices: dict[str, Any] = {}
    cap_output: bool = True


class Recording(BaseModel):
    """One line of the file. A body is text, or the JSON itself."""

    model_config = ConfigDict(alias_generator=to_camel)

    url: Annotated[str, Field(pattern=r"^https?://[^/\[\]]+/")]
    request: Any
    status: int = 200
    content_type: str = "application/json"
    response: Any = ""
    response_base64: str | None = None
    cost: int | None = None
    options: RecordingOptions = RecordingOptions()


class ReplayResult(BaseModel):
    """What became of one exchange. Amounts are in millionths of a dollar."""

    file: str
    line: int
    cost: int | None
    refused: str | None = None
    resource: str | None = None
    bounded: bool = True
    held: int = 0
    counted: int | None = 0
    note: str = ""

    @property
    def is_short(self) -> bool:
        return self.bounded and not self.refused and self.held < (self.cost or self.counted or 0)

    @property
    def is_right(self) -> bool:
        """Earmark rounds up, and a known cost may have been rounded to the nearest."""
        return self.counted is not None and 0 <= self.counted - (self.cost or 0) <= 1


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--ceiling", help="What to hold for work that has no bound, such as '2 USD'.")
@click.option("--provider", help="Whose prices apply. By default each URL says.")
@json_option
def replay(files: tuple[Path], ceiling: str | None, provider: str | None, as_json: bool) -> None:
    """Show what recorded LLM calls would hold and count. Nothing is sent, and no budget is used.

    Each line of FILES (.jsonl, .jsonl.gz or .jsonl.xz) has url, request, status, contentType, and
    response or responseBase64. It may add its known cost in millionths of a dollar, and options.
    """
    results = []
    for path in files:
        for line, exchange in _exchanges(path):
            options = exchange.options
            options.ceiling = ceiling if options.ceiling is None else options.ceiling
            options.provider = options.provider or provider
            result = ReplayResult(file=path.name, line=line, cost=exchange.cost)
            try:
                _play(exchange, result)
            except (Unpriced, InvalidInput, ValueError) as error:
                raise InvalidInput(f"{path}, line {line}: {error}") from None
            results.append(result)
    passed = [result for result in results if not result.refused]
    known = [result for result in passed if result.cost is not None]
    totals = {
        "exchanges": len(results),
        "refused": len(results) - len(passed),
        "heldBelowCost": sum(result.is_short for result in results),
        "withKnownCost": len(known),
        "settledToIt": sum(result.is_right for result in known),
        "leftOpen": sum(result.counted is None for result in passed),
        "counted": sum(result.counted or 0 for result in passed),
    }
    if as_json:
        print_json(totals | {"results": results})
    else:
        _show(results, totals)


def _exchanges(path: Path) -> Iterator[tuple[int, Recording]]:
    number = 0
    try:
        with _OPENERS.get(path.suffix, open)(path, "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield number, Recording.model_validate_json(line)
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"][:2]), first["msg"]])
        raise InvalidInput(f"{path}, line {number}: {cause}") from None
    except UnicodeError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise InvalidInput(f"{path} cannot be read: {error}") from None


def _play(exchange: Recording, result: ReplayResult) -> None:
    if is_free("POST", exchange.url.partition("?")[0]):
        result.note = "free"
        return
    options = exchange.options
    meter = LlmMeter(options.provider, options.prices, options.cap_output)
    given = options.ceiling
    ceiling = None if given is None else parse_amount(given, _UNIT, round_up=True)
    try:
        quote = meter.quote(exchange.url, _bytes(exchange.request), {}, unit=_UNIT, ceiling=ceiling)
    except CallRefused as refusal:
        result.refused, result.counted, result.note = refusal.code, None, str(refusal)
        return
    bidding = Bidding(quote, room=MAX_AMOUNT)
    result.resource, result.held = quote.resource, bidding.first().amount
    result.bounded = not quote.needs.unbounded
    outcome = _outcome(LlmCall(meter, quote, bidding.cap_for(MAX_AMOUNT)), exchange)
    if outcome.effect is Effect.UNKNOWN:
        result.counted = None
    elif outcome.effect is Effect.OCCURRED:
        result.counted = result.held if outcome.amount is None else outcome.amount
    result.note = outcome.evidence.get("error", "")


def _outcome(call: LlmCall, exchange: Recording) -> Outcome:
    encoded, headers = exchange.response_base64, {"content-type": exchange.content_type}
    body = _bytes(exchange.response) if encoded is None else b64decode(encoded)
    if not call.is_stream(exchange.status, headers):
        return call.answered(exchange.status, headers, body)
    stream = call.stream(headers)
    stream.feed(body)
    stream.rest()
    return stream.outcome()


def _bytes(body: object) -> bytes:
    return body.encode() if isinstance(body, str) else to_json(body)


def _show(results: list[ReplayResult], totals: dict[str, int]) -> None:
    def money(amount: int | None) -> str | None:
        return None if amount is None else format_amount(amount, _UNIT)

    def share(part: str, whole: str) -> str:
        percent = f" ({totals[part] / totals[whole]:.1%})" if totals[whole] else ""
        return f"{totals[part]} of {totals[whole]}{percent}"

    rows = [
        (
            f"{r.file}:{r.line}",
            finding,
            money(r.held),
            money(r.counted),
            money(r.cost),
            r.note[:110],
        )
        for r in results
        if (finding := _finding(r))
    ]
    print_table(["exchange", "finding", ">held", ">counted", ">cost", "note"], rows)
    print_fields(
        {
            "Refused": share("refused", "exchanges"),
            "Bounded, and held below their cost": totals["heldBelowCost"],
            "Settled to their known cost": share("settledToIt", "withKnownCost"),
            "Left open": totals["leftOpen"],
            "Counted in all": money(totals["counted"]),
        }
    )


def _finding(result: ReplayResult) -> str | None:
    if result.refused:
        return result.refused
    if result.is_short:
        return "held too little"
    if result.counted is None:
        return "left open"
    return None if result.cost is None or result.is_right else "other cost"
