"""Tasks with two choices. Outputs and actions are (fixate, choice 1, choice 2)."""

from dataclasses import dataclass, field

import numpy as np

from silico_env.checks import Array, as_levels, as_numbers, require, require_count, require_finite
from silico_env.cognitive.draws import Draws
from silico_env.cognitive.responses import ResponseTask, at_last_step
from silico_env.cognitive.task import DEFINING, Script, draw_signed, favours_first
from silico_env.cognitive.trials import Trials

ONE_HOT = np.eye(3, dtype=np.float32)


@dataclass(frozen=True, kw_only=True)
class ChoiceTask(ResponseTask):
    """The target is 1 for the correct action and 0 for the others."""

    @property
    def n_inputs(self) -> int:
        return self.stimulus_inputs.stop

    @property
    def n_outputs(self) -> int:
        return 3

    def choice(self, outputs: Array, trials: Trials) -> Array:
        """Return (trials,): 1 or 2, whichever output is larger at the last step.

        The choice is forced: it takes no account of fixation.
        """
        return 1 + at_last_step(self._checked(outputs, trials), trials)[:, 1:].argmax(axis=1)

    def correct(self, outputs: Array, trials: Trials) -> Array:
        """Return (trials,): whether fixation was held and the right choice then made.

        The largest output must be "fixate" at every step from 100 ms until the response epoch,
        and the correct choice at the last step. A guess made on time gets 0.5; never responding
        gets 0. Outputs may be values, probabilities or logits.
        """
        actions = self._checked(outputs, trials).argmax(axis=2)
        held = self._held_until(trials.epochs["response"][:, 0], actions == 0)
        return held & (at_last_step(actions, trials) == trials.conditions["choice"])

    def _choose(self, script: Script, first: Array) -> None:
        choice = 2 - first
        self._ask(script, choice, ONE_HOT[0], ONE_HOT.take(choice, axis=0))


def _opposed(lead: Array) -> Array:
    """Return a pair of channels, 0.5 + lead and 0.5 - lead."""
    return 0.5 + lead[:, None] * (1, -1)


@dataclass(frozen=True, kw_only=True)
class PerceptualDecision(ChoiceTask):
    """Inputs: fixation, 0.5 + c/200 and 0.5 - c/200. Choose the larger channel.

    Conditions: `coherence` (c, in percent; positive favours choice 1) and `choice`.

    Attributes:
        coherences: The sizes of c. Its sign is random, and at 0 so is the correct choice.
    """

    shown: tuple[str, ...] = field(default=("stimulus",), metadata=DEFINING)
    coherences: tuple[float, ...] = (0.0, 6.4, 12.8, 25.6, 51.2)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "coherences", as_levels("coherences", self.coherences, 100))

    @property
    def stimulus_inputs(self) -> slice:
        return slice(1, 3)

    def write(self, script: Script, draw: Draws) -> None:
        coherence = self._coherence(draw, "coherence")
        script.show(self.shown, self.stimulus_inputs, _opposed(coherence / 200))
        script.conditions.update(coherence=coherence)
        self._choose(script, favours_first(draw, coherence))

    def _coherence(self, draw: Draws, name: str) -> Array:
        return draw.number(name, draw_signed(draw, self.coherences), -100, 100)


@dataclass(frozen=True, kw_only=True)
class ContextDecision(PerceptualDecision):
    """Inputs: fixation, two pairs of channels, and two cues, of which one names the relevant pair.

    Conditions: `context` (1 or 2), `coherence1` and `coherence2`; and from those `coherence` (the
    relevant one), `irrelevant_coherence` and `choice`. Ignoring the cue gets at most 0.75.
    """

    coherences: tuple[float, ...] = (5.0, 15.0, 50.0)

    @property
    def n_inputs(self) -> int:
        return 7

    @property
    def stimulus_inputs(self) -> slice:
        return slice(1, 5)

    def write(self, script: Script, draw: Draws) -> None:
        context = draw.label("context", (1, 2))
        first, second = self._coherence(draw, "coherence1"), self._coherence(draw, "coherence2")
        script.show(self.shown, slice(1, 3), _opposed(first / 200))
        script.show(self.shown, slice(3, 5), _opposed(second / 200))
        script.inputs[np.arange(draw.trials), :-1, 4 + context] = 1
        relevant = np.where(context == 1, first, second)
        script.conditions.update(
            context=context,
            coherence1=first,
            coherence2=second,
            coherence=relevant,
            irrelevant_coherence=np.where(context == 1, second, first),
        )
        self._choose(script, favours_first(draw, relevant))


@dataclass(frozen=True, kw_only=True)
class MatchToSample(ChoiceTask):
    """Inputs: fixation and one channel per stimulus. Choice 1 is "same", and 2 is "different".

    Conditions: `sample` (from 0) and `match` (0 or 1); and from those `test` and `choice`.

    Attributes:
        stimuli: How many there are. Half the trials match, whatever their number.
    """

    stimuli: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("stimuli", self.stimuli, least=2)

    @property
    def stimulus_inputs(self) -> slice:
        return slice(1, 1 + self.stimuli)

    def write(self, script: Script, draw: Draws) -> None:
        sample, match = draw.label("sample", range(self.stimuli)), draw.label("match", (0, 1))
        channels = np.arange(self.stimuli)
        test = np.where(match, sample, (sample + draw.pick(channels[1:])) % self.stimuli)
        script.show(["stimulus"], self.stimulus_inputs, sample[:, None] == channels)
        script.show(["stimulus2"], self.stimulus_inputs, test[:, None] == channels)
        script.conditions.update(sample=sample, match=match, test=test)
        self._choose(script, match)


@dataclass(frozen=True, kw_only=True)
class DelayedComparison(ChoiceTask):
    """Two frequencies come in turn. Choice 1 is "the first was higher".

    Inputs: fixation, a channel that rises from 0 to 1 over the range of frequencies, and one that
    falls. Conditions: `f1` and `f2`, and from those `choice`. With the default pairs, either
    frequency alone gets 0.7.

    Attributes:
        pairs: The frequencies that are compared. Each pair comes in either order.
    """

    pairs: tuple[tuple[float, float], ...] = ((18, 10), (22, 14), (26, 18), (30, 22), (34, 26))

    def __post_init__(self) -> None:
        super().__post_init__()
        pairs = as_numbers("pairs", self.pairs, np.float64)
        paired = pairs.ndim == 2 and pairs.shape[1] == 2 and (pairs[:, 0] != pairs[:, 1]).any()
        require(paired, "pairs", "pairs of frequencies, at least one of them unequal", self.pairs)
        require_finite("pairs", pairs)
        object.__setattr__(self, "pairs", tuple(map(tuple, pairs.tolist())))

    @property
    def stimulus_inputs(self) -> slice:
        return slice(1, 3)

    def write(self, script: Script, draw: Draws) -> None:
        ordered = np.array([*self.pairs, *(pair[::-1] for pair in self.pairs)])
        low, high = min(map(min, self.pairs)), max(map(max, self.pairs))
        first, second = draw.pick(ordered).T
        f1, f2 = draw.number("f1", first, low, high), draw.number("f2", second, low, high)
        for epoch, frequency in (("stimulus", f1), ("stimulus2", f2)):
            lead = (frequency - (low + high) / 2) / (high - low)
            script.show([epoch], self.stimulus_inputs, _opposed(lead))
        script.conditions.update(f1=f1, f2=f2)
        self._choose(script, favours_first(draw, f1 - f2))
