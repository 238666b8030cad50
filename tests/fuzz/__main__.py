"""The long mode: goes on past faults, and reports how often each rule fired, also if stopped.

Usage, in tests/: python -m fuzz GRAPHS [SEED]
"""

import signal
import sys
import traceback
from collections import Counter
from contextlib import suppress

from hypothesis import HealthCheck, Phase, given, seed, settings

from fuzz.cases import CASES, Case
from fuzz.check import check
from fuzz.running import oracle_child
from tflopt.rewrite.rules import RULES

_BATCH = 250


def main(wanted, first_seed=0, check=check):
    fired, totals = Counter(dict.fromkeys((rule.name for rule in RULES), 0)), Counter()
    seen = set()

    def examine(case):
        if repr(case) in seen:
            return
        seen.add(repr(case))
        try:
            outcome = check(case, child)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1].name
            print(f"FAULT in {place}: {str(error)[:200]!r}\n  {case!r}", flush=True)
            totals["faults"] += 1
        else:
            totals[outcome.kind] += 1
            fired.update(done.rule for done in outcome.rewrites)

    batch = settings(
        max_examples=min(_BATCH, wanted),
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), oracle_child() as child:
        while totals.total() - totals["invalid"] < wanted:
            seed(first_seed * 10**6 + len(seen))(batch(given(CASES.map(Case.scattered))(examine)))()
    for name, count in fired.most_common():
        print(f"{count:>8} {name}")
    print(dict(totals))
    return bool(totals["faults"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
