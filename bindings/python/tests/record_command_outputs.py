"""Rewrite `command_outputs.json` from the command: `python record_command_outputs.py PATH_TO_ESEM`."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent
CFA = "examples/models/hs_cfa.lav"
ESEM = "examples/models/hs_esem.lav"
DATA = "tests/data/hs.csv"
MAX_TEXT_LENGTH = 20
MAX_ROW_COUNT = 12

# Each name has the command's arguments, and the keys of its JSON to record.
COMMANDS = {
    "cfa": (f"fit {CFA} {DATA} --modindices", "fit leading parameters modindices"),
    "esem": (f"fit {ESEM} {DATA}", "fit parameters"),
    "quartimin": (f"fit {ESEM} {DATA} --rotation quartimin", "parameters"),
    "assess": (f"assess {CFA} {DATA}", "verdict observed levels misfit"),
    "compare": (f"compare {CFA} {ESEM} {DATA}", "models"),
    "published": ("assess --chisq 85.306 --df 24 --n 301", "rmsea_pvalue t_size_rmsea"),
    "cutoffs": (f"cutoffs {CFA} {DATA} --method null --replications 100 --seed 7", "levels"),
    "invariance": (f"invariance {CFA} {DATA} --group school --steps metric,scalar", "first_failure mean_differences"),
    "bootstrap": (f"bootstrap {CFA} {DATA} --replications 50", "used parameters"),
    "within_cfa": (f"within-cfa {ESEM} {DATA}", "anchors"),
    "power": ("power --df 24 --n 301", "power required_n"),
    "factors": (f"factors {DATA} --items x1:x9 --replications 100 --max-factors 3", "suggested eigenvalues"),
    "models": (f"models examples/models/hs_key.csv {DATA}", "models"),
    "search": (f"search {CFA} {DATA} --steps 1 --folds 2", "added validation"),
    "scores": (f"scores {CFA} {DATA}", "values"),
    "simulate": ("simulate examples/models/population.lav --n 50 --seed 3", "x1 x6"),
}
OMITTED_KEYS = {"name", "diagnostics", "reliability", "groups", "rotations", "summary", "matches"}


def prune_value(value, depth=0):
    """Return `value` without prose, the later rows of lists, and the parameters of nested fits."""
    if isinstance(value, list):
        return [prune_value(item, depth + 1) for item in value[:MAX_ROW_COUNT]]
    if isinstance(value, dict):
        omitted = OMITTED_KEYS | ({"parameters"} if depth > 0 else set())
        return {
            key: prune_value(item, depth + 1)
            for key, item in value.items()
            if key not in omitted and not (isinstance(item, str) and len(item) > MAX_TEXT_LENGTH)
        }
    return value


if __name__ == "__main__":
    lines = []
    for name, (arguments, keys) in COMMANDS.items():
        output = subprocess.check_output([sys.argv[1], *shlex.split(arguments), "--json"], cwd=TESTS.parents[2])
        expected = prune_value({key: json.loads(output)[key] for key in keys.split()})
        lines.append(f'"{name}": {json.dumps(expected, separators=(",", ":"))}')
    (TESTS / "command_outputs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
