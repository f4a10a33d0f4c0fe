"""A transport that the caller supplied, made safe for every process, loop and kind of client."""

from concurrent.futures import ThreadPoolExecutor

import httpx2

type AnyTransport = httpx2.BaseTransport | httpx2.AsyncBaseTransport


class BorrowedTransport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """Passes requests to a blocking or an async transport, which it never closes.

    That transport cannot be copied for a forked child or a second loop, so no connection is left
    open in it for them to pick up.
    """

    def __init__(self, transport: AnyTransport) -> None:
        self._transport = transport

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        if not isinstance(self._transport, httpx2.BaseTransport):
            import anyio

            # This thread may be running a loop already.
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(anyio.run, self.handle_async_request, request).result()
        request.headers["Connection"] = "close"
        response = self._transport.handle_request(request)
        try:
            return _detached(response, response.read())
        finally:
            response.close()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if not isinstance(self._transport, httpx2.AsyncBaseTransport):
            from anyio.to_thread import run_sync

            return await run_sync(self.handle_request, request)
        request.headers["Connection"] = "close"
        response = await self._transport.handle_async_request(request)
        try:
            return _detached(response, await response.aread())
        finally:
            await response.aclose()


def _detached(response: httpx2.Response, content: bytes) -> httpx2.Response:
    """A copy that either kind of client can read."""
    headers = response.headers.copy()
    # The content has been decoded.
    headers.pop("content-encoding", None)
    return httpx2.Response(response.status_code, headers=headers, content=content)
