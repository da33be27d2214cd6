"""The build refuses a source that breaks the walls between server/'s folders, or SQL that disagrees with its values."""

import shutil
import subprocess

import pytest
from harness.sandbox import PROJECT


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """The sources, ready to build."""
    root = tmp_path_factory.mktemp("walls") / "source"
    left_out = shutil.ignore_patterns(".*", "build", "dist", "docs", "fixtures", "install.cmake")
    shutil.copytree(PROJECT, root, ignore=left_out)
    shutil.copytree(PROJECT / "build/npm", root / "build/npm")
    subprocess.run(["cmake", "-S", root, "-B", root / "build", "-G", "Ninja"], check=True, capture_output=True)
    return root


def build(root, *options):
    return subprocess.run(["cmake", "--build", root / "build", *options], capture_output=True, text=True)


def refusal(root, edits):
    """Appends to each file, builds everything, and puts the files back."""
    before = {name: (root / "server" / name).read_text() for name in edits}
    try:
        for name, edit in edits.items():
            (root / "server" / name).write_text(edit(before[name]) if callable(edit) else f"{before[name]}{edit}\n")
        done = build(root)
    finally:
        for name, text in before.items():
            (root / "server" / name).write_text(text)
    assert done.returncode != 0 and not (root / "build/bin/gatehouse").exists()
    return done.stdout


def uses(name):
    return lambda text: text.replace("uses = [", f'uses = ["{name}", ')


def statement(call):
    return f"bool sample(struct ctx *c) {{ return {call}; }}"


def test_the_sources_as_they_are_pass(copy):
    assert build(copy, "--target", "check_sources").returncode == 0


def test_a_circle_is_refused(copy):
    edits = {"features/jobs/routes.c": '#include "server/features/submit/submit.h"'}
    assert "jobs does not declare that it uses submit" in refusal(copy, edits)
    said = refusal(copy, edits | {"features/jobs/module.toml": uses("submit")})
    assert "jobs -> submit -> jobs" in said or "submit -> jobs -> submit" in said


@pytest.mark.parametrize(
    ("header", "owner"),
    [
        ("server/features/jobs/explain.h", "jobs"),
        ("../jobs/explain.h", "jobs"),
        ("server/core/mirror/store.h", "mirror"),
    ],
)
def test_a_private_header_is_refused(copy, header, owner):
    assert f"{header} is private to {owner}" in refusal(copy, {"features/usage/queue.c": f'#include "{header}"'})


def test_an_exported_header_cannot_pass_on_a_private_one(copy):
    edits = {"features/jobs/jobs.h": '#include "server/features/jobs/explain.h"'}
    assert "explain.h is private to jobs" in refusal(copy, edits)


def test_the_core_cannot_include_a_feature_even_if_it_declares_that(copy):
    edits = {
        "core/requests/requests.c": '#include "server/features/keys/keys.h"',
        "core/requests/module.toml": uses("keys"),
    }
    assert "the core cannot use the feature keys" in refusal(copy, edits)


@pytest.mark.parametrize(
    ("sql", "fault"),
    [
        ('"UPDATE person SET is_admin = 1"', "writes the table person, which belongs to accounts"),
        ('"INSERT OR IGNORE"\n" INTO ssh_key VALUES (1)"', "writes the table ssh_key, which belongs to keys"),
        ('"DELETE FROM mirror.job"', "writes the table mirror.job, which belongs to mirror"),
        ('"SELECT 1 FROM task"', "reads the table task"),
        ('"SELECT 1 FROM ssh_key"', "reads ssh_key, but help does not declare that it uses keys"),
    ],
)
def test_a_folder_keeps_to_its_own_tables(copy, sql, fault):
    assert fault in refusal(copy, {"features/help/routes.c": statement(f"db_run(c, {sql}, IN())")})


def test_so_does_a_rule_of_a_restore(copy):
    assert "writes the table session" in refusal(copy, {"features/drift/restore.sql": "DELETE FROM session;"})


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        ('"SELECT ?, ?", IN(a, b)', "only a statement with one value may use ?"),
        ('"SELECT :name", IN(person->nmae)', ":name has 0 values"),
        ('"SELECT :id", IN(person->id, team->id)', ":id has 2 values"),
        ('"SELECT :id", IN(id, name)', "name has no parameter"),
        ('"SELECT * FROM seen_node", IN()', ":named has 0 values"),
    ],
)
def test_a_statement_must_agree_with_its_values(copy, call, fault):
    assert fault in refusal(copy, {"features/help/routes.c": statement(f"db_run(c, {call})")})


def test_no_line_of_a_template_is_too_long_to_review():
    templates = (PROJECT / "web/templates").rglob("*.html")
    assert [path.name for path in templates if max(map(len, path.read_text().splitlines())) > 200] == []
