"""Wall-clock figures for the stack behind `earmark dev`, with many callers on one budget."""

import time
from statistics import median

from earmark.local import Stack
from tests.api.helpers import at_once, unique
from tests.benchmarks.bench_interfaces import CALL, Raw


def burst(stack, secret, budget, callers, each):
    """No request is sent twice, so a 503 would stop the run."""

    def ask(_):
        raw, taken = Raw(stack.url, secret), []
        for _ in range(each):
            started = time.perf_counter()
            body = {"operationKey": unique(), "amount": 1, "unit": "GBP", **CALL}
            answer = raw.send("POST", f"/v1/budgets/{budget}/authorizations", **body)
            taken.append((1000 * (time.perf_counter() - started), answer["decision"]))
        return taken

    started = time.perf_counter()
    answers = [answer for taken in at_once(ask, range(callers)) for answer in taken]
    seconds = time.perf_counter() - started
    delays, decisions = zip(*answers, strict=True)
    return decisions.count("permit"), seconds, median(delays), max(delays)


def main():
    started = time.perf_counter()
    with Stack() as stack:
        print(f"The stack started in {time.perf_counter() - started:.1f} s.")
        admin = Raw(stack.url, stack.admin_key)
        admin.send("POST", "/v1/budgets", id="hot", unit="GBP", limit=10**9)
        key = admin.send("POST", "/v1/keys", name="swarm", roles=["agent"], budget="hot")
        print("callers  requests  decisions  decisions/s  median ms  slowest ms")
        for callers, each in ((200, 1), (1, 200), (10, 40), (200, 3)):
            decided, seconds, usual, slowest = burst(stack, key["secret"], "hot", callers, each)
            print(
                f"{callers:7}{callers * each:10}{decided:11}{decided / seconds:13.0f}"
                f"{usual:11.0f}{slowest:12.0f}"
            )


if __name__ == "__main__":
    main()
