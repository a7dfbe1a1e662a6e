"""Every example in the README and the docs, offline.

A page's blocks run in order, in a folder that holds only a clone's `data/` and the blocks whose first line names a
file, such as `# mine.yaml`. Python blocks run. YAML blocks are loaded by the reader of their kind. In shell blocks,
`python -c` and `robust-boost` run, but for what is too long or needs a network, a cluster or a GPU:

- `run` of a bundled experiment of trees gets `--dry-run`.
- The real command line only parses `fetch-data`, `attack`, `run` of networks or with `--scheduler`, and `table` and
  `report` of a folder that the page has therefore not made.
- Python that starts a Slurm or Kubernetes cluster is only compiled.
- `OTHER_PROGRAMS` are left alone.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from typer.main import get_command

from robustcli import ThreatModel
from robustcli.cli import app, main
from robustcli.runner import own
from robustcli.runner.experiment import bundled_experiments, find_experiment, read_experiment
from robustcli.runner.published import read_published
from robustcli.strict_yaml import parse_yaml

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
OTHER_PROGRAMS = {"make", "pip", "docker", "dask", "openssl", "python"}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Do what a page says, and return the names that its Python leaves."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROBUST_BOOST_IN_PROCESS", "1")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", [])
    shutil.copytree(ROOT / "data", "data")

    def follow(page):
        blocks, names = BLOCK.findall((ROOT / page).read_text("utf-8")), {}
        for _, text in blocks:
            if file := re.match(r"# (\w+\.\w+)\n", text):
                Path(file[1]).write_text(text, "utf-8")
        for language, text in blocks:
            if language == "python":
                run_python(text, page, names)
            else:
                {"sh": run_shell, "yaml": load_yaml, "csv": load_csv, "text": run_prompts, "": run_prompts}[language](
                    text
                )
        return names

    yield follow
    own._load.cache_clear()
    sys.modules.pop("mine", None)


def run_python(text, page, names):
    code = compile(text, page, "exec")
    if not re.search(r"dask_jobqueue|dask_kubernetes", text):
        for optional in {"torch", "xgboost", "lightgbm"} & set(code.co_names):
            pytest.importorskip(optional)
        exec(code, names)


def load_yaml(text):
    (path := Path("block.yaml")).write_text(text, "utf-8")
    keys = parse_yaml(text, "the block").keys()
    if "methods" in keys:
        read_experiment(path)
    elif keys != {"distributed"}:  # dask's own settings
        ThreatModel.from_file(path)


def load_csv(text):
    Path("block.csv").write_text(text, "utf-8")
    assert read_published(["block.csv"], Path())


def run_prompts(text):
    run_shell("\n".join(re.findall(r"^\$ (.*)", text, re.M)))


def run_shell(text):
    for line in filter(str.strip, text.replace("\\\n", " ").splitlines()):
        program, *arguments = shlex.split(re.sub(r"^(\w+=\S* )+", "", line), comments=True) or ["make"]
        if program == "robust-boost":
            run_command(*arguments)
        elif (program, *arguments[:1]) == ("python", "-c"):
            exec(arguments[1], {})
        else:
            assert program in OTHER_PROGRAMS, line


def run_command(name, *arguments):
    given = get_command(app).commands[name].make_context(name, list(arguments)).params
    if name in ("fetch-data", "attack") or not all(Path(folder).is_dir() for folder in given.get("folders", ())):
        return
    if name == "run":
        if read_experiment(find_experiment(given["experiment"])).kind == "networks" or given["scheduler"]:
            return
        arguments += ("--dry-run",) * (given["experiment"] in bundled_experiments())
    sys.argv = ["robust-boost", name, *arguments]
    with pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code == 0, shlex.join(sys.argv)


@pytest.mark.parametrize("page", [page for page in PAGES if page not in ("README.md", "docs/networks.md")])
def test_the_examples_run(follow, page):
    follow(page)


def test_the_examples_of_networks_run(follow):
    assert len(follow("docs/networks.md")["net"].members) == 2


def test_the_readme_runs_and_its_attacks_are_real(follow):
    names = follow("README.md")
    result = names["result"]
    assert 0.5 < result.robust_accuracy < result.accuracy
    assert_array_equal(names["model"].predict(result.adversarial[result.broken]), 1 - names["y_test"][result.broken])


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text("utf-8")):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text("utf-8")), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], file
