"""Training and scoring one network method with one seed."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
from pydantic import ValidationError

from robustcli.data.image_sets import find_image_set
from robustcli.errors import InputError
from robustcli.files import write_text
from robustcli.nets.batches import as_examples
from robustcli.nets.checkpoint import load_model
from robustcli.nets.cost import estimate_seconds
from robustcli.nets.devices import describe, find_device, training_dtype
from robustcli.nets.evaluation import Progress, evaluate
from robustcli.nets.recipe import Recipe, Scoring
from robustcli.nets.training import Round, train
from robustcli.records.record import Job
from robustcli.records.stage import Epoch, Outcome, Stage
from robustcli.runner.images import load_whole, sizes
from robustcli.runner.methods import METHODS
from robustcli.runner.network_methods import NetworkMethod, checkpoint_folder
from robustcli.runner.site import Prepared, Site


def prepare(job: Job, site: Site) -> Prepared:
    """Load the data."""
    _use_threads(job, site)
    images = find_image_set(site.name_here(job.dataset))
    (recipe, scoring), device = _settings(job), find_device(site.device)
    fingerprint, (pixels, labels, classes), test = load_whole(images, site.store)
    if fingerprint != job.fingerprint:
        raise InputError(f"The data of {job.dataset} changed after the run began.")
    x, y = as_examples(test.pixels[: scoring.test_images], test.labels[: scoring.test_images])
    folder = site.folder / checkpoint_folder(job)
    common: dict[str, Any] = {"epsilon": job.epsilon, "seed": job.random_state, "device": device}

    def score(path: Path, settings: Scoring, on_progress: Progress) -> Outcome:
        """Scores are kept beside their checkpoint: a killed job may have spent hours on them."""
        stamp = sha256(f"{job.verifier_version} {settings.model_dump_json()}".encode() + path.read_bytes())
        saved = path.with_name(f"{path.stem}-scores-{stamp.hexdigest()[:8]}.json")
        with suppress(FileNotFoundError, ValidationError):
            return Outcome.model_validate_json(saved.read_bytes())
        began, model = perf_counter(), load_model(path, network=recipe.architecture)
        attacks = settings.model_dump(exclude={"test_images"})
        found = evaluate(model, x, y, **attacks, **common, on_progress=on_progress)
        outcome = Outcome.of(path.relative_to(site.folder).as_posix(), found.survivors, perf_counter() - began)
        write_text(saved, outcome.model_dump_json())
        return outcome

    def stage(done: Round, on_progress: Progress) -> Stage:
        brief = scoring.model_copy(update={"attacks": ["pgd20"], "autoattack_images": None})
        is_final = done.iteration == recipe.rounds
        best = score(done.best, scoring if is_final else brief, on_progress)
        last = best if done.last == done.best else score(done.last, brief, on_progress)
        best, last = best if is_final else best.briefly(), last.briefly()
        history = [Epoch(**epoch) for epoch in done.history]
        return Stage(iteration=done.iteration, epoch=done.epoch, history=history, best=best, last=last)

    def work(seconds: Callable[[], float], on_progress: Progress) -> dict[str, object]:
        rounds = train(recipe, pixels, labels, classes=classes, folder=folder, on_progress=on_progress, **common)
        stages = [stage(done, on_progress) for done in rounds]
        precision = str(training_dtype(recipe.precision, device)).removeprefix("torch.")
        return {
            "stages": stages,
            "metrics": {"classes": len(classes)},
            "device": f"{describe(device)}, trained in {precision}",
        }

    return work


def estimate(job: Job, site: Site) -> float:
    """Roughly how many seconds the whole job takes there."""
    _use_threads(job, site)
    images = find_image_set(job.dataset)
    n_train, n_test, n_classes = sizes(images)
    return estimate_seconds(*_settings(job), images.shape, n_classes, n_train, n_test, find_device(site.device))


def _use_threads(job: Job, site: Site) -> None:
    """A small network's operations are so short that, on a busy machine, two threads mostly wait for each other."""
    torch.set_num_threads(1 if job.parameters["network"].startswith("small-cnn") else site.threads)


def _settings(job: Job) -> tuple[Recipe, Scoring]:
    method = METHODS[job.method]
    assert isinstance(method, NetworkMethod)
    return method.settings(job.parameters, mirrored=find_image_set(job.dataset).mirrored)
