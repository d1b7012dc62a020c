"""Records on the CPU the tables that need trained weights, for machines that cannot download them.

python tools/record_trained.py 14    GPT-2's accuracy, with simulated kernels: it takes minutes
python tools/record_trained.py 18    flan-t5-small's range
python tools/record_trained.py 22    SmolLM2's answers, perplexities and activations: minutes too

It runs the module's own cells, up to its last such table, at the sizes that a GPU gets.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from course_utils.measure.recording import recording_path

MODULES = Path(__file__).resolve().parent.parent / "notebooks"
# For each module: the variable that holds its model, and what gives a CPU the GPU's sizes.
MODELS = {
    "14": ("gpt2", {"machine.pick(cpu=small, ": "machine.pick(cpu=full, "}),
    "18": ("t5", {}),
    "22": ("model", {}),
}
RECORD = """
def record(name, experiment, needs=()):
    assert {model}.trained, {model}
    table = experiment()
    measure.save(table, {folder!r} + f"/{{name}}.json")
    return table
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("module", choices=MODELS)
    number = parser.parse_args().module
    [path], (model, changes) = MODULES.glob(f"{number}_*.ipynb"), MODELS[number]
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]

    def holding(text: str) -> list[int]:
        found = [i for i, cell in enumerate(cells) if text in cell.source]
        return found or sys.exit(f"{path.name} no longer holds {text!r}. Update MODELS.")

    last = holding(f"{model}.live_or_recorded(")[-1]
    for old, new in {**changes, f"{model}.live_or_recorded(": "record("}.items():
        for i in holding(old):
            cells[i].source = cells[i].source.replace(old, new)
    with tempfile.TemporaryDirectory() as folder:
        record = nbformat.v4.new_code_cell(RECORD.format(model=model, folder=folder))
        notebook.cells = [record, *cells[: last + 1]]
        NotebookClient(notebook, timeout=3600).execute(cwd=MODULES, env={**os.environ, "COURSE_GPU": "none"})
        for recording in sorted(Path(folder).iterdir()):
            recording_path(recording.stem).parent.mkdir(exist_ok=True)
            print(shutil.copy(recording, recording_path(recording.stem)))


if __name__ == "__main__":
    main()
