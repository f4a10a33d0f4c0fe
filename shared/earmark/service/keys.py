"""Issuing, recognising and revoking keys."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from hmac import compare_digest

from earmark.definitions import Code, Role
from earmark.digest import digest_bytes
from earmark.ledger.budget import Labels
from earmark.ledger.outcomes import Refusal
from earmark.service.recent import Recent
from earmark.service.runtime import RefusalError, Service
from earmark.store import layout, listings
from earmark.store.keys import Key, add_key, read_keys, revoke_key

_MOST_EXAMINED = 1000
# Ids are digests, so their first two digits split them into 256 even ranges.
_RANGE_LENGTH = len("key_00")


def identify(secret: str) -> tuple[str, str]:
    """A key's id and its secret's digest. Secrets are random, so a fast hash is enough."""
    secret_digest = digest_bytes(secret.encode(errors="surrogatepass"))
    return f"key_{digest_bytes(secret_digest.encode())[:24]}", secret_digest


def issue(
    service: Service,
    name: str,
    roles: Iterable[Role],
    scope: str,
    secret: str | None = None,
    delegator: Key | None = None,
    labels: Labels | None = None,
) -> tuple[Key, str]:
    secret = secret or f"emk_{secrets.token_urlsafe(32)}"
    key = Key(
        *identify(secret),
        name=name,
        roles=tuple(sorted(map(Role, set(roles)))),
        scope=scope,
        created_at_ms=service.clock.now_ms(),
        delegators=(*delegator.delegators, delegator.id) if delegator else (),
        labels=labels or {},
    )
    service.retry(lambda: add_key(service.store, key))
    return key, secret


def revoke(service: Service, key_id: str) -> None:
    key = service.retry(lambda: read_keys(service.store, [key_id])).get(key_id)
    if key is None:
        detail = f"There is no key '{key_id}'. Nothing was revoked. List the keys to find its id."
        raise RefusalError(Refusal(Code.NOT_FOUND, detail))
    service.retry(lambda: revoke_key(service.store, key))


def page(
    service: Service, after: str | None, limit: int, reader: Key | None = None
) -> tuple[list[Key], str | None]:
    """Keys that work and are within the scope of `reader`, and the cursor of the next page.

    The cursor is the id of a key on the page or, after a long search, the start of a range of ids.
    """
    found: list[Key] = []
    examined, last_range = 0, ""
    for key_id, key in _listed(service, after, limit + 1):
        if len(found) == limit:
            return found, found[-1].id
        id_range = key_id[:_RANGE_LENGTH]
        if id_range != last_range and examined >= _MOST_EXAMINED:
            return found, id_range
        # The range that `after` lies in is not counted, so that trying cursors finds no id in it.
        examined += id_range > (after or "")
        last_range = id_range
        if key and (reader is None or reader.covers(key.scope)):
            found.append(key)
    return found, None


def _listed(service: Service, after: str | None, batch: int) -> Iterator[tuple[str, Key | None]]:
    """Each id that follows `after`, with its key if that works."""
    while True:
        ids, more = service.retry(
            partial(listings.directory, service.store, layout.KEY_DIRECTORY, "", after, batch)
        )
        working = {key.id: key for key in _working(service, ids)}
        yield from ((key_id, working.get(key_id)) for key_id in ids)
        if not (more and ids):
            return
        after, batch = ids[-1], min(4 * batch, _MOST_EXAMINED)


def _working(service: Service, key_ids: Sequence[str]) -> list[Key]:
    """A key works while neither it nor any key that it descends from has been revoked."""
    known = service.retry(lambda: read_keys(service.store, key_ids))
    keys = [known[key_id] for key_id in key_ids if key_id in known]
    missing = [other for key in keys for other in key.delegators if other not in known]
    known |= service.retry(lambda: read_keys(service.store, missing))
    live = {key.id for key in known.values() if not key.revoked}
    return [key for key in keys if live.issuperset((key.id, *key.delegators))]


class Authenticator:
    """Finds the key that a secret belongs to, and remembers it for a few seconds."""

    def __init__(self, service: Service) -> None:
        self._recent = Recent(
            service.clock, lambda key_id: next(iter(_working(service, [key_id])), None)
        )

    def key_for(self, secret: str) -> Key | None:
        key_id, secret_digest = identify(secret)
        key = self._recent.get(key_id)
        return key if key and compare_digest(key.secret_digest, secret_digest) else None
