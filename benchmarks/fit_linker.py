"""Fits the link model to write-ups whose numbers are mostly right. It needs torch, and no labels.

python benchmarks/fit_linker.py CORPUS_DIRECTORY... [--iterations 3] [--from-scratch] [--jobs 2]

A number either copies the source that the model selects, or quotes no source and agrees by chance. The fit maximizes
the likelihood of the printed digits under that mixture. The features depend on the neighbors' links, and so on the
model, so each iteration links the corpora again. The projects that `corpora.is_set_aside` selects are never read.
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
from corpora import is_set_aside, list_projects, mutate_literal
from plain_studies import write_plain_studies

from audit.linking.config import LinkerConfig
from audit.linking.features.context import ContextFeatureExtractor
from audit.linking.index.source_index import SourceIndex
from audit.linking.linker import IterativeLinker
from audit.linking.model import FEATURE_SCALE, WEIGHT_SCALE, LinkModel, quantize_features
from audit.linking.problem import LinkingProblem
from audit.readers.experiment import open_experiments
from audit.reports.extraction import extract_lines
from audit.reports.mention import NumberMention
from audit.reports.parsing import read_report
from audit.summaries import recompute_summaries

MODEL_PATH = Path(__file__).parents[1] / "audit" / "linking" / "link_model.json"
HIDDEN_UNITS = 48
CLAIMS_PER_KIND = 600
"""For each project, so that a few large ones do not dominate."""
GENERATED_STUDIES = 300
FIRST_ROUND_SHARE = 0.25
TYPO_PROBABILITY = 0.003
MAX_DECOY_WEIGHT = 20
EPOCHS, BATCH_CLAIMS, LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 10, 256, 4e-3, 0.2, 0.1
INITIAL_WEIGHTS = {"blocking score below best rival": -4.0, "share of grid votes": 3.0, "incompatible unit": -3.0}


@dataclass
class Examples:
    pair_names: list[str]
    claim_names: list[str]
    pair_features: np.ndarray
    claim_features: np.ndarray
    sizes: np.ndarray
    agrees: np.ndarray
    offsets: np.ndarray
    chances: np.ndarray


def build_initial_weights() -> dict:
    pair = {name: [0, round(weight * WEIGHT_SCALE)] for name, weight in INITIAL_WEIGHTS.items()}
    return {"pair": pair, "claim": {"cell": [0, 0]}, "bias": [0, 0], "output": [0]}


def link_project(project: Path, model: LinkModel):
    for experiment in open_experiments([project.resolve()]):
        lines = {document: extract_lines(document) for document in map(read_report, experiment.report_paths)}
        labels = {label.text for own in lines.values() for line in own for claim in line for label in claim.labels}
        if not labels:
            continue
        index = SourceIndex(experiment, recompute_summaries(experiment), labels)
        if len(index.values.finite_sources):
            linker = IterativeLinker(LinkingProblem(lines, index, experiment, LinkerConfig()), model)
            linker.run()
            yield linker


def sample_claims(linkers: list[IterativeLinker], rng: random.Random) -> set[tuple[int, int]]:
    """Return `(linker index, claim index)` pairs. Cells of large tables, and integers, are sampled less often."""
    keyed = {True: [], False: []}
    for linker_index, linker in enumerate(linkers):
        claims = linker.problem.claims
        table_sizes = Counter(claim.cell and claim.cell.table for claim in claims)
        for claim_index in linker.linkable_claims.tolist():
            claim = claims[claim_index]
            weight = table_sizes[claim.cell.table] ** -0.7 if claim.cell else 1
            weight *= 0.2 if claim.mention.first.unit == "integer" else 1
            keyed[claim.cell is None].append((rng.expovariate(weight), linker_index, claim_index))
    return {entry[1:] for entries in keyed.values() for entry in sorted(entries)[:CLAIMS_PER_KIND]}


def extract_examples(linker: IterativeLinker, claims: np.ndarray, state, rng: random.Random) -> Examples:
    """The sources that agree with a decoy value are listed too, so that being listed says nothing of agreement."""
    problem = linker.problem
    mentions = [problem.claims[claim].mention for claim in claims]
    decoys = [NumberMention([mutate_literal(mention.first, rng)], mention.span) for mention in mentions]
    batch = linker.generator.generate(claims, state, decoys)
    features = linker.extractor.extract(batch, ContextFeatureExtractor(state))
    sources = np.split(batch.sources, batch.starts[1:])
    agrees = np.concatenate(list(map(problem.index.values.test_sources, mentions, sources, strict=True)))
    chances = linker.chances[claims]
    # A decoy's source stands for the many unlisted sources of its kind.
    offsets = np.log(np.minimum(MAX_DECOY_WEIGHT, 1 / chances))[batch.owners] * ~(batch.is_value_independent | agrees)
    matrices = [quantize_features(part, part).T.astype(np.int16) for part in features]
    return Examples(*map(list, features), *matrices, np.bincount(batch.owners), agrees, offsets, chances)


def collect_examples(project: Path, weights: dict, seed: int) -> list[Examples]:
    rng, linkers = random.Random(f"{project.name} {seed}"), list(link_project(project, LinkModel(weights)))
    sample, examples = sample_claims(linkers, rng), []
    for linker_index, linker in enumerate(linkers):
        claims = np.array(sorted(claim for index, claim in sample if index == linker_index), np.intp)
        first_round = claims[np.array([rng.random() < FIRST_ROUND_SHARE for _ in claims], np.bool_)]
        later_rounds = np.array([rng.randrange(len(linker.states)) or len(linker.states) - 1 for _ in claims])
        for round_index, state in enumerate(linker.states):
            selected = claims[later_rounds == round_index] if round_index else first_round
            examples += [extract_examples(linker, batch, state, rng) for batch in linker.split_batches(selected)]
    return examples


def fit_weights(examples: list[Examples], seed: int) -> dict:
    import torch

    torch.manual_seed(seed)
    fields = ("pair_features", "claim_features", "sizes", "agrees", "offsets", "chances")
    pairs, claims, sizes, agrees, offsets, chances = (
        torch.from_numpy(np.concatenate([getattr(example, field) for example in examples])) for field in fields
    )
    starts = sizes.cumsum(0) - sizes
    pair_layer = torch.nn.Linear(pairs.shape[1], HIDDEN_UNITS + 1, bias=False)
    claim_layer, output_layer = (
        torch.nn.Linear(claims.shape[1], HIDDEN_UNITS + 1),
        torch.nn.Linear(HIDDEN_UNITS, 1, bias=False),
    )
    parameters = [parameter for layer in (pair_layer, claim_layer, output_layer) for parameter in layer.parameters()]
    optimizer = torch.optim.AdamW(parameters, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, EPOCHS * -(-len(sizes) // BATCH_CLAIMS))
    for _ in range(EPOCHS):
        total_loss = 0.0
        for batch in torch.randperm(len(sizes)).split(BATCH_CLAIMS):
            owners = torch.repeat_interleave(sizes[batch])
            rows = torch.arange(len(owners)) + (starts[batch] - sizes[batch].cumsum(0) + sizes[batch])[owners]
            activations = pair_layer(pairs[rows] / FEATURE_SCALE) + claim_layer(claims[batch] / FEATURE_SCALE)[owners]
            # All candidates of a claim lose the same units, so dropout does not reorder equal ones.
            kept_units = torch.nn.functional.dropout(torch.ones(len(batch), HIDDEN_UNITS), DROPOUT)[owners]
            logits = output_layer(activations[:, :-1].relu() * kept_units)[:, 0] + activations[:, -1]
            odds = (logits + offsets[rows]).clamp(max=40).exp()
            totals, agreeing = (
                torch.zeros(len(batch), dtype=odds.dtype).index_add(0, owners, part)
                for part in (odds, odds * agrees[rows])
            )
            loss = -((agreeing / chances[batch] + 1) / (totals + 1) + TYPO_PROBABILITY).log().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total_loss += loss.item() * len(batch)
    print(
        f"{len(sizes):,} examples, {len(pairs):,} pairs: {-total_loss / len(sizes):.3f} nats above chance", flush=True
    )

    def quantize(tensor):
        return (tensor.detach() * WEIGHT_SCALE).round().int().tolist()

    return {
        "pair": dict(zip(examples[0].pair_names, quantize(pair_layer.weight.T), strict=True)),
        "claim": dict(zip(examples[0].claim_names, quantize(claim_layer.weight.T), strict=True)),
        "bias": quantize(claim_layer.bias),
        "output": quantize(output_layer.weight[0]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus_directories", nargs="+", type=Path)
    parser.add_argument("--iterations", type=int, default=3)
    parser.add_argument("--from-scratch", action="store_true", help="start without the shipped weights")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    weights = build_initial_weights() if options.from_scratch else json.loads(MODEL_PATH.read_text())
    with tempfile.TemporaryDirectory() as generated_directory:
        write_plain_studies(Path(generated_directory), GENERATED_STUDIES)
        projects = list_projects([*options.corpus_directories, Path(generated_directory)])
        for seed in range(options.iterations):
            jobs = (
                joblib.delayed(collect_examples)(path, weights, seed) for path in projects if not is_set_aside(path)
            )
            weights = fit_weights([batch for batches in joblib.Parallel(options.jobs)(jobs) for batch in batches], seed)
            MODEL_PATH.write_text(json.dumps(weights, separators=(",", ":")).replace('],"', '],\n"') + "\n")


if __name__ == "__main__":
    main()
