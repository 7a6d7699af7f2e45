"""Seeded trials of replay's verdicts on an honest experiment.

Usage: python benchmarks/replay_trials.py RESULT...

Each result's first POOL responses are scored once under every candidate. A trial draws three quarters of them, in a
random order, declares the true writer or another, and runs the command's own decision rule. A result that holds both
greedy responses and samples is tried as each.
"""

import random
import sys
from collections import Counter, defaultdict
from dataclasses import replace

from audit.engine.replay import neighbourhood
from audit.readers.experiment import open_run
from audit.replay.decision import decide
from audit.replay.responses import shuffled, stored_responses
from audit.replay.session import Request, Session
from audit.weights.locator import Reach

POOL, TRIALS = 32, 25


def scored(name):
    """For each way of decoding, the scores by candidate. The true writer comes first."""
    experiment, run = open_run(name)
    trial = Session(experiment, neighbourhood(experiment, run, Reach()), Request("cpu")).trial(run)
    prompts = {response.row: prompt for response, prompt in trial.prompted.items()}
    kinds = defaultdict(dict)
    for response in stored_responses(run):
        kinds[response.sampled].setdefault(response.row, response)
    for responses in kinds.values():
        own = replace(trial, prompted={response: prompts[row] for row, response in responses.items()})
        how, decoding = own.readings()[0]
        exchanges = own.exchanges(shuffled(list(own.prompted))[:POOL])
        candidates = own.lineup.candidates
        yield (
            decoding.sampled,
            {c.name: own.runner.scores(c, exchanges, how, decoding, own.tokenizer) for c in candidates},
        )


def verdict(rng, scores, names, sampled):
    size = len(scores[names[0]])
    drawn = rng.sample(range(size), size * 3 // 4)

    def score(numbers, count):
        return {number: [scores[names[number]][at] for at in drawn[:count]] for number in numbers}

    return decide(score, len(names), len(drawn), sampled=sampled).verdict


def line_ups(rng, writer, names):
    """Each kind of trial with its candidates, the declared one first."""
    adapter = rng.choice([name for name in names if name not in ("base", writer)])
    other = adapter if writer == "base" else "base"
    yield "adapter or base, honest", [writer, other]
    yield "adapter or base, wrong", [other, writer]
    if writer != "base":
        swapped = [adapter, *(name for name in names if name != adapter)]
        yield "siblings, honest", names
        yield "siblings, swapped", swapped
        yield "siblings, writer absent", [name for name in swapped if name != writer]


def main(results):
    rng, tally = random.Random(0), defaultdict(Counter)
    for result in results:
        for sampled, scores in scored(result):
            names = list(scores)
            for _ in range(TRIALS):
                for kind, lineup in line_ups(rng, names[0], names):
                    tally["sampled" if sampled else "greedy", kind][verdict(rng, scores, lineup, sampled)] += 1
    print("| Text | Trial | Trials | Confirmed | Refuted | Undecidable |")
    for (text, kind), counts in sorted(tally.items()):
        cells = [text, kind, counts.total(), counts["confirmed"], counts["refuted"], counts["undecidable"]]
        print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main(sys.argv[1:])
