"""The rules of the layout that import-linter cannot hold."""

import ast
import re

from support import ROOT

PACKAGE = ROOT / "workbench"
DOORS = {"__init__.py", "cli/commands.py", "store/old_names.py", "widgets.py", "datasets/__init__.py"}
VIEWS = [*ROOT.glob("widgets/**/*.py"), *PACKAGE.glob("families/*/views.py"), *PACKAGE.glob("families/*/views/*.py")]


def nodes_of(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, kind)]


def test_only_the_doors_name_a_family():
    frame = [p for p in PACKAGE.rglob("*.py") if "families" not in p.parts and p not in {PACKAGE / d for d in DOORS}]
    naming = re.compile(r"workbench\.families\.\w+|(train_)?(embedding|cells|gnn|dna|cnn)$")
    found = {
        (path.name, node.value)
        for path in [*frame, *ROOT.glob("widgets/**/*.py")]
        for node in nodes_of(path, ast.Constant)
        if isinstance(node.value, str) and naming.match(node.value)
    }
    assert found == {("extras.py", name) for name in ("cells", "gnn", "dna")}  # pip's extras have the same names


def test_views_use_no_private_member_of_a_run_a_model_or_data():
    attributes = [node for path in VIEWS for node in nodes_of(path, ast.Attribute)]
    own = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    own |= {node.name for path in VIEWS for node in nodes_of(path, ast.FunctionDef)}
    of_jupyter = {"_repr_mimebundle_", "_ipython_display_", "_publish_status"}
    assert {node.attr for node in attributes if re.match("_[a-z]", node.attr)} - own <= of_jupyter


def test_each_declared_call_has_its_body_where_it_says():
    declared = [(path, node) for path in PACKAGE.rglob("calls.py") for node in nodes_of(path, ast.FunctionDef)]
    for path, stub in (pair for pair in declared if pair[1].decorator_list):
        declaration = stub.decorator_list[0]
        package = ROOT / declaration.keywords[0].value.value.replace(".", "/") if declaration.keywords else path.parent
        module = package / "worker" / f"{declaration.args[0].value.replace('.', '/')}.py"
        assert f"@calls.{stub.name}.implementation\ndef {stub.name}(" in module.read_text("utf-8")
    assert len(declared) > 40
