"""`robust-boost attack`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robustcli.attacks import ATTACKS, FEWEST_CLASSES_FOR_DLR, NOT_STANDARD
from robustcli.cli.common import DataDir, Device, DeviceName, stderr
from robustcli.errors import InputError

if TYPE_CHECKING:
    from robustcli.nets.evaluation import Evaluation


def attack(
    checkpoint: Annotated[Path, typer.Argument(metavar="CHECKPOINT", help="A .pt file that `run` wrote.")],
    dataset: Annotated[str, typer.Option(metavar="NAME", help="Attack its test images.")],
    attacks: Annotated[
        list[str] | None,
        typer.Option(
            "--attack",
            metavar="NAME",
            help=f"One of {', '.join(ATTACKS)}. Repeatable.",
            show_default="all",
        ),
    ] = None,
    epsilon: Annotated[
        str | None, typer.Option(metavar="RADIUS", help="Such as 8/255.", show_default="that of the training")
    ] = None,
    images: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only the first N test images.", show_default="all")
    ] = None,
    autoattack_images: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Of those, only the first N for AutoAttack.")
    ] = None,
    network: Annotated[
        str | None, typer.Option(metavar="MODULE:CLASS", help="Your own network, if the checkpoint holds one.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32, help="Of the attacks' random starts.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    device: Device = DeviceName.AUTO,
    data_dir: DataDir = None,
) -> None:
    """Score a network's checkpoint under attack."""
    from robustcli.data.image_sets import find_image_set
    from robustcli.nets import require_torch
    from robustcli.nets.recipe import attacks_named, read_epsilon
    from robustcli.runner.kinds import dataset_name

    chosen, found = attacks_named(attacks or ATTACKS), find_image_set(dataset_name(dataset))
    radius = None if epsilon is None else read_epsilon(epsilon)
    require_torch()

    from robustcli.cli.fetch_data import fetch_for
    from robustcli.cli.progress import bars, show_stage
    from robustcli.data.store import Store
    from robustcli.nets.batches import as_examples
    from robustcli.nets.checkpoint import read_checkpoint
    from robustcli.nets.devices import find_device
    from robustcli.nets.evaluation import evaluate
    from robustcli.runner.images import load_images

    sys.path.append(str(Path.cwd()))  # for a user's network
    saved, store, place = read_checkpoint(checkpoint), Store(data_dir), find_device(str(device))
    model, radius = saved.to_model(network), (saved.epsilon or found.epsilon) if radius is None else radius
    fetch_for([found], store)
    pixels, labels, classes = load_images(found, store, train=False)
    if (found.shape, classes) != (saved.shape, saved.classes):
        raise InputError(
            f"{checkpoint} takes images of shape {saved.shape} in the classes {saved.classes!r:.100}, and {found.name} "
            f"has {found.shape} and {classes!r:.100}. Name the dataset that it was trained on; "
            f"for a folder, folder{saved.shape[1]}:PATH."
        )
    with bars(disable=not stderr.is_terminal) as progress:
        bar = progress.add_task("", total=1, count="")

        def show(stage: str, share: float) -> None:
            if show_stage(progress, bar, stage, share) and not stderr.is_terminal:
                stderr.print(f"Running {stage}")

        result = evaluate(
            model,
            *as_examples(pixels[:images], labels[:images]),
            epsilon=radius,
            attacks=chosen,
            autoattack_images=autoattack_images,
            device=place,
            seed=seed,
            on_progress=show,
        )
    standard = len(classes) >= FEWEST_CLASSES_FOR_DLR
    if as_json:
        print(json.dumps({"dataset": found.name, "epsilon": radius, **_summary(result, standard_autoattack=standard)}))
        return
    print(
        f"{len(saved.members)} member(s) on {found.name}, ε = {radius * 255:.4g}/255. Accuracy, with its 95% interval:"
    )
    _print_accuracies(result, standard_autoattack=standard)


def _summary(result: "Evaluation", *, standard_autoattack: bool) -> dict[str, object]:
    counts = {name: len(flags) for name, flags in result.survivors.items()}
    summary: dict[str, object] = {"test_images": counts["clean"], **result.accuracies}
    summary |= {f"{name}_images": counts[name] for name in ("autoattack", "worst") if name in counts}
    if "autoattack" in counts:
        summary["standard_autoattack"] = standard_autoattack
    return summary


def _print_accuracies(result: "Evaluation", *, standard_autoattack: bool) -> None:
    from scipy.stats import binomtest

    for name, flags in result.survivors.items():
        low, high = binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
        print(f"{name:<11}{flags.mean():7.2%}  ({low:.1%} to {high:.1%}) on {len(flags)} images")
    print("worst counts an error under any attack that was run. Attacks prove nothing: a stronger one may find more.")
    if "autoattack" in result.survivors and not standard_autoattack:
        print(NOT_STANDARD)
