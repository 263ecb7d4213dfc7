"""A study's report: each claim beside what the table says about it."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import matplotlib.pyplot as plt
import pandas as pd

from silico_env.checks import require
from silico_env.evaluation.page import embed, render
from silico_env.evaluation.study.experiment import Claim, Experiment, Outcome, Plot, Verdict
from silico_env.evaluation.study.folder import Study, write_text
from silico_env.evaluation.study.manifest import require_same_design
from silico_env.evaluation.study.progress import last_line
from silico_env.evaluation.study.registry import BUILT_IN, is_toml, load_experiment

REPORT, VERDICTS = "report.html", "verdicts.csv"
VERDICT_COLUMNS = [
    "claim",
    "statement",
    "variant",
    "headline",
    "verdict",
    "provisional",
    "published",
    "ours",
    "reasons",
]

T = TypeVar("T")


def report(folder: str | os.PathLike[str], experiment: Experiment | None = None) -> Path:
    """Write report.html and verdicts.csv from the table in `folder`, and return the first.

    Nothing is trained, and a run may be under way. Pass `experiment` unless it is built in or
    comes from a TOML file.
    """
    study = Study(folder)
    experiment = experiment or _experiment_of(study)
    verdicts = judge(study, experiment)
    page = render(
        "study.html",
        title=experiment.name + (f" ({experiment.preset})" if experiment.preset else ""),
        experiment=experiment,
        study=study,
        claims=[rows.to_dict("records") for _, rows in verdicts.groupby("claim", sort=False)],
        tally=tally(verdicts),
        figures=[_draw(plot, study) for plot in experiment.figures],
        missing=study.table.query("value.isna()").groupby("measure").size().to_dict(),
        last_line=last_line,
    )
    verdicts["reasons"] = verdicts["reasons"].map(" | ".join)
    write_text(study.folder / VERDICTS, verdicts.to_csv(index=False, lineterminator="\n"))
    write_text(study.folder / REPORT, page)
    return study.folder / REPORT


def judge(study: Study, experiment: Experiment) -> pd.DataFrame:
    """One row for each claim and variant of its analysis."""
    require_same_design(study.manifest, experiment, study.folder)
    table = study.table
    rows = [
        {
            "claim": claim.number,
            "statement": claim.statement,
            "variant": variant,
            "headline": index == 0,
            "verdict": verdict.outcome,
            "provisional": bool(study.unfinished),
            "published": claim.published,
            "ours": verdict.statistic,
            "reasons": verdict.reasons,
        }
        for claim in experiment.claims
        for index, (variant, verdict) in enumerate(_variants(claim, table, study).items())
    ]
    return pd.DataFrame(rows, columns=VERDICT_COLUMNS)


def tally(verdicts: pd.DataFrame) -> dict[str, list[Any]]:
    """The claims of `judge`'s table that have each headline verdict."""
    headline = verdicts[verdicts["headline"].astype(bool)]
    return {o: headline.loc[headline["verdict"] == o, "claim"].tolist() for o in get_args(Outcome)}


def _experiment_of(study: Study) -> Experiment:
    source = study.manifest["source"]
    # A folder may come from anyone, so its manifest is not allowed to choose what is imported.
    if source not in BUILT_IN and not is_toml(source):
        raise ValueError(
            f"{study.folder} holds {source!r}, which is not built in. Say where it is defined: "
            "`--experiment module:attribute`, or `report(folder, experiment)` in Python"
        )
    return load_experiment(source, None if is_toml(source) else study.manifest["preset"])


def _variants(claim: Claim, table: pd.DataFrame, study: Study) -> Mapping[str, Verdict]:
    # A copy, so that a rule that edits the table cannot change the next claim's verdict.
    result, obstacle = _if_possible(lambda: claim.rule(table.copy()), study)
    if obstacle:
        return {"": Verdict("inconclusive", reasons=(obstacle,))}
    variants: Any = {"": result} if isinstance(result, Verdict) else result
    verdicts = list(variants.values()) if isinstance(variants, Mapping) else []
    holds = verdicts and all(isinstance(verdict, Verdict) for verdict in verdicts)
    require(holds, f"the rule of claim {claim.number}", "a Verdict or a dict of them", result)
    return variants


def _draw(plot: Plot, study: Study) -> dict[str, Any]:
    figure, obstacle = _if_possible(lambda: plot.draw(study), study)
    if figure is None:
        return {"plot": plot, "image": None, "why": obstacle or "its data are not in the folder"}
    image = embed(figure)
    plt.close(figure)
    return {"plot": plot, "image": image}


def _if_possible(compute: Callable[[], T], study: Study) -> tuple[T | None, str]:
    """Rules and figures are written for the whole table, so only there is an error a fault."""
    if not study.rows:
        return None, "no trial has finished"
    try:
        return compute(), ""
    except Exception as error:
        if not study.unfinished:
            raise
        return None, f"it failed on the unfinished table ({type(error).__name__}: {error})"
