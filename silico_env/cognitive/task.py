"""What all tasks share: a trial is a run of epochs, within which only the noise changes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from silico_env.checks import (
    Array,
    as_shaped,
    require,
    require_choice,
    require_count,
    require_number,
)
from silico_env.cognitive.draws import NOISE_REACH, Draws, normal
from silico_env.cognitive.timing import Duration, in_steps, possible_steps
from silico_env.cognitive.trials import Trials
from silico_env.limits import require_memory

CHUNK = 2**15  # values of noise that are made at once, so that they stay in the processor's cache
DEFINING = {"defining": True}  # Marks a field that makes a task what it is, and so is no setting.


class Script:
    """A batch with one row per epoch, for a task to fill in. A last row of zeros is the padding.

    Attributes:
        inputs: (trials, epochs + 1, inputs).
        targets: (trials, epochs + 1, outputs).
        actions: (trials, epochs + 1), or None for a movement.
        conditions: As in `Trials`.
    """

    def __init__(self, task: "EpochTask", trials: int) -> None:
        self._epochs = list(task.timing)
        self.inputs = np.zeros((trials, len(self._epochs) + 1, task.n_inputs), np.float32)
        self.targets = np.zeros((trials, len(self._epochs) + 1, task.n_outputs), np.float32)
        self.actions: Array | None = None
        self.conditions: dict[str, Array] = {}

    def show(self, epochs: Iterable[str], channels: slice, values: Array) -> None:
        """Add values of shape (trials, channels) to the inputs."""
        for epoch in epochs:
            self.inputs[:, self._epochs.index(epoch), channels] += values


@dataclass(frozen=True, kw_only=True)
class EpochTask(ABC):
    """A task, defined by `write`. Get one from `silico_env.make_task`.

    Attributes:
        timing: Each epoch's duration in ms: a number, (low, high) for a uniform draw, or
            (low, high, spacing). As a setting, it names only the epochs that change.
        dt: The step, in ms.
        noise: Each stimulus channel gets normal noise with an SD of noise / sqrt(dt).
        aligned: Whether the trials of a batch share one draw of the durations. That saves the
            padding in training, but one batch then says nothing about other durations.
    """

    name: str = field(metadata=DEFINING)
    noisy_epochs: tuple[str, ...] | None = field(default=None, metadata=DEFINING)  # None: all
    timing: Mapping[str, Duration]
    dt: float = 20.0
    noise: float = 1.0
    aligned: bool = False

    def __post_init__(self) -> None:
        require_number("dt", self.dt, least=1e-3)
        require_number("noise", self.noise, most=1e6)
        require_choice("aligned", self.aligned, (False, True))
        for epoch, steps in self._possible_steps.items():
            self._require_room(epoch, steps)

    @property
    @abstractmethod
    def n_inputs(self) -> int: ...

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @property
    @abstractmethod
    def stimulus_inputs(self) -> slice:
        """The inputs that carry the stimuli and the noise."""

    @abstractmethod
    def write(self, script: Script, draw: Draws) -> None:
        """Draw the conditions, and fill in each epoch's noise-free inputs and targets."""

    @abstractmethod
    def correct(self, outputs: Array, trials: Trials) -> Array:
        """Return (trials,): whether outputs shaped like the targets got each trial right."""

    @property
    def input_bounds(self) -> tuple[float, float]:
        """No input lies outside these, unless a condition or the noise is held."""
        margin = NOISE_REACH * self.noise / self.dt**0.5
        return -margin, 2 + margin  # The strongest stimulus of any task is 1.6.

    @classmethod
    def setting_names(cls) -> list[str]:
        return [each.name for each in fields(cls) if each.metadata != DEFINING]

    def with_settings(self, **settings: Any) -> Self:
        for name in settings:
            require_choice(f"setting of {self.name}", name, self.setting_names())
        timing = settings.get("timing", {})
        require(isinstance(timing, Mapping), "timing", "a dict from epoch to ms", timing)
        for epoch in timing:
            require_choice(f"epoch of {self.name}", epoch, self.timing)
        settings["timing"] = {**self.timing, **timing}
        return replace(self, **settings)

    def sample(
        self, trials: int, seed: int | np.random.Generator | None = None, **held: Any
    ) -> Trials:
        """Draw a batch.

        Args:
            trials: How many.
            seed: A generator is advanced, so that a training loop can pass the same one again.
            **held: Conditions, and epochs' durations in ms, to use in place of random ones: each
                a number or one per trial. `noise` and `aligned` replace those settings, and
                `noise=0` gives the same trials as the seed otherwise would, without noise.
        """
        require_count("trials", trials)
        noise, aligned = held.pop("noise", self.noise), held.pop("aligned", self.aligned)
        require_number("noise", noise, most=1e6)
        self._require_memory(trials, len(self.timing) + 1)
        draw = Draws(trials, np.random.default_rng(seed), held)
        edges = self._draw_edges(draw, aligned)
        script = Script(self, trials)
        self.write(script, draw)
        draw.refuse_unused()

        # For each step of each trial: which row of the script it plays, and so which epoch.
        repeats = (edges[:, 1:] - edges[:, :-1]).ravel()
        rows = np.arange(repeats.size)
        row = rows.repeat(repeats).reshape(trials, -1)
        epoch = (rows % (len(self.timing) + 1)).take(row)
        inputs, targets, mask = _look_up(
            (script.inputs, row), (script.targets, row), (self._weights, epoch)
        )
        self._unscore(mask, edges)
        if noise:
            self._add_noise(inputs, noise, draw, epoch, edges)
        return Trials(
            inputs=inputs,
            targets=targets,
            mask=mask,
            actions=None if script.actions is None else script.actions.take(row),
            lengths=edges[:, -2].copy(),
            conditions=script.conditions,
            epochs={name: edges[:, i : i + 2].copy() for i, name in enumerate(self.timing)},
        )

    def _draw_edges(self, draw: Draws, aligned: bool) -> Array:
        """Return (trials, epochs + 2): where each epoch starts, then the padding, then the end."""
        edges = np.zeros((draw.trials, len(self.timing) + 2), np.intp)
        for i, (epoch, possible) in enumerate(self._possible_steps.items(), start=1):
            steps = possible if len(possible) == 1 else draw.pick(possible)
            held = draw.held(epoch)
            if held is not None:
                steps = in_steps(epoch, held, self.dt)
                self._require_room(epoch, steps)
            edges[:, i] = steps[0] if aligned and held is None else steps
        edges = edges.cumsum(axis=1)
        edges[:, -1] = longest = edges[:, -2].max()
        self._require_memory(draw.trials, int(longest))
        return edges

    def _add_noise(
        self, inputs: Array, noise: float, draw: Draws, epoch: Array, edges: Array
    ) -> None:
        # Noise is most of a batch's cost, so none is drawn before or after the noisy epochs.
        first, last = self._noisy_span
        steps = slice(edges[:, first].min(), edges[:, last + 1].max())
        inputs, epoch = inputs[:, steps], epoch[:, steps]
        levels, sd = draw.noise_levels(inputs.shape), self._noisy * float(noise / self.dt**0.5)
        together = 1 + CHUNK // (1 + inputs[0].size)
        for start in range(0, len(inputs), together):
            some = slice(start, start + together)
            scatter = normal(levels[some])
            scatter *= sd.take(epoch[some], axis=0)
            inputs[some] += scatter

    def _unscore(self, mask: Array, edges: Array) -> None:  # noqa: B027
        """Clear the mask on any steps that lack their epoch's weight."""

    @cached_property
    def _weights(self) -> Array:
        weights = np.ones((len(self.timing) + 1, self.n_outputs), np.float32)
        weights[-1] = 0
        return weights

    @cached_property
    def _noisy(self) -> Array:
        noisy = np.zeros((len(self.timing) + 1, self.n_inputs), np.float32)
        for epoch in self.noisy_epochs or self.timing:
            noisy[list(self.timing).index(epoch), self.stimulus_inputs] = 1
        return noisy

    @cached_property
    def _noisy_span(self) -> Array:
        return np.flatnonzero(self._noisy.any(axis=1))[[0, -1]]

    @cached_property
    def _possible_steps(self) -> dict[str, Array]:
        return {epoch: possible_steps(epoch, ms, self.dt) for epoch, ms in self.timing.items()}

    @abstractmethod
    def _require_room(self, epoch: str, steps: Array) -> None:
        """Refuse lengths of an epoch that leave nothing to score."""

    def _require_memory(self, trials: int, steps: int) -> None:
        per_step = 6 * self.n_inputs + 8 * self.n_outputs + 24  # temporaries included
        require_memory("this batch of trials", int(trials) * steps * per_step)

    def _checked(self, outputs: Array, trials: Trials) -> Array:
        return as_shaped("outputs", outputs, trials.targets.shape, dtype=np.float32)


def _look_up(*tables: tuple[Array, Array]) -> list[Array]:
    """Return the given rows, (trials, steps), of each table, (..., channels).

    The results share one allocation. The C library then reuses it for the next batch, whereas it
    hands several smaller ones back to the system, which makes a training loop's draws 4x slower.
    """
    free = np.empty(sum(rows.size * table.shape[-1] for table, rows in tables), np.float32)
    results = []
    for table, rows in tables:
        channels = table.shape[-1]
        out, free = free[: rows.size * channels], free[rows.size * channels :]
        out = out.reshape(*rows.shape, channels)
        results.append(table.reshape(-1, channels).take(rows, axis=0, out=out, mode="wrap"))
    return results


def draw_signed(draw: Draws, levels: tuple[float, ...]) -> Array:
    """Draw one of `levels` with either sign."""
    return draw.pick([*levels, *(0 - level for level in levels)])


def favours_first(draw: Draws, evidence: Array) -> Array:
    """Return where the evidence is positive. A coin settles the trials that have none."""
    return np.where(evidence == 0, draw.pick((False, True)), evidence > 0)
