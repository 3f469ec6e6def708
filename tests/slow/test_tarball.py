"""The tarball, installed beside a TensorFlow that is already there. `make compat` runs this."""

import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.cluster import finish, job

ROOT = Path(__file__).parents[2]
MATRIX = {"oldest": ("3.10", "tensorflow-cpu==2.16.*"), "newest": ("3.14", "tensorflow")}


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def python_of(version):
    from_pyenv = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    found = from_pyenv[-1] if from_pyenv else shutil.which(f"python{version}")
    assert found, f"Put python{version} on the PATH."
    return found


@pytest.mark.slow
@pytest.mark.parametrize("name", MATRIX)
def test_a_whole_job_runs_from_the_tarball(name, project):
    (version, tensorflow), python = MATRIX[name], project.folder / "environment/bin/python"
    run(sys.executable, "-m", "build", "--sdist", f"--outdir={project.folder / 'dist'}", ROOT)
    run(python_of(version), "-m", "venv", "environment")
    if name == "oldest":  # Its own setuptools is old, and cloud platforms build with that.
        run(python, "setup.py", "sdist", f"--dist-dir={project.folder / 'by_setup'}", cwd=ROOT)
        with (
            tarfile.open(*Path("by_setup").iterdir()) as old,
            tarfile.open(*Path("dist").iterdir()) as new,
        ):
            ours = [{n.partition("/")[2] for n in tar.getnames()} for tar in (old, new)]
        assert {
            n for n in ours[1] - ours[0] if n.startswith(("object_detection/", "slim/"))
        } == set()
    pip = [python, "-m", "pip", "--disable-pip-version-check"]
    run(*pip, "install", "--no-compile", tensorflow)
    before = {line for line in run(*pip, "freeze").split() if line.startswith("tensorflow")}
    run(*pip, "install", "--no-compile", *Path("dist").iterdir())
    assert {line for line in run(*pip, "freeze").split() if line.startswith("tensorflow")} == before

    # An installed copy makes a tarball that installs the same files.
    listing = run(*pip, "show", "--files", "object_detection").partition("Files:")[2]
    run(python, "-m", "object_detection", "package", "--out=again")
    run(
        *pip,
        "install",
        "--no-compile",
        "--force-reinstall",
        "--no-deps",
        *Path("again").glob("*.tar.gz"),
    )
    again = run(*pip, "show", "--files", "object_detection").partition("Files:")[2]
    assert {
        n for n in set(listing.split()) ^ set(again.split()) if "-info" not in n and ".pyc" not in n
    } == set()

    flags = [project.flags()[0], "--job-dir=run", "--num_train_steps=6", "--checkpoint_every_n=2"]
    with job(
        ["master", "worker", "ps", "evaluator"], flags, python, PYTHONDONTWRITEBYTECODE=""
    ) as processes:
        master, worker, ps, evaluator = map(finish, processes)
    assert "Saved step 6" in master and "Step 6/6" in worker and "not needed" in ps
    assert "Evaluation at step 6" in evaluator and "Evaluation at" not in master + worker
    assert [path.name for path in project.model_dir.glob("*.jsonl")] == ["metrics.jsonl"]
    assert project.metrics("eval")[-1]["step"] == project.metrics("train")[-1]["step"] == 6
    (served,) = project.model_dir.glob("export/Servo/*")
    data = f"--data={project.model_dir}"
    assert "on 5 images" in run(python, "-m", "object_detection", "evaluate", served, data)
    print(f"\nPython {version}, {before}: trained, evaluated and exported")
