import numpy as np
import openpyxl
import pytest
from PIL import Image

from helpers import load_folder, split_names
from tachisto import InputError


@pytest.fixture
def root(tmp_path):
    """Twelve patients with two images each. The odd patients are brighter, and ill."""
    (folder := tmp_path / "set/images").mkdir(parents=True)
    rng = np.random.default_rng(0)
    for n in range(24):
        pixels = rng.integers(0, 90, (16, 16)) + 150 * (n // 2 % 2)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{n:03}.png")
    return folder.parent


def write(root, header, cells, name="labels.csv"):
    rows = [header.split(","), *(cells(n) for n in range(24))]
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in [["Our labels"], [], *rows]:
            book.active.append(row)
        book.create_sheet("notes").append(["Collected in May"])
        book.save(root / name)
    else:
        (root / name).write_text("\n".join(",".join(map(str, row)) for row in rows))
    return name


def state(n):
    return ["well", "ill"][n // 2 % 2]


def labels_of(data):
    pairs = (zip(s.names, s.labels, strict=True) for s in data.splits.values())
    return {name: data.classes[label] for own in pairs for name, label in own}


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx"])
@pytest.mark.parametrize("form", ["{:03}.png", "images/{:03}", r"C:\x\images\{:03}.PNG", "{}"])
def test_files_may_be_named_in_any_way(root, name, form):
    labels = write(root, "scan,dx", lambda n: [form.format(n), state(n)], name)
    found = labels_of(load_folder(root, labels=labels))
    assert found == {f"images/{n:03}.png": state(n) for n in range(24)}


def test_numbers_are_classes_and_not_files(root):
    labels = write(root, ",code,grade", lambda n: [23 - n, float(n), n % 2 + 1.0], "labels.xlsx")
    found = labels_of(load_folder(root, labels=labels))
    assert found == {f"images/{n:03}.png": str(n % 2 + 1) for n in range(24)}


def test_splits_and_groups_come_from_columns(root):
    def cells(n):
        return [f"{n:03}", state(n), "Testing" if n > 14 else "train", f"P{n // 2}"]

    labels = write(root, "file,label,split,case", cells)
    names = split_names(load_folder(root, labels=labels, group="case", val_per_class=0))
    assert names["test"] == [f"images/{n:03}.png" for n in range(15, 24)]
    assert names["train"] == [f"images/{n:03}.png" for n in range(14)]


def test_a_column_of_patients_is_a_group_by_default(root):
    labels = write(root, "file,label,Patient ID", lambda n: [f"{n:03}", state(n), n // 2])
    for seed in range(4):
        sides = split_names(load_folder(root, labels=labels, seed=seed)).values()
        assert sum(len({int(name[7:10]) // 2 for name in own}) for own in sides) == 12


def test_rows_and_images_that_do_not_pair_are_counted(root):
    labels = write(root, "file,label", lambda n: [f"{n + 1:03}", state(n) * (n > 1)])
    notes = " ".join(load_folder(root, labels=labels).notes)
    for part in ("2 row(s) that have no label", "1 row(s) that name an image", "3 image(s) with"):
        assert part in notes


@pytest.mark.parametrize(
    ("header", "cells", "said"),
    [
        ("file,dx,site", lambda n: [f"{n:03}", state(n), n % 3], "data.label_column: dx, site"),
        ("file,label", lambda n: [f"{n // 3:03}", state(n)], "line 4: .* another label"),
        ("file,label,split", lambda n: [f"{n:03}", state(n), n % 5], "data.split_column=none"),
        ("file,label", lambda n: [f"x{n}", state(n)], "No column .* names the images"),
        ("id,no,label", lambda n: [23 - n, n, state(n)], "More than one column"),
        ("file,subject,age", lambda n: [f"{n:03}", n // 2, n % 3], "label_column: subject, age"),
        ("000.png,well", lambda n: [f"{n:03}.png", state(n)], "has no header"),
    ],
)
def test_an_unclear_table_is_refused(root, header, cells, said):
    with pytest.raises(InputError, match=said):
        load_folder(root, labels=write(root, header, cells))


def test_folders_are_no_classes_where_a_table_says_otherwise(root):
    (root / "more").mkdir()
    for file in sorted(root.glob("images/*"))[12:]:
        file.rename(root / "more" / file.name)
    write(root, "file,dx", lambda n: [f"{n:03}", state(n)])
    with pytest.raises(InputError, match=r"data\.labels=labels\.csv"):
        load_folder(root)
    assert load_folder(root, labels="folders").classes == ["images", "more"]
    write(root, "file,dx", lambda n: [f"{n:03}", n // 12])
    assert load_folder(root).classes == ["images", "more"]
    write(root, "file,width,photographer", lambda n: [f"{n:03}", 16, state(n)])
    assert "For those in labels.csv" in load_folder(root).notes[0]


def test_a_study_says_what_it_read_and_breaks_its_results_down(command, root):
    def cells(n):
        return [f"{n:03}", state(n), ["Oslo", "<Lima>", ""][n % 3], f"n{n}"]

    write(root, "file,dx,site,name", cells)
    study = "+experiment=classify", "model=raw_pixels", "model.size=16", f"data.root={root}"
    table = "data.labels=labels.csv", "data.label_column=dx", "data.folds=3"
    done = command("-m", *study, *table, "seed=0,1")
    assert done.err.count("Images in 2 class(es): ill (12), well (12)") == 1
    assert done.err.index("Split: ") < done.err.index("test/accuracy")
    for row in done.rows(f"runs/{done.runs[0].name}/items.csv"):
        assert [row["site"], row["table_name"]] == cells(int(row["name"][7:10]))[2:]
    page = (done.study / "report.html").read_text()
    assert "Accuracy by site" in page and "&lt;Lima&gt;" in page and "(blank)" in page
    write(root, "file,dx,site,name", lambda n: [f"{n:03}", state(n + 1), "", ""])
    assert "already run" not in command(*study, *table).err
