import json

import numpy as np
import pytest

from maxent_fast import MaxEntSpeciesModel, load
from maxent_fast.cli.main import main

rasterio = pytest.importorskip("rasterio")
pd = pytest.importorskip("pandas")
rasters = pytest.importorskip("maxent_fast.species.rasters")

RANDOM = np.random.default_rng(0)
RAIN, SOIL = np.add.outer(np.arange(40), np.arange(50)) + RANDOM.random((40, 50)), RANDOM.integers(1, 4, (40, 50))
RAIN, SOIL[-1] = np.where(np.eye(40, 50), -1, RAIN).astype(np.float32), 255
IS_WHOLE = (RAIN >= 0) & (SOIL < 255)
# In the cells of rows 30 to 34 and columns 40 to 44.
PRESENCES = np.array([[100 + 2 * column + 1, 50 - 2 * row - 1] for row in range(30, 35) for column in range(40, 45)])


def write(path, values, nodata, left=100, **options):
    profile = {"driver": "GTiff", "count": 1, "height": len(values), "width": values.shape[1], "dtype": values.dtype}
    profile |= {"crs": "EPSG:32633", "transform": rasterio.Affine(2, 0, left, 0, -2, 50), "nodata": nodata}
    with rasterio.open(path, "w", **profile | options) as file:
        file.write(values, 1)


@pytest.fixture(params=[{}, {"tiled": True, "blockxsize": 16, "blockysize": 16}], ids=["strips", "tiles"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(rasters, "TILE", 16)
    (folder := tmp_path / "layers").mkdir()
    write(folder / "rain.tif", RAIN, -1, **request.param)
    write(folder / "soil.TIF", SOIL.astype(np.uint8), 255, **request.param)
    return folder


def test_the_background_is_a_sample_of_whole_cells(folder):
    layers = rasters.Rasters(folder)
    np.testing.assert_array_equal(layers.background().X["rain"], RAIN[IS_WHOLE])
    X, _, coordinates = layers.background(300)
    assert len(set(X["rain"])) == 300
    assert X["rain"].mean() == pytest.approx(RAIN[IS_WHOLE].mean(), abs=3)
    np.testing.assert_array_equal(layers.at(coordinates)["soil"], X["soil"])


def test_presences_off_the_map_without_data_and_in_one_cell(folder):
    layers = rasters.Rasters(folder)
    with pytest.warns(UserWarning, match="2 off the map and 1 on cells without data"):
        X, y, _ = layers.training_data([*PRESENCES, PRESENCES[0] + 0.5, (99, 0), (np.nan, 0), (101, 49)], 100)
    np.testing.assert_array_equal(X["rain"][y == 1], RAIN[30:35, 40:45].ravel())
    with pytest.raises(ValueError, match="swapped"):
        layers.training_data(PRESENCES[:, ::-1])


def test_a_map_is_the_models_prediction(folder, n_threads):
    layers = rasters.Rasters(folder, n_threads=n_threads)
    model = MaxEntSpeciesModel(categorical=["soil"]).fit(*layers.training_data(PRESENCES, 500)[:2])
    layers.predict(model, "map.tif")
    with rasterio.open("map.tif") as file:
        found = file.read(1, masked=True)
        assert (file.transform, file.crs) == (layers.transform, layers.crs)
    np.testing.assert_array_equal(found.mask, ~IS_WHOLE)
    np.testing.assert_allclose(
        found.compressed(), model.predict({"rain": RAIN[IS_WHOLE], "soil": SOIL[IS_WHOLE]}), atol=1e-7
    )
    with pytest.raises(ValueError, match="one of the layers"):
        layers.predict(model, folder / "rain.tif")
    write(folder / "soil.TIF", np.full((40, 50), 9, np.uint8), 255)
    with pytest.warns(UserWarning, match="'soil' has levels.*: 9"):
        rasters.Rasters(folder).predict(model, "map.tif")


@pytest.mark.parametrize(
    ("values", "options", "what"),
    [(RAIN[1:], {}, "size"), (RAIN, {"left": 101}, "extent"), (RAIN, {"crs": "EPSG:32634"}, "coordinate system")],
)
def test_a_layer_on_another_grid_is_named(folder, values, options, what):
    write(folder / "wind.tif", values, -1, **options)
    with pytest.raises(ValueError, match=f"wind.tif is on another grid than .*rain.tif: they differ in {what}"):
        rasters.Rasters(folder)


def test_the_commands_on_rasters_and_on_tables(folder, capsys):
    names = np.where(np.arange(25) < 20, "Aus bus", "../up")
    samples = pd.DataFrame({"Species": names, "lon": PRESENCES[:, 0], "lat": PRESENCES[:, 1]})
    samples.to_csv("samples.csv", index=False)
    assert main(["species", "train", "samples.csv", "layers", "-o", "models", "--categorical", "Soil", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert [(row["species"], row["n_presences"]) for row in figures] == [("Aus bus", 20), ("../up", 5)]
    assert main(["species", "predict", "models", "layers", "-o", "maps"]) == 0
    assert sorted(path.name for path in (folder.parent / "maps").iterdir()) == ["Aus_bus.tif", "_._up.tif"]
    assert main(["species", "predict", "models/Aus_bus.lambdas", "layers", "-o", "layers/rain.tif"]) == 1

    layers = rasters.Rasters(folder)
    samples.assign(**layers.at(PRESENCES)).to_csv("swd.csv", index=False, sep=";", decimal=",")
    background = pd.DataFrame({"species": "background", "x": 0, "y": 0} | layers.background().X)
    background.to_csv("background.csv", index=False)
    assert main(["species", "train", "swd.csv", "background.csv", "-o", "again", "--categorical", "soil"]) == 0
    assert load("again/Aus_bus.maxent").regularised_gain_ == pytest.approx(figures[0]["regularised_gain"], abs=1e-5)
    background.assign(rain=background.rain.mask(background.index == 1, -9999)).to_csv("sites.csv", index=False)
    assert main(["species", "predict", "again/Aus_bus.maxent", "sites.csv", "-o", "out.csv"]) == 0
    found, expected = pd.read_csv("out.csv"), load("again/Aus_bus.maxent").predict(background)
    assert list(found) == ["species", "x", "y", "Aus_bus"]
    np.testing.assert_allclose(found.Aus_bus, np.where(background.index == 1, np.nan, expected))


def test_layers_are_read_in_their_own_units(tmp_path):
    write(tmp_path / "heat.tif", np.array([[2782, 0]], np.uint16), 0)
    with rasterio.open(tmp_path / "heat.tif", "r+") as file:
        file.scales, file.offsets = [0.1], [-273.15]
    write(tmp_path / "rain.tif", np.array([[-3.4e38, 2]], np.float32), None)
    write(tmp_path / "bands.tif", np.array([[7, 8]], np.uint8), None, count=4)
    (tmp_path / "soil.asc").write_text("ncols 2\nnrows 1\nxllcorner 100\nyllcorner 48\ncellsize 2\n1 nan\n")
    found = rasters.Rasters(tmp_path).at([[101, 49], [103, 49]])
    expected = {"heat": [5.05, np.nan], "rain": [np.nan, 2], "bands_1": [7, 8], "soil": [1, np.nan]}
    np.testing.assert_allclose([found[name] for name in expected], list(expected.values()))


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("NODATA_value NA\n1 NA\n0 3\n", "line 6.*'NA' is not a number"),
        ("1 2\n0 NA\n", "line 7.*'NA' is not a number"),
        ("NODATA_value -9999\n1 2\n0", "3 cells, but its header says 4"),
    ],
)
def test_a_text_grid_that_gdal_would_fill_with_zeros(tmp_path, ending, cause):
    (tmp_path / "rain.asc").write_text("NCOLS 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\n" + ending)
    with pytest.raises(ValueError, match=cause):
        rasters.Rasters(tmp_path)


def test_two_tables_that_disagree(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    background = pd.DataFrame({"species": "-", "x": 0, "y": 0, "rain": range(40), "soil": ["clay", "sand"] * 20})
    samples = background[30:].assign(species=["newt"] + ["frog"] * 9, soil=["Clay", "SAND"] * 5)
    samples.assign(rain=samples.rain.replace(30, -9999)).to_csv("samples.csv", index=False)
    command = ["species", "train", "samples.csv", "background.csv", "--categorical", "soil", "-o", "models"]
    background.iloc[:, 1:].to_csv("background.csv", index=False)
    assert main(command) == 1
    assert "lacks the variable 'rain'" in capsys.readouterr().err
    background.to_csv("background.csv", index=False)
    assert main(command) == 1
    assert "1 of 2 species got no model. newt: There is no presence" in capsys.readouterr().err
    assert load("models/frog.maxent").n_background_ == 40
