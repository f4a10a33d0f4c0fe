"""What an LLM call may cost and what it did cost, as logic with no I/O.

The transport and the proxy both drive it, in the same five steps.

1. Tell what a request is for. `is_free(method, path)` passes with no hold.

2. Quote it. One `LlmMeter` serves every call to a provider, from any thread:

       meter = LlmMeter(provider="openai", prices={...})
       quote = meter.quote(url, body, headers, unit="USD/6", ceiling=None)

   This raises `CallRefused` for a call that has no price, no bound or no readable body. Authorize
   with `ACTION`, `quote.resource` and `quote.arguments_digest`. `references(quote.body)` lists what
   the request names in the provider's store.

3. Get a hold. `Bidding` chooses the output cap, and says when to wait for other calls' holds:

       bidding = Bidding(quote, room=..., max_amount=..., approval_above=...)
       bid = bidding.first()
       # Sleep for bid.after_s, then authorize bid.amount with tentative=bid.tentative. On no_room:
       bid = bidding.after_no_room(room, room_without_holds, only_holds, limit_name, waited_s)
       # With a permit:
       call = LlmCall(meter, quote, bidding.cap_for(permit.room))

   On a denial, answer with `refusal_answer(path, code, message)`, adding `quote.advice(room)`.

4. Send `call.body`. If the provider rejects it and `call.amend(status, body)` is true, it objected
   to something that Earmark added, so send `call.body` again under the same hold.

5. Read the answer, to an `Outcome`, which is the observation to report:

       if not call.is_stream(status, headers):
           outcome = call.answered(status, headers, body)
       else:
           stream = call.stream(headers)
           for chunk in ...:        # without its content encoding
               passed = stream.feed(chunk)
               # Once `stream.is_finished`, report the outcome before passing this on.
           passed = stream.rest()
           outcome = stream.outcome(seconds)  # also when the connection broke

   When the caller hangs up, go on reading if `quote.reads_on` or `stream.awaits_only_usage`.
   Otherwise close the connection and report `stream.hung_up(seconds)`, or `call.hung_up(seconds)`
   if no stream had begun. Without an answer, report `Outcome.unsent(error)` or
   `Outcome.lost(error)`.

   An outcome with `pending` is a background response. Keep its call, and give it the answer to any
   later request whose `response_id_in(path)` is that id. Another process makes such a call with
   `LlmCall(meter, meter.quote_for_reading(url, quote.model.name, unit=...))`.

`events.Splitter` cuts any stream of server-sent events, and serves the A2A gateway too.
"""

from earmark.metering.bidding import DEFAULT_WAIT_S, Bid, Bidding, Repeats
from earmark.metering.calls import LlmCall
from earmark.metering.endpoints import is_free, is_metered, response_id_in
from earmark.metering.meter import LlmMeter
from earmark.metering.models import OwnPrices
from earmark.metering.outcomes import Outcome
from earmark.metering.quotes import ACTION, Quote
from earmark.metering.references import Reference, ReferenceKind, references
from earmark.metering.refusals import CallRefused, ErrorAnswer, refusal_answer
from earmark.metering.streams import AnswerStream

__all__ = [
    "ACTION",
    "DEFAULT_WAIT_S",
    "AnswerStream",
    "Bid",
    "Bidding",
    "CallRefused",
    "ErrorAnswer",
    "LlmCall",
    "LlmMeter",
    "Outcome",
    "OwnPrices",
    "Quote",
    "Reference",
    "ReferenceKind",
    "Repeats",
    "is_free",
    "is_metered",
    "references",
    "refusal_answer",
    "response_id_in",
]
