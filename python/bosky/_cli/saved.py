"""`info` and `export`: the commands that take only a saved model."""

from bosky._cli import display
from bosky._cli.messages import name_write_errors
from bosky._files import replace_atomically
from bosky._model import load
from bosky._training_record import TrainingRecord


def run_info(model_path: str, as_json: bool) -> None:
    model = load(model_path)
    target = TrainingRecord.read(model._core).target
    description = {"target": target, "calibrated": model.is_calibrated} | model.describe()
    if as_json:
        display.print_json(description)
    else:
        display.print_model(description)


def run_export(model_path: str, output: str, as_json: bool) -> None:
    graph = load(model_path).to_onnx()
    with name_write_errors(output), replace_atomically(output) as temporary_path:
        temporary_path.write_bytes(graph.SerializeToString())
    if as_json:
        inputs, outputs = ([x.name for x in xs] for xs in (graph.graph.input, graph.graph.output))
        display.print_json({"output": output, "inputs": inputs, "outputs": outputs})
    else:
        display.print_line(f"Wrote {output}.")
