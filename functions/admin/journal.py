"""The journal and its signed checkpoints."""

import os
from functools import cache

from admin.routing import api
from earmark.api import views
from earmark.api.app import Call, Reply
from earmark.digest import digest_bytes
from earmark.service import journal
from earmark.store.connection import aws_client
from earmark.wire import answers, endpoints
from earmark.wire.requests import JournalQuery


@cache
def signer() -> journal.Signer:
    return journal.Signer(api.service, aws_client("kms"), os.environ["CHECKPOINT_KEY"])


@api.serve(endpoints.READ_JOURNAL)
def read(call: Call, query: JournalQuery) -> Reply:
    entries, cursor = journal.page(api.service, call.budget_id, query)
    # An entry is passed on as the bytes that were hashed, with its digest added at the end.
    items = (
        (following, f'{entry.decode()[:-1]},"digest":"{digest_bytes(entry)}"}}')
        for following, entry in entries
    )
    return Reply(200, views.page(items, cursor))


@api.serve(endpoints.GET_CHECKPOINT)
def checkpoint(call: Call) -> Reply:
    return Reply(200, signer().checkpoint(call.budget_id))


@api.serve(endpoints.GET_PUBLIC_KEY)
def public_key(call: Call) -> Reply:
    return Reply(200, answers.PublicKey(pem=signer().public_pem()))
