"""The commands as processes: behind closed pipes, on narrow consoles and terminals, and when stopped."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import steadfit as sf
from steadfit import cli

COMMAND = [sys.executable, "-m", "steadfit"]
FIT = ["fit", "train.csv", "--target", "y"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes, signals and terminals")


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """y is about 1 + 2 x, and line 42 has no y, which makes a reading note."""
    monkeypatch.chdir(tmp_path)
    rows = [f"{x / 4},{1 + x / 2 + (-1) ** x / 100}" for x in range(40)]
    Path("train.csv").write_text("\n".join(["x,y", *rows, "3.1,", "4.5,10\n"]))
    sf.fit("train.csv", "y").save("model.json")


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@posix
def test_the_model_is_saved_though_notes_steps_and_result_go_to_a_closed_pipe(closed_pipe):
    options = ["--solver", "gd", "--verbose", "--save", "new.json"]
    done = subprocess.run([*COMMAND, *FIT, *options], stdout=closed_pipe, stderr=closed_pipe)
    assert done.returncode == 0
    assert sf.load("new.json").coef == pytest.approx([2], abs=0.01)


@posix
def test_predict_ends_quietly_at_a_closed_pipe(closed_pipe):
    command = [*COMMAND, "predict", "model.json", "train.csv"]
    done = subprocess.run(command, stdout=closed_pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_a_full_disk_behind_the_result_is_an_error_that_keeps_the_model():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, *FIT, "--save", "new.json"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert done.stderr.strip().endswith(b"No space left on device")
    assert Path("new.json").exists()


@posix
@pytest.mark.parametrize(
    "rest", ["train.csv --target z", "train.csv --target y --solver gd --step 9", "- --target y <&-"]
)
def test_a_closed_pipe_or_input_does_not_hide_a_failure(closed_pipe, rest):
    command = f"{shlex.join(COMMAND)} fit {rest}"
    done = subprocess.run(command, shell=True, stdout=closed_pipe, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(b"Error: ")


def test_what_the_console_cannot_show_is_spelt_out():
    done = subprocess.run(
        [*COMMAND, *FIT], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1251"}
    )
    assert done.returncode == 0
    assert rb"R\xb2 0.99" in done.stdout


@posix
def test_escape_sequences_reach_a_file_but_not_a_terminal():
    Path("new.csv").write_text("x,\x1b[1mname\n1,\x1b]0;title\x07\x9b2J\n", encoding="utf-8")
    screen, terminal = os.openpty()
    for output in ("out.csv", os.ttyname(terminal)):
        CliRunner().invoke(
            cli.app, ["predict", "model.json", "new.csv", "-o", output], catch_exceptions=False
        )
    shown = ""
    while shown.count("\n") < 2:
        shown += os.read(screen, 1000).decode()
    os.close(screen), os.close(terminal)
    assert shown.replace("\r\n", "").isprintable()
    assert r"\x1b]0;title\x07\x9b2J" in shown
    assert "\x1b]0;title\x07\x9b2J" in Path("out.csv").read_text(encoding="utf-8")


@posix
def test_sigterm_leaves_no_scratch_file(tmp_path):
    script = """
import os, signal
from steadfit import cli
from steadfit.present import predictions
predictions.csv_bytes = lambda *_: os.kill(os.getpid(), signal.SIGTERM)  # while the scratch file is open
cli.main()
"""
    done = subprocess.run(
        [sys.executable, "-c", script, "predict", "model.json", "train.csv", "-o", "out.csv"]
    )
    assert done.returncode == 128 + signal.SIGTERM
    assert {path.name for path in tmp_path.iterdir()} == {"train.csv", "model.json"}


@pytest.mark.parametrize("command", ["fit", "fit --tau 0.2,0.8", "outliers", "compare"])
def test_json_carries_the_reading_notes_and_standard_error_has_them_once(command):
    result = CliRunner().invoke(cli.app, [*command.split(), *FIT[1:], "--json"], catch_exceptions=False)
    assert sum("line 42" in note for note in json.loads(result.stdout)["notes"]) == 1
    assert result.stderr.count("line 42") == 1


def test_click_is_told_to_leave_globs_alone_on_windows(monkeypatch, capsys):
    settings = {}
    monkeypatch.setattr(cli, "app", lambda **given: settings.update(given))
    cli.main()
    assert settings["windows_expand_args"] is False


@pytest.mark.parametrize("command", ["fit", "compare", "outliers", "report", "predict", "predict model.json"])
def test_a_missing_argument_is_named(command):
    result = CliRunner().invoke(cli.app, command.split(), catch_exceptions=False)
    assert result.exit_code == 2
    assert "Missing argument" in result.stderr
