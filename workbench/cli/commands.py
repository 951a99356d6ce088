"""The `workbench` command: thin wrappers for a terminal or a batch job."""

import argparse
import os
import re
import shlex
import sys
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import cast

import workbench as wb
from workbench.cli import doctor, flags, tutorials
from workbench.data.layout import LIVE_POINTS
from workbench.families.embedding.calls import compile_walks
from workbench.families.embedding.spec import MAIN_SETTINGS
from workbench.families.reranker.calls import compile_reranker
from workbench.functions import echo
from workbench.io.questions import Question
from workbench.jobs.bars import wait_with_bar
from workbench.jobs.job import Request
from workbench.jobs.tasks import run_task, task
from workbench.maps.calls import compile_umap
from workbench.models.model import EXPORT
from workbench.models.spec import settings_of
from workbench.store.files import user_path
from workbench.store.user_files import is_output_of, new_file, writing
from workbench.units import counted

# The flags of `workbench train` that are passed on to `read_edges`.
READING_FLAGS = ("valid", "test", "time", "columns", "types", "directed", "format", "comment", "partitions", "memory")
# Long windows place whole branches of WordNet, which gives a map with regions. Other models rank its edges better.
DEMO_SPEC = wb.Embedding("deepwalk", dim=32, window=20, epochs=2, seed=0)
# The extension of a file name, with that of any compression, as in ".vec.gz".
EXTENSION = re.compile(r"(?<=.)(\.[a-z][a-z0-9]*)?(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a subcommand, and return the exit code."""
    options = _parser().parse_args(arguments)
    try:
        return options.command(options) or 0
    except Question as question:
        print(f"workbench: {question.text(flags.as_flags)}", file=sys.stderr)
        return 1
    except wb.WorkbenchError as error:
        print(f"workbench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted. A run that has started goes on: see `workbench runs`.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="workbench", description="Train embeddings in supervised workers.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    _add_demo_command(commands)
    _add_train_command(commands)
    _add_map_command(commands)
    _add_run_command(commands)
    _add_runs_command(commands)
    _add_tutorials_command(commands)
    _add_doctor_command(commands)
    return parser


def _add_demo_command(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("demo", help="train on the built-in WordNet graph, and draw its map")
    parser.add_argument("--epochs", type=int, default=DEMO_SPEC.epochs)
    parser.add_argument("--picture", default="wordnet-map.png", help="where to write the map (default: %(default)s)")
    parser.set_defaults(command=_demo)


def _add_train_command(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("train", help="train on an edge list, and print the metrics")
    parser.add_argument("edges", nargs="+", help="the training edges")
    for split in ("valid", "test"):
        parser.add_argument(f"--{split}", type=flags.share_or_path, help="a file, or a share to hold out such as 0.05")
    parser.add_argument("--columns", type=flags.list_or_literal, help="such as head,tail,None,weight")
    parser.add_argument("--time", type=flags.column, help="the column of times, to hold out the latest edges")
    parser.add_argument("--types", type=flags.list_or_literal, help="of the heads and the tails, such as user,item")
    parser.add_argument("--directed", action=argparse.BooleanOptionalAction, help="whether an edge holds one way only")
    parser.add_argument("--format", help="such as adjlist, where the file does not say")
    flags.add_text_flags(parser)
    parser.add_argument("--comment", help="what starts a comment line, or '' for none")
    parser.add_argument("--partitions", type=int)
    for name in MAIN_SETTINGS:
        setting = settings_of(wb.Embedding)[name]
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=str if setting.words else cast(type, setting.kind),
            choices=setting.words or None,
            help=setting.describe().replace("%", "%%"),
        )
    parser.add_argument("--name")
    parser.add_argument("--memory", help="a cap, such as 2GB")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--export", metavar="PATH", help="write the model here, as model.export does")
    parser.set_defaults(command=_train)


def _add_map_command(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("map", help="write the map of a file of vectors, as a page that works offline")
    parser.add_argument("file", help="anything that wb.read_vectors reads, such as .npy, word2vec text or an export")
    parser.add_argument("-o", "--output", metavar="PAGE", help="by default NAME-map.html, in this folder")
    parser.add_argument("--names", help="a file with a name on each line, or the column that has them")
    parser.add_argument("--no-names", dest="names", action="store_const", const=False, help="number the rows")
    parser.add_argument("--metadata", help="a table with a column of names, whose other columns colour the map")
    parser.add_argument("--key", type=flags.one_or_several, help="the array, or the columns, that the vectors are in")
    parser.add_argument("--color", help="the column to colour by at first")
    parser.add_argument("--points", type=int, help="how many to show; by default all, up to a million")
    flags.add_text_flags(parser)
    parser.add_argument("--memory", help="a cap for the import, such as 2GB")
    flags.add_side_table_flags(parser, "names")
    flags.add_side_table_flags(parser, "metadata")
    parser.set_defaults(command=_map)


def _add_run_command(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("run", help="run a Python script in a worker, and end with its exit code")
    parser.add_argument("--name")
    parser.add_argument("--memory", help="a cap, such as 2GB")
    parser.add_argument("--threads", type=int)
    parser.add_argument("script", help="the options above go before it")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the script's own")
    parser.set_defaults(command=_run)


def _add_runs_command(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("runs", help="list the runs, or stop or resume one")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--stop", metavar="RUN")
    action.add_argument("--resume", metavar="RUN")
    parser.set_defaults(command=_runs)


def _add_tutorials_command(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("tutorials", help="copy the course's notebooks into a folder")
    parser.add_argument("folder", help="it is made if need be, and no file in it is replaced")
    parser.add_argument("--fetch", action="store_true", help="also download their data, so that they need no network")
    parser.set_defaults(command=_tutorials)


def _add_doctor_command(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("doctor", help="report this machine's limits and the versions in use")
    parser.add_argument("--warm", action="store_true", help="also compile what would be compiled on first use")
    parser.set_defaults(command=_doctor)


def _quietly() -> AbstractContextManager[None]:
    """Silence a reader's warnings. They are among the data's notes, which the command prints."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)


def _demo(options: argparse.Namespace) -> None:
    picture = new_file(options.picture)
    with task("Preparing UMAP") as compiling:  # compile UMAP, if need be, while the model trains
        compiling.start(Request(compile_umap([LIVE_POINTS]), threads=1))
        graph = wb.datasets.wordnet()
        print(repr(graph).partition("\n")[0])
        run = wb.train(graph, replace(DEMO_SPEC, epochs=options.epochs), name="demo")
        model = _wait_and_print_metrics(run, graph)
        for name in ("dog.n.01", "guitar.n.01", "paris.n.01", "coffee.n.01"):
            print(f"Nearest to {name}: {', '.join(model.neighbors(name, 5)['name'])}", flush=True)
        wait_with_bar(compiling)
    from matplotlib import style

    with style.context("dark_background"):
        figure = model.map().figure()
        figure.suptitle("\n50,000 English nouns, placed by their links in WordNet", x=0.45, size=15, weight="bold")
        figure.savefig(picture, dpi=160)
    print(f"The map is in {picture}")


def _map(options: argparse.Namespace) -> None:
    source = user_path(options.file)
    writer = f"map of {source}"  # recorded with the page, so that a second map of this source may replace it
    page = new_file(options.output or _default_page(source, writer))
    given = {name: getattr(options, name) for name in ("key", "memory", *flags.TEXT_OPTIONS)}
    given |= {name: flags.side_table(options, name) for name in ("names", "metadata")}
    with _quietly():
        model = wb.read_vectors(options.file, **given)
    print(repr(model.data))
    with writing(page, writer):
        model.map(options.points, color=options.color).to_html(page)
    print(f"The map is in {page}")


def _default_page(source: Path, writer: str) -> Path:
    """Return NAME-map.html, with a number added if that file exists and is not an earlier map of this source."""
    name = source.name if source.is_dir() else EXTENSION.sub("", source.name)
    page = user_path(f"./{name}-map.html")
    number = 1
    while page.exists() and not is_output_of(page, writer):
        number += 1
        page = user_path(f"./{name}-map-{number}.html")
    return page


def _train(options: argparse.Namespace) -> None:
    given = {name: value for name, value in vars(options).items() if value is not None}
    spec = wb.Embedding(**{name: given[name] for name in MAIN_SETTINGS if name in given})
    reading_options = {name: given[name] for name in READING_FLAGS + flags.TEXT_OPTIONS if name in given}
    with _quietly():
        graph = wb.read_edges(options.edges, **reading_options)
    print(repr(graph))
    if options.export and user_path(options.export).is_file():
        new_file(options.export, writer=EXPORT)  # refuses to overwrite an input now, and not after the training
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        run = wb.train(graph, spec, name=options.name, memory=options.memory, threads=options.threads)
    for warning in caught:
        print(f"workbench: {warning.message}".replace(" partitions=", " --partitions="), file=sys.stderr)
    model = _wait_and_print_metrics(run, graph)
    if options.export:
        print(f"Exported to {model.export(options.export)}")


def _wait_and_print_metrics(run: wb.Run, graph: wb.Graph) -> wb.Model:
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
    cause = str(run.diagnosis or "The script was stopped.")
    print(f"workbench: {cause.splitlines()[0]}", file=sys.stderr)
    code = state.verdict.get("exit_code") or 1
    return code if code > 0 else 128 - code  # a negative code is a signal, which shells report as 128 + its number


def _runs(options: argparse.Namespace) -> None:
    if options.stop:
        print(repr(wb.attach(options.stop).stop()))
    elif options.resume:
        print(repr(wb.attach(options.resume).resume()))
    else:
        print(repr(wb.runs()))


def _tutorials(options: argparse.Namespace) -> None:
    folder, copied, differing = tutorials.copy(options.folder)
    print(f"Copied {counted(len(copied), 'file')} to {folder}", flush=True)
    if differing:
        print(f"Kept your own {', '.join(differing)}. For a fresh copy of one, move it away and run this again.")
    if options.fetch:
        tutorials.fetch(folder)
    quoted_folder = shlex.quote(str(folder)) if os.name == "posix" else f'"{folder}"'
    print(f"To begin: jupyter lab {quoted_folder}")


def _doctor(options: argparse.Namespace) -> None:
    for name, finding in doctor.examine().items():
        print(f"{name:<20} {finding}", flush=True)
    if options.warm:
        umap_sizes = [LIVE_POINTS, 300]  # it takes another path for few points
        for call in (compile_walks(), compile_reranker(), compile_umap(umap_sizes)):
            run_task("Compiling", call, threads=1)
