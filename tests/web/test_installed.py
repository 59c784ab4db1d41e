import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_a_wheel_has_every_file_of_the_page(tmp_path):
    shutil.copytree(ROOT / "b2m_torch", tmp_path / "b2m_torch", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    files = {file.relative_to(tmp_path).as_posix() for file in (tmp_path / "b2m_torch").rglob("*.*")}
    assert "b2m_torch/web/static/app.js" in files
    assert files <= set(zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))).namelist())


def test_the_process_that_takes_the_answers_does_without_torch():
    program = "import sys, b2m_torch.web.page; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
