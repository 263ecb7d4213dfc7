"""How the experiments on one rate network and one task build, teach and test the network."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from silico_env import agents
from silico_env.checks import Array
from silico_env.cognitive.trials import Trials
from silico_env.evaluation import analyses
from silico_env.evaluation.experiments.presets import Settings
from silico_env.evaluation.study import Verdict, select, verdicts

if TYPE_CHECKING:
    from silico_env.agents.rate.network import RateRNN


SONG = {"units": 100, "dt": 20, "noise": 0.15, "activation": "relu", "batch": 20}
LEARNED = 0.85  # Guessing on time gets 0.5 with two choices, and ignoring a context 0.75 at most.
UNLEARNED = 0.6  # a little above guessing


def new_network(task: Any, settings: Settings, seed: int, **options: Any) -> RateRNN:
    shared = {name: settings[name] for name in ("dt", "noise", "activation")}
    units = settings["units"]
    return agents.RateRNN(task.n_inputs, units, task.n_outputs, seed=seed, **shared, **options)


def teach(
    network: RateRNN,
    task: Any,
    stages: Sequence[Settings],
    settings: Settings,
    seed: int,
    report: Callable[[float], Any] = lambda fraction: None,
    **options: Any,
) -> None:
    """Train through a curriculum, and lower the learning rate to 0 over its last stage.

    A stage holds its number of "updates", and the task's settings that differ during it. `report`
    gets the fraction done after every update.
    """
    from silico_env.agents.rate.training import train

    generator, done = np.random.default_rng(seed), 0
    total = sum(stage["updates"] for stage in stages)

    def after(_: list[float]) -> None:
        nonlocal done
        done += 1
        report(done / total)

    for number, stage in enumerate(stages, start=1):
        changes = dict(stage)
        updates = changes.pop("updates")
        train(
            network,
            task.with_settings(aligned=True, **changes),
            updates,
            settings["batch"],
            settings["learning_rate"],
            seed=generator,
            anneal=number == len(stages),
            after=after,
            **options,
        )


def fraction_correct(task: Any, outputs: Array, trials: Trials) -> float:
    """Trials of zero coherence have no right answer, and are left out."""
    correct = task.correct(outputs, trials)
    coherence = trials.conditions.get("coherence")
    return float(np.mean(correct if coherence is None else correct[coherence != 0]))


def reaction_times(task: Any, outputs: Array, trials: Trials, threshold: float) -> Array:
    """Return the ms from the start of the response epoch until a choice's output is that high."""
    return analyses.crossing_times(outputs[..., 1:], threshold, task.dt, trials.during("response"))


def responses(network: RateRNN, trials: Trials, seed: int) -> Array:
    """Return the outputs, a few trials at a time so that their rates need little memory."""
    generator = np.random.default_rng(seed)
    parts = np.array_split(trials.inputs, -(-len(trials.inputs) // 250))
    return np.concatenate([network.run(inputs, generator)[0] for inputs in parts])


def is_learned(table: pd.DataFrame, by: str = "network", **keys: Any) -> Verdict:
    """Every trained network meets the criterion, and no untrained one. `by` tells them apart."""
    trained, untrained = (
        select(table, "accuracy", **keys, **{by: state}) for state in ("trained", "untrained")
    )
    return verdicts.all_of(
        verdicts.labelled("trained", verdicts.every_seed(trained, least=LEARNED)),
        verdicts.labelled("untrained", verdicts.every_seed(untrained, most=UNLEARNED)),
    )
