"""`fit`, `report` and `evaluate`: the commands that read a target."""

import os
from typing import Any

import bosky
from bosky._cli import display
from bosky._cli.datasets import read_test_dataset
from bosky._cli.messages import Notes, UsageError, name_write_errors, quote
from bosky._cli.settings import FileOptions, get_file_name
from bosky._cli.training import TrainingResult, score_latest_rows, train_forest
from bosky._evaluation import evaluate, evaluate_stored_oob, find_data_warnings
from bosky._training_record import TrainingRecord
from bosky.inspection import unbiased_importance

_TOP_COLUMN_COUNT = 10


def run_fit(output: str | None, as_json: bool, progress: bool | None, **arguments: Any) -> None:
    result = train_forest(progress=progress, as_json=as_json, **arguments)
    forest, dataset, test = result.forest, result.dataset, result.test
    scores = evaluate_stored_oob(forest, dataset.X, dataset.y, dataset.weights)
    test_scores = evaluate(forest, test.X, test.y, test.weights) if test else None
    latest = score_latest_rows(result)
    importances = unbiased_importance(forest, *result.fit_arguments, progress=progress)
    ranking = [
        {"name": importances.names[index], "importance": float(importances.values[index])}
        for index in importances.order
    ]
    warnings = find_data_warnings(forest, *result.fit_arguments, **result.test_arguments)
    if output is not None:
        with name_write_errors(output):
            result.model.save(output)

    if as_json:
        results = {
            "out_of_bag": scores.describe(),
            "held_out": test_scores and test_scores.describe(),
            "latest_rows": latest and latest[1].describe() | {"column": latest[0]},
            "importances": ranking,
            "cautions": [each._asdict() | {"flatters": each.inflates_score} for each in warnings],
        }
        display.print_json(_summarize(result, output) | results)
        return
    display.print_scores(scores)
    if test_scores is not None:
        display.print_scores(test_scores)
    if latest is not None:
        display.print_scores(latest[1], f"Latest rows by {quote(latest[0])}")
        display.print_line("A forest fitted on the earlier rows predicted these, as in a forecast.")
    display.print_importances(ranking[:_TOP_COLUMN_COUNT])
    for warning in warnings:
        display.print_line()
        display.print_line(f"Warning: {warning.message}")
    display.print_line()
    display.print_line(f"Saved {output}." if output else "No model was saved; -o FILE saves one.")


def run_report(
    output: str, title: str | None, as_json: bool, progress: bool | None, **arguments: Any
) -> None:
    result = train_forest(progress=progress, as_json=as_json, **arguments)
    target = result.dataset.record.target
    page = bosky.report(
        result.forest,
        *result.fit_arguments,
        **result.test_arguments,
        test_weight=result.test.weights if result.test else None,
        title=title or f"{target} in {os.path.basename(get_file_name(arguments['data']))}",
        target=target,
        row_labels=result.dataset.row_numbers,
        notes=result.notes,
        progress=progress,
    )
    with name_write_errors(output):
        page.save(output)
    if as_json:
        display.print_json(_summarize(result, output))
    else:
        display.print_line()
        display.print_line(f"Wrote {output}.")


def run_evaluate(
    model_path: str,
    data: str,
    target: str | None,
    weights: str | None,
    as_json: bool,
    options: FileOptions,
    jobs: int | None,
) -> None:
    model, notes = bosky.load(model_path, jobs), Notes()
    record = TrainingRecord.read(model._core)
    if (target := target or record.target) is None:
        raise UsageError(f"{model_path} does not record the name of its target. Pass --target.")
    dataset, fit_dataset = read_test_dataset(model, data, target, weights, options, notes)
    scores = None
    if fit_dataset is not None:
        scores = evaluate(model, dataset.X, dataset.y, fit_dataset.weights, fit_dataset.groups)
    if scores is None or scores.kind == "held-out":
        scores = evaluate(model, dataset.X, dataset.y, dataset.weights)
    if scores.kind == "out-of-bag":
        notes.add(f"{get_file_name(data)} has the training rows, so they are scored out of bag.")
    if as_json:
        facts = {"target": target, "task": model.task, "n_without_target": dataset.unlabeled_count}
        results = {"held_out": scores.describe(), "notes": notes}
        if scores.kind == "out-of-bag":
            results["out_of_bag"] = results["held_out"]
        display.print_json(facts | results)
    else:
        display.print_line(f"Task: {model.task} of {quote(target)}")
        display.print_scores(scores)


def _summarize(result: TrainingResult, output: str | None) -> dict[str, Any]:
    dataset, parameters = result.dataset, result.forest.get_params()
    return {
        "task": dataset.task,
        "target": dataset.record.target,
        "n_rows": len(dataset.y),
        "n_without_target": dataset.unlabeled_count,
        "columns": dataset.columns,
        "n_trees": result.model.n_trees,
        "parameters": {name: parameters[name] for name in parameters if name != "verbose"},
        "notes": result.notes,
        "output": output,
    }
