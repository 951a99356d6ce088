"""The `workbench` command: thin wrappers for a terminal or a batch job."""

import argparse
import ast
import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, cast

import workbench as wb
from workbench.cli import doctor, tutorials
from workbench.data.layout import LIVE_POINTS
from workbench.families.embedding.calls import compile_walks
from workbench.families.embedding.spec import MAIN_SETTINGS
from workbench.functions import echo
from workbench.io.questions import literal, reworded
from workbench.jobs.bars import wait_with_bar
from workbench.jobs.job import Request
from workbench.jobs.tasks import run_task, task
from workbench.maps.calls import compile_umap
from workbench.models.model import EXPORT
from workbench.models.spec import settings_of
from workbench.store.files import user_path
from workbench.store.user_files import is_output_of, new_file, writing
from workbench.units import counted

TAB = r"\t"  # a tab itself would be copied from a terminal as spaces
READING_FLAGS = ("valid", "test", "columns", "types", "directed", "format", "partitions", "memory")
TEXT_FLAGS = ("header", "delimiter", "comment", "encoding")
EXTENSION = re.compile(r"(?<=.)(\.[a-z][a-z0-9]*)?(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return options.command(options) or 0
    except wb.WorkbenchError as error:
        print(f"workbench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted. A run that has started goes on: see `workbench runs`.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="workbench", description="Train embeddings in supervised workers.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="train on the built-in WordNet graph, and draw its map")
    demo.add_argument("--epochs", type=int, default=12)
    demo.add_argument("--picture", default="wordnet-map.png", help="where to write the map (default: %(default)s)")
    demo.set_defaults(command=_demo)

    train = commands.add_parser("train", help="train on an edge list, and print the metrics")
    train.add_argument("edges", nargs="+", help="the training edges")
    for split in ("valid", "test"):
        train.add_argument(f"--{split}", type=_share_or_path, help="a file, or a share to hold out such as 0.05")
    train.add_argument("--columns", type=_list_or_literal, help="such as head,tail,None,weight")
    train.add_argument("--types", type=_list_or_literal, help="of the heads and the tails, such as user,item")
    train.add_argument("--directed", action=argparse.BooleanOptionalAction, help="whether an edge holds one way only")
    train.add_argument("--format", help="such as adjlist, where the file does not say")
    train.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether the first row is a header")
    train.add_argument("--delimiter", type=lambda text: text.replace(TAB, "\t"), help=f"such as ';' or '{TAB}'")
    train.add_argument("--comment", help="what starts a comment line, or '' for none")
    train.add_argument("--encoding")
    train.add_argument("--partitions", type=int)
    for name in MAIN_SETTINGS:
        own = settings_of(wb.Embedding)[name]
        kind, meaning = str if own.words else cast(type, own.kind), own.describe().replace("%", "%%")
        train.add_argument(f"--{name.replace('_', '-')}", type=kind, choices=own.words or None, help=meaning)
    train.add_argument("--name")
    train.add_argument("--memory", help="a cap, such as 2GB")
    train.add_argument("--threads", type=int)
    train.add_argument("--export", metavar="PATH", help="write the model here, as model.export does")
    train.set_defaults(command=_train)

    map_ = commands.add_parser("map", help="write the map of a file of vectors, as a page that works offline")
    map_.add_argument("file", help="anything that wb.read_vectors reads, such as .npy, word2vec text or an export")
    map_.add_argument("-o", "--output", metavar="PAGE", help="by default NAME-map.html, in this folder")
    map_.add_argument("--names", help="a file with a name on each line, or the column that has them")
    map_.add_argument("--no-names", dest="names", action="store_const", const=False, help="number the rows")
    map_.add_argument("--metadata", help="a table whose first column is the name")
    map_.add_argument("--key", type=_key, help="the array, or the columns, that the vectors are in")
    map_.add_argument("--color", help="the column to colour by at first")
    map_.add_argument("--points", type=int, help="how many to show; by default all, up to a million")
    map_.add_argument("--encoding")
    map_.add_argument("--memory", help="a cap for the import, such as 2GB")
    map_.set_defaults(command=_map)

    run = commands.add_parser("run", help="run a Python script in a worker, and end with its exit code")
    run.add_argument("--name")
    run.add_argument("--memory", help="a cap, such as 2GB")
    run.add_argument("--threads", type=int)
    run.add_argument("script", help="the options above go before it")
    run.add_argument("arguments", nargs=argparse.REMAINDER, help="the script's own")
    run.set_defaults(command=_run)

    runs = commands.add_parser("runs", help="list the runs, or stop or resume one")
    action = runs.add_mutually_exclusive_group()
    action.add_argument("--stop", metavar="RUN")
    action.add_argument("--resume", metavar="RUN")
    runs.set_defaults(command=_runs)

    course = commands.add_parser("tutorials", help="copy the course's notebooks into a folder")
    course.add_argument("folder", help="it is made if need be, and no file in it is replaced")
    course.add_argument("--fetch", action="store_true", help="also download their data, so that they need no network")
    course.set_defaults(command=_tutorials)

    check = commands.add_parser("doctor", help="report this machine's limits and the versions in use")
    check.add_argument("--warm", action="store_true", help="also compile what would be compiled on first use")
    check.set_defaults(command=_doctor)
    return parser


def _share_or_path(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _list_or_literal(text: str) -> object:
    """`a,,b`, or any list or dict as Python spells it."""
    if not text.startswith(("[", "{", "(")):
        return [None if word in ("", "None") else word for word in text.split(",")]
    try:
        return ast.literal_eval(text)
    except SyntaxError:
        raise ValueError(text) from None


def _key(text: str) -> object:
    return _list_or_literal(text) if "," in text or text.startswith("[") else text


def _as_flags(arguments: dict[str, Any]) -> str:
    def flag(name: str, value: Any) -> str:
        if isinstance(value, bool):
            return f"--{'no-' * (not value)}{name}"
        if (
            isinstance(value, list | tuple)
            and len(value) > 1
            and all(not word or str(word).isalnum() for word in value)
        ):
            value = ",".join("" if word is None else str(word) for word in value)
        text = value.replace("\t", TAB) if isinstance(value, str) else literal(value)
        return f"--{name}={shlex.quote(text)}"

    return " ".join(flag(name, value) for name, value in arguments.items())


@contextmanager
def _asking_in_flags() -> Iterator[None]:
    """A question's answers are spelt as flags. A reader's warnings are among its data's notes."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except wb.InputError as error:
        raise wb.InputError(reworded(str(error), _as_flags)) from None


def _print_reading(data: wb.Dataset) -> None:
    shown = repr(data)
    for note in data.notes:
        shown = shown.replace(note, reworded(note, _as_flags))
    print(shown)


def _demo(options: argparse.Namespace) -> None:
    picture = new_file(options.picture)
    with task("Preparing UMAP") as compiling:  # beside the training, if it has yet to be compiled
        compiling.start(Request(compile_umap([LIVE_POINTS]), threads=1))
        print(repr(graph := wb.datasets.wordnet()).partition("\n")[0])
        model = _finish(wb.train(graph, wb.Embedding(model="dot", lr=0.05, epochs=options.epochs), name="demo"), graph)
        for name in ("dog.n.01", "guitar.n.01", "paris.n.01", "coffee.n.01"):
            print(f"Nearest to {name}: {', '.join(model.neighbors(name, 5)['name'])}", flush=True)
        wait_with_bar(compiling)
    model.map().figure().savefig(picture, dpi=130)
    print(f"The map is in {picture}")


def _map(options: argparse.Namespace) -> None:
    source = user_path(options.file)
    writer = f"map of {source}"
    page = new_file(options.output or _default_page(source, writer))
    given = {name: getattr(options, name) for name in ("names", "metadata", "key", "encoding", "memory")}
    with _asking_in_flags():
        model = wb.read_vectors(options.file, **given)
    _print_reading(model.data)
    with writing(page, writer):
        model.map(options.points, color=options.color).to_html(page)
    print(f"The map is in {page}")


def _default_page(source: Path, writer: str) -> Path:
    """NAME-map.html, with a number if something other than this source's own page has that name."""
    name = source.name if source.is_dir() else EXTENSION.sub("", source.name)
    pages = (user_path(f"./{name}-map{'' if number == 1 else f'-{number}'}.html") for number in count(1))
    return next(page for page in pages if not page.exists() or is_output_of(page, writer))


def _train(options: argparse.Namespace) -> None:
    given = {name: value for name, value in vars(options).items() if value is not None}
    spec = wb.Embedding(**{name: given[name] for name in MAIN_SETTINGS if name in given})
    with _asking_in_flags():
        graph = wb.read_edges(options.edges, **{n: given[n] for n in READING_FLAGS + TEXT_FLAGS if n in given})
    _print_reading(graph)
    if options.export and user_path(options.export).is_file():
        new_file(options.export, writer=EXPORT)  # an input is refused before the training, not after it
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        run = wb.train(graph, spec, name=options.name, memory=options.memory, threads=options.threads)
    for warning in caught:
        print(f"workbench: {warning.message}".replace(" partitions=", " --partitions="), file=sys.stderr)
    model = _finish(run, graph)
    if options.export:
        print(f"Exported to {model.export(options.export)}")


def _finish(run: wb.Run, graph: wb.Graph) -> wb.Model:
    print(f"Run {run.id}, in {run.path}", flush=True)
    model = run.result()
    if "test" in graph.num_edges or "validation" in run.settings:
        split = "test" if "test" in graph.num_edges else "valid"
        print(f"Filtered ranks of the {split} edges:")
        for name, value in model.evaluate(split).items():
            print(f"  {name:<10} {value:,}" if isinstance(value, int) else f"  {name:<10} {value:,.3f}")
    if advice := run.settings.get("advice"):
        print(advice)
    return model


def _run(options: argparse.Namespace) -> int:
    run = wb.submit(
        options.script, *options.arguments, name=options.name, memory=options.memory, threads=options.threads
    )
    print(f"Run {run.id}, in {run.path}", file=sys.stderr, flush=True)
    state = echo.follow(run._job, with_traceback=True)
    if state.status == "finished":
        return 0
    print(f"workbench: {str(run.diagnosis or 'The script was stopped.').splitlines()[0]}", file=sys.stderr)
    code = state.verdict.get("exit_code") or 1
    return code if code > 0 else 128 - code  # a signal, as a shell gives it


def _runs(options: argparse.Namespace) -> None:
    if options.stop or options.resume:
        print(repr(wb.attach(options.stop).stop() if options.stop else wb.attach(options.resume).resume()))
    else:
        print(repr(wb.runs()))


def _tutorials(options: argparse.Namespace) -> None:
    folder, copied, differing = tutorials.copy(options.folder)
    print(f"Copied {counted(len(copied), 'file')} to {folder}", flush=True)
    if differing:
        print(f"Kept your own {', '.join(differing)}. For a fresh copy of one, move it away and run this again.")
    if options.fetch:
        tutorials.fetch(folder)
    quote = shlex.quote if os.name == "posix" else '"{}"'.format
    print(f"To begin: jupyter lab {quote(str(folder))}")


def _doctor(options: argparse.Namespace) -> None:
    for name, finding in doctor.examine().items():
        print(f"{name:<20} {finding}", flush=True)
    if options.warm:
        for call in (compile_walks(), compile_umap([LIVE_POINTS, 300])):  # UMAP takes another path for few points
            run_task("Compiling", call, threads=1)
