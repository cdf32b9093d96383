import sys

import pytest
from hypothesis import HealthCheck, settings

import landform
from landform.cli import main
from landform.data.synthetic import paint_scene, write_part
from landform.ops.backend import BACKENDS
from landform.raster.grid import Window
from tests.support import write_classes

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=BACKENDS)
def backend(request):
    with landform.use_backend(request.param):
        yield request.param


@pytest.fixture(params=[name for name in BACKENDS if name != "reference"])
def kernels(request):
    """Each back end that is checked against the reference."""
    with landform.use_backend(request.param):
        yield request.param


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A folder with the synthetic west.tif and east.tif, and their polygons."""
    folder = tmp_path_factory.mktemp("scenes")
    image, polygons = paint_scene((384, 640), seed=1)
    write_part(image, polygons, Window(0, 0, 384, 384), folder / "west.tif")
    write_part(image, polygons, Window(0, 384, 300, 640), folder / "east.tif")
    return folder


@pytest.fixture(scope="session")
def run(scenes, tmp_path_factory):
    """A model trained on west.tif."""
    recipe = landform.Recipe(window=64, steps=150, validations=3)
    return landform.train(
        scenes / "west.tif", labels=scenes / "west.gpkg", out=tmp_path_factory.mktemp("run"), recipe=recipe
    )


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line, and gives its exit status, output and errors."""

    def call(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["landform", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    """Class folders without splits."""
    return write_classes(tmp_path_factory.mktemp("classes"), range(20))


@pytest.fixture(scope="session")
def classifier(classes, tmp_path_factory):
    recipe = landform.Recipe(steps=40, batch_size=16, validations=2)
    return landform.train(classes, out=tmp_path_factory.mktemp("classifier"), recipe=recipe)
