import itertools

import numpy as np
import pandas
import pytest
import rsatoolbox
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

from helpers import TINY_DOTS
from tachisto import InputError, activations, load_study
from tachisto.analysis.intervals import Score, condition_estimate, crossed
from tachisto.analysis.similarity import Ranked, agreement, cka, noise_ceilings, products_of
from tachisto.models import Pixels
from tachisto.paradigms.similarity import ComparedImages

COUNT = 8


def world(seed, images=40, people=8):
    """A model's matrix, and those of people who weigh the images' dimensions in their own ways."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(images, 6))
    judged = [
        pdist(points * rng.gamma(3, size=6) + rng.normal(size=points.shape)) for _ in range(people)
    ]
    return pdist(points[:, :3]), judged


def agreement_of(model, judged):
    return agreement((Ranked(one), Ranked(model)) for one in judged)


@given(st.integers(0, 99), st.booleans())
def test_correlations_and_ceilings_are_those_of_scipy_and_rsatoolbox(seed, tied):
    model, judged = world(seed, 12, 4)
    model = model.round() if tied else model
    expected = np.mean([stats.spearmanr(model, one).statistic for one in judged])
    assert agreement_of(model, judged).value == pytest.approx(expected, abs=1e-6)
    theirs = rsatoolbox.inference.boot_noise_ceiling(
        rsatoolbox.rdm.RDMs(np.array(judged)), "spearman"
    )
    assert [own.value for own in noise_ceilings([*map(Ranked, judged)])] == pytest.approx(
        theirs, abs=1e-6
    )


def test_matrices_and_alignment_come_right_from_parts_of_the_units():
    first, second = np.random.default_rng(0).gamma(2, size=(2, 15, 50)).astype(np.float32) + 30
    matrix, gram = products_of(np.hsplit(first, [7, 30]))
    assert matrix == pytest.approx(pdist(first, "correlation"), abs=1e-3)
    distances = (rsatoolbox.rdm.RDMs(pdist(own, "sqeuclidean")[None]) for own in (first, second))
    expected = rsatoolbox.rdm.compare(*distances, "cosine_cov")[0, 0]
    assert cka(gram, products_of([second])[1]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("tied", [False, True])
def test_an_images_influence_is_what_leaving_it_out_does(tied):
    model, judged = world(0, 60, 2)
    model = (model > 2).astype(float) if tied else model
    without = []
    for image in range(60):
        kept = squareform(np.outer(own := np.arange(60) != image, own), checks=False)
        without.append(agreement_of(model[kept], [one[kept] for one in judged]).value)
    pseudo = 59 * (np.mean(without) - np.array(without))
    assert agreement_of(model, judged).images == pytest.approx(pseudo, abs=0.2 * pseudo.std())


def test_the_interval_covers_the_truth_over_people_and_images():
    found = [agreement_of(*world(seed, people=4)) for seed in range(200)]
    truth, covered = np.mean([own.value for own in found]), 0
    for own in found:
        interval = condition_estimate([Score(own.value, items=crossed(*own))], share=False)
        covered += interval.low < truth < interval.high
    assert 0.93 <= covered / 200 < 1


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path / "images").mkdir()
    for n, pixels in enumerate(
        np.random.default_rng(0).integers(0, 256, (COUNT, 16, 16, 3), np.uint8)
    ):
        Image.fromarray(pixels).save(folder / f"{'abcdefgh'[n]}.png")
    return folder


PEOPLE = np.array(world(0, COUNT, 2)[1]).round(4)
SQUARES = np.array([*map(squareform, PEOPLE)])
NAMES = list("abcdefgh")
FRAME = pandas.DataFrame(SQUARES[0], NAMES, NAMES)
LOWER = FRAME.where(np.tri(COUNT, k=-1, dtype=bool))
PAIRS = list(itertools.combinations(NAMES, 2))
WRITERS = {
    "square.csv": lambda f: np.savetxt(f, SQUARES[0], delimiter=","),
    "spaced.txt": lambda f: np.savetxt(f, SQUARES[0]),
    "column.csv": lambda f: pandas.Series(PEOPLE[0], name="distance").to_csv(f, index=False),
    "named.csv": lambda f: FRAME.iloc[::-1, [3, 1, 2, 0, 4, 5, 7, 6]].to_csv(f),
    "header.csv": lambda f: FRAME.iloc[::-1, ::-1].to_csv(f, index=False),
    "numbered.csv": lambda f: pandas.DataFrame(SQUARES[0]).to_csv(f),
    "lower.csv": lambda f: f.write_text("My data\n\n" + LOWER.to_csv(sep=";", decimal=",")),
    "bare_lower.csv": lambda f: LOWER.to_csv(f, header=False, index=False),
    "no_diagonal.csv": lambda f: FRAME.mask(np.eye(COUNT, dtype=bool)).to_csv(
        f, header=False, index=False
    ),
    "places.csv": lambda f: pandas.DataFrame(SQUARES[0]).to_csv(f, index=False),
    "r.csv": lambda f: pandas.DataFrame(
        SQUARES[0], range(1, 9), [f"V{n}" for n in range(1, 9)]
    ).to_csv(f),
    "trimmed.csv": lambda f: LOWER.iloc[1:, :-1].to_csv(f, index_label="image"),
    "series.csv": lambda f: pandas.Series(PEOPLE[0], name="d").to_csv(f),
    "both_columns.csv": lambda f: pandas.DataFrame(PEOPLE.T).to_csv(f),
    "both_framed_rows.csv": lambda f: pandas.DataFrame(PEOPLE).to_csv(f),
    "both_headed_rows.csv": lambda f: pandas.DataFrame(PEOPLE).to_csv(f, index=False),
    "indexed_pairs.csv": lambda f: (
        pandas.DataFrame(PAIRS, columns=["a", "b"]).assign(d=PEOPLE[0]).to_csv(f)
    ),
    "names.npz": lambda f: np.savez(f, rdm=SQUARES[0, ::-1, ::-1], names=NAMES[::-1]),
    "names.mat": lambda f: savemat(
        f, {"rdm": SQUARES[0, ::-1, ::-1], "names": np.array(NAMES[::-1], object)}
    ),
    "upper.npy": lambda f: np.save(f, np.triu(SQUARES[0])),
    "both_condensed.npy": lambda f: np.save(f, PEOPLE),
    "both_rows.csv": lambda f: np.savetxt(f, PEOPLE, delimiter=","),
    "both.mat": lambda f: savemat(f, {"rdms": SQUARES.transpose(1, 2, 0), "year": 2020}),
    "both_pairs.csv": lambda f: f.write_text(
        "who,first,second,d\n"
        + "".join(
            f"p{n},{b},{a},{v}\n"
            for n, own in enumerate(PEOPLE)
            for (a, b), v in zip(PAIRS, own, strict=True)
        )
    ),
}


def read(root, file, **settings):
    (data := ComparedImages(root, file, **settings)).setup()
    return np.array(data.judged)


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_gives_the_same_matrix(root, tmp_path, name):
    WRITERS[name](file := tmp_path / name)
    assert read(root, file) == pytest.approx(PEOPLE[: 2 if "both" in name else 1])


def test_images_that_are_named_by_number(root, tmp_path):
    for number, image in enumerate(sorted(root.iterdir()), start=1):
        image.rename(root / f"{number}.png")
    numbered = pandas.DataFrame(SQUARES[0], range(1, 9), range(1, 9)).iloc[::-1, ::-1]
    pairs = pandas.DataFrame(itertools.combinations(range(1, 9), 2), columns=["a", "b"])
    for text in (
        numbered.to_csv(),
        numbered.to_csv(index=False),
        numbered.to_csv(index_label="image"),
        pairs.assign(d=PEOPLE[0]).to_csv(index=False),
    ):
        (tmp_path / "a.csv").write_text(text)
        assert read(root, tmp_path / "a.csv") == pytest.approx(PEOPLE[:1])


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0)])
def test_as_many_people_as_images(root, tmp_path, axes):
    np.save(tmp_path / "a.npy", np.triu(SQUARES.repeat(4, axis=0)).transpose(axes))
    assert read(root, tmp_path / "a.npy") == pytest.approx(PEOPLE.repeat(4, axis=0))


def test_unclear_matrices_are_refused_with_a_remedy(root, tmp_path):
    np.save(file := tmp_path / "a.npy", 100 - SQUARES[0])
    with pytest.raises(InputError, match=r"data\.similarities=true"):
        read(root, file)
    assert read(root, file, similarities=True)[0] + 100 == pytest.approx(PEOPLE[0])
    np.save(file, SQUARES[0, 1:, 1:])
    with pytest.raises(InputError, match="no matrix of 8 images"):
        read(root, file)
    np.save(file, np.where(PEOPLE[0] == PEOPLE[0, 1], np.nan, PEOPLE[0]))
    with pytest.raises(InputError, match=r"no value for a\.png and c\.png"):
        read(root, file)
    np.save(file, PEOPLE[0])
    for number, image in enumerate(sorted(root.iterdir()), start=3):
        image.rename(root / f"{number}.png")
    with pytest.raises(InputError, match=r"data\.order=number"):
        read(root, file)
    assert squareform(read(root, file, order="number")[0])[0, 1] == SQUARES[0, 7, 0]


def test_a_study_scores_layers_baselines_and_two_models(command, root, tmp_path):
    own = pdist(activations(root, Pixels(16, 3))["features"], "correlation")
    np.save(tmp_path / "judged.npy", [own, PEOPLE[0], PEOPLE[1]])
    (tmp_path / "about.csv").write_text(
        "image,kind\n" + "".join(f"{n},{n in 'abc'}\n" for n in NAMES)
    )
    files = (
        f"data.root={root}",
        f"data.dissimilarities={tmp_path / 'judged.npy'}",
        f"data.labels={tmp_path / 'about.csv'}",
    )
    done = command("-m", "+experiment=similarity", *files, "model=pixels,dot_net")
    study = load_study(done.study)
    kinds = pdist(np.array([[n in "abc"] for n in NAMES]), "hamming")
    for name, matrix in (("features/spearman", own), ("baseline/kind", kinds)):
        expected = np.mean([stats.spearmanr(matrix, one).statistic for one in (own, *PEOPLE)])
        found = study.conditions[0].estimate(name)
        assert found.low < found.mean == pytest.approx(expected, abs=1e-4)
    assert study.compare({"model": "pixels"}, {"model": "dot_net"}).p > 0
    assert {"cka.png", "similarity.png", "matrices_1.png"} <= {
        f.name for f in done.study.glob("figures/*")
    }


def test_generated_stimuli_are_compared_with_their_classes(command):
    sizes = [own for own in TINY_DOTS if "per_class" in own]
    done = command(
        "+experiment=similarity", "data=dots", *sizes, "data.distortion=1", "model=pixels"
    )
    assert done.results[0]["metrics"]["features/spearman"] > 0.75


@pytest.mark.real_data
@pytest.mark.hub
@pytest.mark.parametrize(
    ("file", "ceilings", "animate", "layers"),
    [
        ("92_behavRDMs.mat", (0.47701, 0.57669), 0.3776, (0.0796, 0.1566, 0.2188, 0.2209, 0.2720)),
        ("92_brainRDMs.mat", (0.37231, 0.66572), 0.3862, (0.0559, 0.1386, 0.1822, 0.1679, 0.1577)),
    ],
)
def test_the_92_images(command, real_data, file, ceilings, animate, layers):
    folder = real_data / "likeness/rsatoolbox/demos/92imageData"
    files = {
        "root": "Kriegeskorte_Neuron2008_supplementalData.mat",
        "dissimilarities": file,
        "baselines": "92_modelRDMs.mat",
    }
    settings = (f"data.{key}={folder / name}" for key, name in files.items())
    metrics = command("+experiment=similarity", *settings).results[0]["metrics"]
    assert (metrics["ceiling/lower"], metrics["ceiling/upper"]) == pytest.approx(ceilings, abs=1e-4)
    assert metrics["baseline/animacy"] == pytest.approx(animate, abs=1e-4)
    names = "layer1", "layer2", "layer3", "layer4", "features"
    assert [metrics[f"{name}/spearman"] for name in names] == pytest.approx(layers, abs=0.001)
