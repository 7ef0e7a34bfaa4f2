import os

import numpy as np
import pytest
from PIL import Image, ImageCms

from tachisto import InputError
from tachisto.data.cache import images as image_cache
from tachisto.data.cache.entries import cache_root
from tachisto.data.files.images import ImageFormat, decode, decode_for_cache

TARGET = ImageFormat(32, 48)
GREY = np.kron([[0, 90], [160, 250]], np.ones((16, 24))).astype(np.uint8)
COLOUR = np.stack([GREY, GREY[::-1], 255 - GREY], axis=-1)


def assert_shows(path, expected, tolerance=0):
    expected = expected if expected.ndim == 3 else np.stack([expected] * 3, axis=-1)
    centres = np.s_[8::16, 12::24]
    assert np.abs(decode(path, TARGET).astype(int) - expected)[centres].max() <= tolerance


@pytest.mark.parametrize("suffix", ["JPG", "jpeg", "Png", "ppm", "BMP", "tif", "gif", "webp"])
def test_every_format(tmp_path, suffix):
    Image.fromarray(COLOUR).save(tmp_path / f"a.{suffix}")
    assert_shows(tmp_path / f"a.{suffix}", COLOUR, tolerance=6)


@pytest.mark.parametrize(
    ("mode", "name"), [("P", "a.png"), ("RGBA", "a.png"), ("CMYK", "a.jpg"), ("CMYK", "a.tiff")]
)
def test_colour_modes(tmp_path, mode, name):
    image = Image.fromarray(COLOUR).convert(mode, palette=Image.Palette.ADAPTIVE)
    image.save(tmp_path / name)
    assert_shows(tmp_path / name, COLOUR, tolerance=3)


@pytest.mark.parametrize("suffix", ["png", "pgm", "tiff"])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_grey_of_8_and_16_bits(tmp_path, suffix, depth):
    Image.fromarray(GREY.astype(depth) * (np.iinfo(depth).max // 255)).save(
        tmp_path / f"a.{suffix}"
    )
    assert_shows(tmp_path / f"a.{suffix}", GREY)


def test_a_pgm_of_ten_bits_uses_its_own_white(tmp_path):
    values = np.rint(GREY / 255 * 1023).astype(">u2")
    (tmp_path / "a.pgm").write_bytes(b"P5 48 32 1023\n" + values.tobytes())
    assert_shows(tmp_path / "a.pgm", GREY)


def test_float_pixels_are_read_only_from_0_to_1(tmp_path):
    Image.fromarray(GREY / np.float32(255)).save(tmp_path / "a.tif")
    assert_shows(tmp_path / "a.tif", GREY)
    Image.fromarray(GREY * np.float32(9)).save(tmp_path / "a.tif")
    with pytest.raises(InputError, match="8 or 16 bits"):
        decode(tmp_path / "a.tif", TARGET)


def test_what_is_transparent_shows_white(tmp_path):
    Image.fromarray(np.dstack([np.zeros_like(COLOUR), GREY])).save(tmp_path / "a.png")
    assert_shows(tmp_path / "a.png", 255 - GREY, tolerance=1)
    Image.fromarray(GREY).save(tmp_path / "b.png", transparency=90)
    assert_shows(tmp_path / "b.png", np.where(GREY == 90, 255, GREY))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation(tmp_path, suffix, orientation, turns):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(np.rot90(GREY, turns)).save(tmp_path / f"a.{suffix}", exif=exif)
    assert_shows(tmp_path / f"a.{suffix}", GREY, tolerance=3)


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    Image.fromarray(COLOUR).save(tmp_path / "a.png", icc_profile=swapped)
    assert_shows(tmp_path / "a.png", COLOUR[..., ::-1], tolerance=2)
    Image.fromarray(COLOUR).save(tmp_path / "b.png", icc_profile=b"nonsense")
    assert_shows(tmp_path / "b.png", COLOUR)


def test_crop_keeps_the_centre_and_stretch_keeps_everything(tmp_path):
    wide = np.zeros((16, 64), np.uint8)
    wide[:, :8] = 255
    Image.fromarray(wide).save(tmp_path / "a.png")
    assert not decode(tmp_path / "a.png", ImageFormat(16, 16, resize="crop")).any()
    assert decode(tmp_path / "a.png", ImageFormat(16, 16, grey=True))[0, 0] == [255]


@pytest.fixture
def load(folder, monkeypatch):
    """Loads the folder; returns the pixels and the files that had to be decoded."""
    decoded = []

    def counting(path, *rest):
        decoded.append(path)
        return decode_for_cache(path, *rest)

    def run():
        decoded.clear()
        files = sorted(folder.glob("*/*"))
        pixels = image_cache.load_images(folder, files, TARGET).pixels
        assert np.array_equal(pixels[:], [decode(file, TARGET) for file in files])
        return sorted(decoded)

    monkeypatch.setattr(image_cache, "decode_for_cache", counting)
    return run


def test_only_new_and_changed_files_are_decoded_again(folder, load):
    changed, added = folder / "dark" / "000a.bmp", folder / "light" / "new.png"
    Image.fromarray(COLOUR).save(changed)
    assert len(load()) == 21
    assert load() == []
    before = changed.stat()
    Image.fromarray(255 - COLOUR).save(changed)
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    Image.fromarray(GREY).save(added)
    (folder / "dark" / "003.png").unlink()
    assert load() == [changed, added]


@pytest.mark.parametrize("name", ["pixels", "index"])
def test_a_cut_off_cache_entry_is_rebuilt(load, name):
    load()
    (file,) = cache_root().glob(f"images/*/{name}*")
    file.write_bytes(file.read_bytes()[:100])
    assert len(load()) == 20


def test_damaged_images_are_named_all_at_once(folder, load):
    (folder / "dark" / "empty.jpg").touch()
    (folder / "light" / "text.png").write_text("hello")
    (folder / "light" / "link.png").symlink_to("nowhere")
    Image.fromarray(COLOUR).resize((400, 400)).save(folder / "light" / "cut.jpg")
    os.truncate(folder / "light" / "cut.jpg", 2000)
    with pytest.raises(
        InputError, match=r"(?s)4 image.*empty\.jpg.*cut\.jpg.*link\.png.*text\.png"
    ):
        load()
