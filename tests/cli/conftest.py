from pathlib import Path

import pytest

from maxent_fast.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Write the files, whose names have _ for the dot, run the command, and give its output or its one complaint."""
    monkeypatch.chdir(tmp_path)

    def run_command(command, status=0, warning=None, **files):
        for name, text in files.items():
            Path(name.replace("_", ".")).write_text(text, encoding="utf-8")
        found = main(command.split())
        output, errors = capsys.readouterr()
        assert found == status, errors
        assert len(errors.splitlines()) == bool(status or warning), errors
        assert (warning or "") in errors
        return errors if status else output

    return run_command
