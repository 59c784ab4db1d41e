"""The table of `b2m study mosaics` on real data: photos of scenes with a pretrained network, and Bibtex with an MLP.

The pretrained network is not tuned. Its pooled output is computed once, and each round trains one hidden layer on top
of that, as it does on Bibtex's words. Runs that --out holds are not done again.
"""

import argparse
import sys
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import protocol
import torch
from torch import nn

from b2m_torch import MultiLabelDataset, run_study
from b2m_torch.data.images import read_image
from b2m_torch.studies.statistics import METHOD, by_run, mean_and_margin

MEASURES = {"macro_ap": "Macro AP", "log_loss": "Log loss", "calibration_error": "Calibration error"}
TRUNK = "microsoft/resnet-18"
IMAGES_AT_ONCE = 16


def mlp(n_features: int) -> nn.Module:
    return nn.Sequential(nn.Linear(n_features, 128), nn.ReLU(), nn.Dropout(0.2))


def read_scenes(folder: Path, out: Path) -> MultiLabelDataset:
    """From a folder whose items.csv has the columns image and labels."""
    items = pd.read_csv(folder / "items.csv")
    labels = items["labels"].str.get_dummies(";")
    cache = out / f"{folder.resolve().name}-{TRUNK.replace('/', '-')}.npy"
    if not cache.exists():
        out.mkdir(parents=True, exist_ok=True)
        np.save(cache, trunk_outputs([folder / name for name in items["image"]]))
    return MultiLabelDataset(np.load(cache), labels.to_numpy(), list(labels), name="scenes")


@torch.no_grad()
def trunk_outputs(paths: list[Path]) -> np.ndarray:
    """(N, 512), for images that are prepared as for ImageNet, but squeezed and not cropped."""
    from transformers import AutoModel

    trunk = AutoModel.from_pretrained(TRUNK).eval()
    mean = torch.tensor([0.485, 0.456, 0.406])
    deviation = torch.tensor([0.229, 0.224, 0.225])
    outputs = []
    for start in range(0, len(paths), IMAGES_AT_ONCE):
        images = [read_image(path).resize((224, 224)) for path in paths[start : start + IMAGES_AT_ONCE]]
        pixels = (torch.from_numpy(np.stack(images)) / 255 - mean) / deviation
        outputs.append(trunk(pixels.permute(0, 3, 1, 2)).pooler_output.flatten(1))
    return torch.cat(outputs).numpy()


def study_of(datasets: list[MultiLabelDataset], seeds: list[int], names: list[str] | None) -> dict[str, Any]:
    """The study of mosaics, with other data and another network."""
    study = tomllib.loads(files("b2m_torch.studies").joinpath("mosaics.toml").read_text())
    methods = [method | {"network": mlp} for method in study["methods"] if not names or method["name"] in names]
    if study["reference"] not in [method["name"] for method in methods]:
        del study["reference"]
    changes = {"datasets": datasets, "methods": methods, "seeds": seeds, "max_pool": protocol.MAX_POOL}
    return study | changes | {"title": "Active learning with networks, on real data"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=Path, help="the collection's folder")
    parser.add_argument("--bibtex", help="its ARFF file, or the name bibtex to download it")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2, 3, 4])
    parser.add_argument("--methods", nargs="+", help="names from mosaics.toml; by default all")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("b2m-study"))
    arguments = parser.parse_args()
    datasets = [read_scenes(arguments.scenes, arguments.out)] if arguments.scenes else []
    datasets += [protocol.read(arguments.bibtex)] if arguments.bibtex else []
    if not datasets:
        parser.error("Give --scenes, --bibtex or both.")

    study = study_of(datasets, arguments.seeds, arguments.methods)
    result = run_study(study, arguments.out, jobs=arguments.jobs, progress=lambda line: print(line, file=sys.stderr))
    mean, margin = mean_and_margin(by_run(result.table)[list(MEASURES)], METHOD)
    protocol.print_header(["Data", "Method", *MEASURES.values()])
    for row in mean.index:
        cells = [f"{mean.at[row, name]:.3f} ± {margin.at[row, name]:.3f}" for name in MEASURES]
        protocol.print_row(*row, *(cell.removesuffix(" ± nan") for cell in cells))
    if result.failures:
        raise SystemExit("\n".join(f"Failed: {run}: {cause}" for run, cause in result.failures.items()))


if __name__ == "__main__":
    main()
