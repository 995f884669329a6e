"""PNCC+ECA in its paper's own setting, on as few of EMO-DB's folds and epochs as a CPU can train.

    python benchmarks/pncc_eca_full_width.py DATA OUT [--epochs N] [--folds N]

It resumes fold by fold. `drivetone-export paper run pncc-eca --full` is the whole experiment, and needs a GPU.
"""

import argparse
from pathlib import Path

import numpy as np

from drivetone_export.papers.pncc_eca.corpus import emodb
from drivetone_export.papers.pncc_eca.intervals import in_percent
from drivetone_export.papers.pncc_eca.plan import chosen_plan
from drivetone_export.papers.pncc_eca.training import Setup
from drivetone_export.papers.pncc_eca.validation import Task, validate
from drivetone_export.papers.study import Study

STRETCH_EPOCHS = 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--epochs", type=int, default=180, help="the paper has 400 (default 180)")
    parser.add_argument("--folds", type=int, default=1, help="how many of three to run (default 1)")
    arguments = parser.parse_args()
    study, plan = Study(arguments.data, arguments.out), chosen_plan(quick=False, full=False)
    corpus = emodb(study)
    folds = corpus.shuffled_folds(plan.ablation_folds)[: arguments.folds]
    thinned, own = (
        validate(corpus, folds, Task(setup, watched=True)) for setup in (plan.setup, Setup(epochs=arguments.epochs))
    )
    rows = [
        (name, *in_percent(o.right[0]), *in_percent(o.right[0] - thinned.right[0]), 100 * o.right_at_best_epochs.mean())
        for name, o in (("thinned", thinned), ("the paper's", own))
    ]
    header = ("Setting", "Accuracy, %", "95% from", "to", "Change", "95% from", "to", "At the test folds' best epochs")
    study.table("pncc-eca-full-width", header, rows)
    right = (own.guesses_by_epoch == own.truth).mean(axis=1)
    stretches = np.split(np.arange(arguments.epochs), range(STRETCH_EPOCHS, arguments.epochs, STRETCH_EPOCHS))
    rows = [(at[-1] + 1, f"{own.losses[at].mean():.3f}", 100 * right[at].mean()) for at in stretches]
    study.table("pncc-eca-plateau", ("To epoch", "Mean training loss", "Mean accuracy, %"), rows)


if __name__ == "__main__":
    main()
