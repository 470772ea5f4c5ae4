"""Run labs against real Kubernetes, the sandbox or the live scheduler. Each gets a fresh cluster.

python -m proof.labs --against real|moorage|live [NAME...]
"""

import argparse
import signal
import sys
import textwrap
import time

from proof.controlplane import binaries
from proof.labs import LABS
from proof.labs.clusters import CLUSTERS, perform


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", choices=CLUSTERS, required=True)
    parser.add_argument("names", nargs="*", metavar="NAME")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.names if name not in LABS]:
        parser.error(f"no lab named {', '.join(unknown)}; there are: {', '.join(LABS)}")
    passed = failed = 0
    for name in options.names or LABS:
        if LABS[name].needs != "kubectl" and not (binaries() / LABS[name].needs).exists():
            print(f"skip {name} (no {LABS[name].needs} beside kubectl)", flush=True)
            continue
        started = time.monotonic()
        problem = perform(LABS[name], options.against)
        print(f"{'FAIL' if problem else 'ok  '} {name} ({time.monotonic() - started:.1f} s)", flush=True)
        if problem:
            print(textwrap.indent(problem, "    "), flush=True)
        passed, failed = passed + (not problem), failed + bool(problem)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
