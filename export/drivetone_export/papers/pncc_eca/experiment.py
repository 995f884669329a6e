"""The paper's experiments: EMO-DB under its protocol and on unseen speakers, the ablations, and PNCC against MFCC."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import confusion_matrix

from drivetone_export.papers.classifier import unweighted_recall
from drivetone_export.papers.pncc_eca import plots, stages
from drivetone_export.papers.pncc_eca.corpus import Corpus, crema_d, emodb
from drivetone_export.papers.pncc_eca.intervals import in_percent
from drivetone_export.papers.pncc_eca.plan import Plan, chosen_plan
from drivetone_export.papers.pncc_eca.training import Setup
from drivetone_export.papers.pncc_eca.validation import Outcome, Task, validate
from drivetone_export.papers.study import Study

_SNRS_DB = (20, 10, 0)
_CONDITIONS = ("clean", *(f"{snr_db} dB" for snr_db in _SNRS_DB))
_TRIANGLES = "PNCC with MFCC's filters"
_BOUNDS = ("95% from", "95% to")
_QUICK_EPOCHS = 24  # enough to learn in the main result; the many variants need only run


def run(study: Study) -> None:
    plan, berlin = chosen_plan(study.quick, study.full), emodb(study)
    second = crema_d(study, plan.crema_d_clips)
    _stages(study, plan, berlin, second)
    _protocols(study, plan, berlin)
    _changes(study, "checks", plan, berlin, _checks(plan.setup, thinned=not (study.quick or study.full)))
    _in_noise(study, plan, berlin, second)
    filters_on_unseen_speakers(study, plan, second)
    _changes(study, "ablations", plan, berlin, _ablations(plan.setup))


def _stages(study: Study, plan: Plan, berlin: Corpus, second: Corpus) -> None:
    folds = {berlin: {"shuffled folds": berlin.shuffled_folds(plan.folds), stages.UNSEEN: berlin.speaker_folds()}}
    if not study.quick:
        taught = Corpus(study, second.name, [clip for clip in second.clips if clip.split == "train"])
        folds[taught] = {stages.UNSEEN: taught.speaker_folds()}
    stages.run(study, folds)


def _protocols(study: Study, plan: Plan, corpus: Corpus) -> None:
    task = Task(replace(plan.setup, epochs=_QUICK_EPOCHS) if study.quick else plan.setup, watched=True)
    shuffled = validate(corpus, corpus.shuffled_folds(plan.folds), task)
    unseen = validate(corpus, corpus.speaker_folds(), task)
    outcomes = {f"{plan.folds} shuffled folds": shuffled, "leave one speaker out": unseen}
    rows, confusions = [], []
    for (name, outcome), groups in zip(outcomes.items(), (None, unseen.speakers), strict=True):
        recall, best = 100 * unweighted_recall(outcome.truth, outcome.guesses[0]), outcome.right_at_best_epochs
        rows.append((name, len(outcome.truth), *in_percent(outcome.right[0], groups), recall, 100 * best.mean()))
        counts = confusion_matrix(outcome.truth, outcome.guesses[0])
        confusions += [(name, label, *row) for label, row in zip(corpus.labels, counts, strict=True)]
    header = ("Protocol", "Clips", "Accuracy, %", *_BOUNDS, "Unweighted recall, %", "At the test folds' best epochs, %")
    study.table("pncc-eca-emodb", header, rows)
    study.table("pncc-eca-confusions", ("Protocol", "Truth", *corpus.labels), confusions)
    study.plot("pncc-eca-learning", plots.learning_curves(outcomes))


def _in_noise(study: Study, plan: Plan, berlin: Corpus, second: Corpus) -> None:
    rows, outcomes = [], dict[str, dict[tuple[str, bool], Outcome]]()
    for corpus, folds in ((berlin, berlin.shuffled_folds(plan.ablation_folds)), (second, second.train_and_test())):
        runs = outcomes[corpus.name] = {
            (feature, noisy): validate(corpus, folds, Task(plan.setup, feature, noisy, _SNRS_DB))
            for feature in ("PNCC", "MFCC")
            for noisy in (False, True)
        }
        for noisy, trained in ((False, "clean"), (True, "in noise too")):
            pncc, mfcc = runs["PNCC", noisy], runs["MFCC", noisy]
            groups = pncc.speakers if corpus is second else None
            for condition, ours, theirs in zip(_CONDITIONS, pncc.right, mfcc.right, strict=True):
                figures = 100 * ours.mean(), 100 * theirs.mean(), *in_percent(ours - theirs, groups)
                rows.append((corpus.name, len(ours), trained, condition, *figures))
    header = ("Corpus", "Clips", "Trained", "Tested", "PNCC, %", "MFCC, %", "PNCC's lead", *_BOUNDS)
    study.table("pncc-eca-noise", header, rows)
    study.plot("pncc-eca-noise", plots.accuracy_in_noise(_CONDITIONS, outcomes))


def filters_on_unseen_speakers(study: Study, plan: Plan, corpus: Corpus) -> None:
    """Whether MFCC's filters would help `lite`, which trains in noise and hears strangers."""
    tasks = (Task(plan.setup, feature, True, _SNRS_DB) for feature in ("PNCC", _TRIANGLES))
    plain, changed = (validate(corpus, corpus.train_and_test(), task) for task in tasks)
    rows = [
        (condition, 100 * before.mean(), 100 * after.mean(), *in_percent(after - before, plain.speakers))
        for condition, before, after in zip(_CONDITIONS, plain.right, changed.right, strict=True)
    ]
    study.table("pncc-eca-filters", ("Tested", "PNCC, %", f"{_TRIANGLES}, %", "Change", *_BOUNDS), rows)


def _checks(setup: Setup, thinned: bool) -> dict[str, Task]:
    """How far luck moves a figure, what the filters give, and what the thinning costs."""
    tasks = {
        "another seed": Task(replace(setup, seed=1)),
        "MFCC": Task(setup, "MFCC", test_snrs_db=_SNRS_DB),  # the noise experiment's run
    }
    tasks |= {feature: Task(setup, feature) for feature in (_TRIANGLES, "MFCC from 200 Hz")}
    if thinned:
        tasks["twice the epochs"] = Task(replace(setup, epochs=2 * setup.epochs))
        tasks["full width"] = Task(replace(setup, width=1))
    return tasks


def _ablations(setup: Setup) -> dict[str, Task]:
    setups = {"no ECA": replace(setup, eca=False)}
    setups |= {f"{count} blocks": replace(setup, block_count=count) for count in (4, 3, 2)}
    setups |= {f"{seconds} s input": replace(setup, input_s=seconds) for seconds in (3, 2, 1)}
    return {name: Task(changed) for name, changed in setups.items()}


def _changes(study: Study, table: str, plan: Plan, corpus: Corpus, variants: dict[str, Task]) -> None:
    folds = corpus.shuffled_folds(plan.ablation_folds)
    tasks = {"unchanged": Task(plan.setup, test_snrs_db=_SNRS_DB)} | variants  # the noise experiment's run
    outcomes = {name: validate(corpus, folds, task) for name, task in tasks.items()}
    changes = np.array([in_percent(o.right[0] - outcomes["unchanged"].right[0]) for o in outcomes.values()])
    rows = []
    for (name, outcome), change in zip(outcomes.items(), changes, strict=True):
        size = sum(weights.numel() for weights in tasks[name].setup.network(len(corpus.labels)).parameters())
        rows.append((name, size, f"{outcome.losses[-1]:.2f}", 100 * outcome.right[0].mean(), *change))
    study.table(f"pncc-eca-{table}", ("Variant", "Parameters", "Last loss", "Accuracy, %", "Change", *_BOUNDS), rows)
    study.plot(f"pncc-eca-{table}", plots.changes(list(outcomes)[1:], changes[1:]))
