"""Print random cases as JSON Lines, for proof.record."""

import argparse
import json

from proof.generate import FAMILIES, generate

parser = argparse.ArgumentParser(prog="python -m proof.generate", description=__doc__)
parser.add_argument("seed")
parser.add_argument("count", type=int, help="how many cases of each family")
parser.add_argument("families", nargs="*", metavar="FAMILY", help=f"by default all: {', '.join(FAMILIES)}")
options = parser.parse_args()
if unknown := [name for name in options.families if name not in FAMILIES]:
    parser.error(f"no such family: {', '.join(unknown)}")
for number in range(options.count):  # Families take turns, so a recording that is cut short still has them all.
    for family in options.families or FAMILIES:
        print(json.dumps(generate(family, options.seed, number)))
