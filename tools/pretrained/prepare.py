"""Downloads or exports one case: `python -m pretrained.prepare FOLDER`, named after the case."""

import sys
import warnings
from pathlib import Path

from pretrained.cases import Case


def prepare(case: Case) -> None:
    case.folder.mkdir(parents=True, exist_ok=True)
    model, _, exporter = case.folder.name.partition("-")
    if not exporter:
        from pretrained import ready_made

        getattr(ready_made, model)(case)
        return

    import torch

    from pretrained import exported

    with torch.no_grad():
        getattr(exported, model)(case, exporter)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    prepare(Case(Path(sys.argv[1])))
