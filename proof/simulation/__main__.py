"""Run the live scheduler through seeded faults, or watch its memory.

python -m proof.simulation [--seeds 1000] [--first 0] [--logs]
python -m proof.simulation --memory 200000
"""

import argparse
import logging
import sys

from moorage.live.logs import start_logging
from proof.simulation.memory import blocks_while_pods_pass
from proof.simulation.run import simulate

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--seeds", type=int, default=1000)
parser.add_argument("--first", type=int, default=0)
parser.add_argument("--logs", action="store_true", help="show the scheduler's log")
parser.add_argument("--memory", type=int, metavar="PODS", help="let so many pods come and go")
options = parser.parse_args()
start_logging(verbose=True) if options.logs else logging.disable()
if options.memory:
    blocks = blocks_while_pods_pass(options.memory)
    print("live allocations after each tenth:", *blocks)
    sys.exit(blocks[-1] > 1.005 * blocks[4])  # bounded caches fill during the first half
failed = binds = victims = 0
for seed in range(options.first, options.first + options.seeds):
    try:
        outcome = simulate(seed)
    except Exception as error:
        error.add_note(f"with seed {seed}")
        raise
    failed, binds, victims = failed + bool(outcome.broken), binds + outcome.binds, victims + outcome.victims
    if outcome.broken:
        print(f"seed {seed}: {'; '.join(outcome.broken[:3])}", flush=True)
print(f"{options.seeds - failed} passed, {failed} failed; {binds} binds and {victims} victims")
sys.exit(bool(failed))
