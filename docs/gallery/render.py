"""Write the gallery and its figures from the studies beside this file: `make gallery`.

A study that is missing is run first. To run one afresh, delete its folder.
"""

from pathlib import Path

from jinja2 import Template

from silico_env.evaluation.study import Study, judge, load_experiment, run_study
from silico_env.evaluation.study.registry import CIRCUIT_MODELS
from silico_env.evaluation.study.reporting import tally

HERE = Path(__file__).parent
LONGEST = 160  # characters of a statistic
TOPICS = {
    "learning": "Learning a task",
    "many_tasks": "Many tasks",
    "growth": "Growth and pruning",
    "metalearning": "Learning to learn",
    "disorders": "Disorders",
}
# The model that each experiment is about, and its code in agents/.
MODELS = {
    "cognitive-tasks": ("Rate RNN on cognitive tasks", "rate/network.py"),
    "dale": ("Dale's law", "rate/network.py"),
    "areas": ("Several areas", "rate/wiring.py"),
    "reward": ("Learning from reward", "reward/"),
    "force": ("FORCE", "force/network.py"),
    "motor-decoding": ("Muscle output, decoding", "force/network.py"),
    "population-structure": ("Low-rank RNN", "rate/network.py"),
    "maturation": ("Adolescent to adult", "rate/training.py"),
    "multitask": ("Clusters for many tasks", "rate/training.py"),
    "shared-dynamics": ("Shared attractors", "rate/network.py"),
    "forgetting": ("Continual learning", "rate/remedies.py"),
    "cascade-correlation": ("Cascade-correlation", "neurogenesis/cascade.py"),
    "gnarl": ("GNARL", "neurogenesis/gnarl.py"),
    "dual-memory": ("Growing dual memory", "neurogenesis/dual_memory.py"),
    "synapse-turnover": ("Synapse turnover", "attractor/turnover.py"),
    "prune-routing": ("Overproduce, then prune", "routing/"),
    "pvrnn-pruning": ("Pruned PV-RNN", "pvrnn/alterations.py"),
    "schema": ("Schemas", "metalearning/schema.py"),
    "structural-priors": ("Structural priors", "reward/meta_learner.py"),
    "maml": ("MAML, Meta-SGD, neuromodulators", "metalearning/"),
    "meta-rl": ("Meta-RL", "reward/meta_learner.py"),
    "dopamine-plasticity": ("Dopamine-gated plasticity", "metalearning/mushroom_body.py"),
    "perturbation": ("Perturbed circuits", "perturbations.py"),
    "overload": ("Memory overload", "attractor/hopfield.py"),
    "over-pruning": ("Over-pruning", "attractor/hopfield.py"),
    "compensation": ("Synaptic compensation", "attractor/hopfield.py"),
    "ei-sampling": ("E/I sampling, hypoprior", "sampling/"),
    "aberrant-precision": ("S-CTRNN", "sctrnn/network.py"),
    "autism-accounts": ("Three accounts of autism", "perturbations.py"),
}


def entry(name):
    study, experiment = Study(HERE / name), load_experiment(name, "quick")
    claims = judge(study, experiment).query("headline")
    claims["statement"] += claims["variant"].map(lambda variant: variant and f" ({variant})")
    # A claim of many parts has a statistic for each. The report shows those.
    claims["ours"] = claims["ours"].where(claims["ours"].str.len() <= LONGEST, "see the report")
    cells = claims[["statement", "verdict", "ours"]].replace(r"([|*])", r"\\\1", regex=True)
    remarks = HERE / name / "remarks.txt"
    counts = {word: len(numbers) for word, numbers in tally(claims).items() if numbers}
    return {
        "name": name,
        "model": MODELS[name],
        "study": study,
        "experiment": experiment,
        "claims": "\n".join("| " + " | ".join(row) + " |" for row in cells.to_numpy()),
        "tally": ", ".join(f"{counts[word]} {word}" for word in sorted(counts, reverse=True)),
        "remarks": remarks.read_text(encoding="utf-8").strip() if remarks.exists() else "",
    }


def page(entries):
    text = (HERE / "index.md.jinja").read_text(encoding="utf-8")
    template = Template(text, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    return template.render(topics=entries)


def entries():
    return {TOPICS[topic]: list(map(entry, names)) for topic, names in CIRCUIT_MODELS.items()}


if __name__ == "__main__":
    for name in MODELS:
        run_study(load_experiment(name, "quick"), HERE / name)
    topics = entries()
    (HERE / "index.md").write_text(page(topics), encoding="utf-8")
    for found in (each for topic in topics.values() for each in topic):
        figure = found["experiment"].figures[0].draw(found["study"])
        figure.savefig(HERE / found["name"] / "figure.png", dpi=80)
