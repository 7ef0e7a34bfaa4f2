import copy
import sys

import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional

from tachisto import InputError
from tachisto.models import Classifier, Custom, DotNet, HuggingFace, SceneNet, Timm, Torchvision
from tachisto.models.float32 import keep_slow_layers_in_float32
from tachisto.models.grey_stem import GreyStem
from tachisto.models.searchers import _quarter
from tachisto.models.winograd import WinogradConv2d, use_winograd, winograd_conv2d

IMAGENET = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def noise(side, count=2):
    return torch.rand(count, 3, side, side, generator=torch.Generator().manual_seed(1))


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert (found - expected).abs().max() <= 1e-4 * expected.abs().max()


@pytest.fixture(scope="module")
def alexnet(tmp_path_factory):
    """A random AlexNet, and a file with its convolutions alone."""
    network = torchvision.models.alexnet().eval()
    path = tmp_path_factory.mktemp("weights") / "convolutions.safetensors"
    save_file({k: v for k, v in network.state_dict().items() if k.startswith("features")}, path)
    return network, path


@pytest.mark.parametrize(
    ("cut", "kept"), [("fc6", 13), ("POOL5", 12), ("conv2", 3), ("features.6", 6)]
)
def test_a_cut_keeps_the_layers_before_it(alexnet, cut, kept):
    reference, path = alexnet
    model = Torchvision("alexnet", path, 227, cut=cut)
    # In training mode, so that a dropout left in would show.
    assert_close(model(noise(227)), reference.features[:kept](IMAGENET(noise(227))).flatten(1))
    assert not any("classifier" in name for name in model.state_dict())


def test_a_cut_before_fc8_keeps_fc6_and_fc7_with_relu_and_dropout():
    torch.manual_seed(0)
    reference = torchvision.models.alexnet().eval()
    torch.manual_seed(0)
    model = Torchvision("alexnet", "random", cut="fc8")
    assert not torch.equal(model(noise(224)), model(noise(224)))
    reference.classifier = reference.classifier[:-1]
    assert_close(model.eval()(noise(224)), reference(IMAGENET(noise(224))))


@pytest.mark.parametrize("source", [Torchvision, Timm])
def test_vgg_answers_to_textbook_names(source):
    blocks = source("vgg11", "random", cut="conv5", freeze="conv4")
    assert sum(p.ndim == 4 for p in blocks.parameters()) == 6
    assert not any(p.requires_grad for p in blocks.parameters())
    model = source("vgg11", "random", cut="fc8", freeze="fc6")
    assert {"conv1", "conv3_2", "relu5_2", "pool1", "pool5", "fc6", "fc7"} <= set(model.layer_names)
    assert [p.numel() for p in model.parameters() if p.requires_grad] == [4096 * 4096, 4096]


def test_a_wrong_layer_lists_the_right_ones():
    with pytest.raises(InputError, match=r"(?s)Did you mean layer4\?.*layer3\.1\.conv2"):
        Torchvision("resnet18", "random", 32, cut="layer5")
    with pytest.raises(InputError, match="more than once"):
        Torchvision("resnet18", "random", 32, cut="layer1.0.relu")
    with pytest.raises(InputError, match="past the cut"):
        Torchvision("resnet18", "random", 32, cut="layer2", freeze="layer3")
    with pytest.raises(InputError, match="Did you mean resnet18"):
        Timm("resnet18.a1_in1")


def test_weights_that_are_in_use_must_be_in_the_file(alexnet, tmp_path):
    with pytest.raises(InputError, match=r"classifier\.1\.weight.*classifier\.4\.bias"):
        Torchvision("alexnet", alexnet[1], cut="fc8")
    state = torchvision.models.resnet18(num_classes=3).state_dict()
    del state["layer2.0.bn1.running_var"]
    torch.save({f"module.{name}": value for name, value in state.items()}, tmp_path / "a.pt")
    with pytest.raises(InputError, match=r"layer2\.0\.bn1\.running_var"):
        Torchvision("resnet18", tmp_path / "a.pt", 32)
    loaded = Torchvision("resnet18", tmp_path / "a.pt", 32, cut="layer2")
    assert torch.equal(loaded.body.conv1.weight, state["conv1.weight"])
    torch.save(nn.Linear(1, 1), tmp_path / "whole.pt")
    with pytest.raises(InputError, match="more than weights"):
        Torchvision("resnet18", tmp_path / "whole.pt", 32)


def test_each_backbone_has_its_own_size_and_normalisation():
    model = Timm("test_vit.r160_in1k", "random").eval()
    assert model.size == (160, 160)
    assert_close(
        model(noise(160)),
        model.body.forward_head(model.body.forward_features(noise(160) * 2 - 1), True),
    )
    grey = noise(50)[:, :1]
    assert_close(model(grey), model(grey.expand(-1, 3, -1, -1)))


@pytest.mark.parametrize(
    ("name", "size", "features"),
    [
        ("mobilenet_v3_small", 32, 1024),
        ("densenet121", 32, 1024),
        ("googlenet", 64, 1024),
        ("swin_t", 32, 768),
        ("squeezenet1_1", 64, 4608),
    ],
)
def test_the_default_cut_removes_the_classifier(name, size, features):
    model = Classifier(Torchvision(name, "random", size), 3)
    assert model.readout.in_features == features
    model(noise(size)).sum().backward()
    assert all(p.grad is not None for p in model.parameters() if p.requires_grad)


FREEZES = [
    (Torchvision, "resnet18", "layer2", "layer2.1.bn2", "layer3.0.conv1", "layer2"),
    # Inside a residual block, whose input is needed again: the stored part ends before the block.
    (Torchvision, "resnet18", "layer2.1.bn1", "layer2.1.bn1", "layer2.1.conv2", "layer2.0"),
    (Timm, "test_vit.r160_in1k", "blocks.1", "pos_embed", "blocks.2", "blocks.1"),
    (Timm, "test_efficientnet.r160_in1k", "blocks.1", "bn1", "blocks.2", "blocks.1"),
]


@pytest.mark.parametrize(("source", "name", "freeze", "fixed", "tuned", "stored"), FREEZES)
def test_frozen_layers_stay_fixed_and_run_only_in_the_frozen_part(
    source, name, freeze, fixed, tuned, stored
):
    torch.manual_seed(0)
    whole = source(name, "random", 160).eval()
    torch.manual_seed(0)
    model = source(name, "random", 160, freeze=freeze)
    images = noise(160)
    frozen = model.frozen_part(images)
    assert_close(model.eval().learned_part(frozen), whole(images))

    ran = []
    inner = [m for m in model.body.get_submodule(stored).modules() if not any(m.children())]
    inner[-1].register_forward_hook(lambda *_: ran.append(True))
    before = copy.deepcopy(model.body.state_dict())
    optimizer = torch.optim.AdamW(model.parameters(), 0.1)
    model.train().learned_part(frozen).square().mean().backward()
    assert not ran
    model(images).square().mean().backward()
    optimizer.step()
    changed = [k for k, v in model.body.state_dict().items() if not torch.equal(v, before[k])]
    assert any(key.startswith(tuned) for key in changed)
    assert not any(key.startswith((fixed, stored)) for key in changed)


class Skipping(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 4, 3, padding=1), nn.Conv2d(4, 4, 3, padding=1)
        self.last = nn.Linear(4, 9)

    def forward(self, x):
        return self.last((self.second(self.first(x)) + x).mean(dim=(2, 3)))


def test_a_network_that_needs_its_input_again_is_run_whole():
    network = Skipping()
    images = noise(8)[:, :1]
    expected = (network.second(network.first(images)) + images).mean(dim=(2, 3))
    model = Custom(network, size=8, mean=[0], std=[1], freeze="first")
    assert not model.has_frozen_part and not network.first.weight.requires_grad
    assert_close(model(images), expected)


def test_the_frozen_fingerprint_follows_what_the_frozen_part_does():
    def key(seed=0, size=32, freeze="layer1", nudge=None):
        torch.manual_seed(seed)
        model = Torchvision("resnet18", "random", size, cut="layer3", freeze=freeze)
        if nudge:
            model.body.state_dict()[nudge].add_(1)
        return model.frozen_fingerprint()

    assert key() == key(nudge="layer2.0.conv1.weight")
    others = [key(seed=1), key(size=40), key(freeze="layer2"), key(nudge="bn1.running_mean")]
    assert len({key(), *others}) == 5


def test_a_hugging_face_model_from_a_folder(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.ViTConfig(
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        image_size=32,
    )
    reference = transformers.ViTForImageClassification(config).eval()
    reference.save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    expected = reference.vit(noise(32) * 2 - 1).last_hidden_state[:, 0]
    model = HuggingFace(str(tmp_path)).eval()
    assert_close(model(noise(32)), expected)
    first_block = next(name for name in model.layer_names if name.endswith(".0"))
    partly = HuggingFace(str(tmp_path), freeze=first_block).eval()
    assert partly.has_frozen_part
    assert_close(partly(noise(32)), expected)


def test_hugging_face_is_optional(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match="pip install transformers"):
        HuggingFace("facebook/dinov2-small")


@given(st.sampled_from([3, 5]), *[st.integers(5, 20)] * 2, *[st.integers(0, 2)] * 2, st.booleans())
def test_winograd_and_its_gradients_agree_with_float64(kernel, height, width, top, left, biased):
    generator = torch.Generator().manual_seed(height * width)
    shapes = [(7 + height % 2, 6, height, width), (5, 6, kernel, kernel), (5,)][: 2 + biased]
    inputs = [torch.randn(shape, generator=generator, requires_grad=True) for shape in shapes]
    found = winograd_conv2d(*inputs, *[None] * (not biased), (top, left))
    expected = functional.conv2d(*(value.double() for value in inputs), padding=(top, left))
    assert_close(found, expected)
    gradients = (torch.autograd.grad(result.square().sum(), inputs) for result in (found, expected))
    for pair in zip(*gradients, strict=True):
        assert_close(*pair)


@pytest.mark.parametrize("kernel", [3, 5])
@pytest.mark.parametrize("capability", ["AVX2", "AVX512"])
def test_winograd_without_gradients_agrees_with_float64(monkeypatch, kernel, capability):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    images, weight = noise(40, count=8), noise(kernel, count=5) - 0.5
    expected = functional.conv2d(images.double(), weight.double(), padding=1)
    assert_close(winograd_conv2d(images, weight, None, (1, 1)), expected)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_dot_network_takes_grey_or_colour_of_any_size_unscaled(channels):
    model, images = DotNet(channels=channels).eval(), noise(60)
    for given_images in (images, images[:, :1]):
        conformed = model.conform(given_images).expand(-1, channels, -1, -1)
        assert_close(model(given_images), model.body(conformed).flatten(1))


def test_winograd_takes_over_only_plain_wide_convolutions():
    network = nn.Sequential(
        nn.Conv2d(3, 128, 3),
        nn.Conv2d(128, 128, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv2d(128, 128, 3, stride=2),
        nn.Conv2d(128, 128, 3, padding=1, padding_mode="reflect"),
    )
    expected = network(noise(80, count=5))
    use_winograd(network)
    assert [isinstance(layer, WinogradConv2d) for layer in network] == [False, True, *[False] * 3]
    assert_close(network(noise(80, count=5)), expected)


class Classic(nn.Module):
    """Flattened with view, as in tutorials; one layer is fixed, and one hidden from autograd."""

    def __init__(self):
        super().__init__()
        self.fixed = nn.Conv2d(3, 4, 3).requires_grad_(False)
        self.hidden, self.tuned, self.last = (
            nn.Conv2d(4, 4, 3),
            nn.Conv2d(4, 4, 3),
            nn.Linear(16, 2),
        )

    def forward(self, x):
        with torch.no_grad():
            x = self.hidden(self.fixed(x))
        x = self.tuned(x)
        return self.last(x.view(x.size(0), -1))


def test_a_network_keeps_its_own_layout_and_its_own_frozen_layers(tmp_path):
    model = Custom(Classic(), size=8)
    assert not model.channels_last and model(noise(8)).shape == (2, 16)
    assert [n for n, p in model.body.named_parameters() if p.requires_grad] == [
        "tuned.weight",
        "tuned.bias",
    ]
    state = {k: v for k, v in Classic().state_dict().items() if k != "hidden.bias"}
    torch.save(state, tmp_path / "a.pt")
    with pytest.raises(InputError, match=r"hidden\.bias"):
        Custom(Classic(), tmp_path / "a.pt", 8)


def test_weights_of_a_deeper_relative_are_refused(tmp_path):
    torch.save(torchvision.models.resnet34().state_dict(), tmp_path / "a.pt")
    with pytest.raises(InputError, match=r"another network: this one has no layer1\.2"):
        Torchvision("resnet18", tmp_path / "a.pt", 32)


def test_named_layers_are_read_in_one_pass_before_any_in_place_relu(alexnet):
    reference, path = alexnet
    responses = Torchvision("alexnet", path, layers=["conv2", "pool5"]).responses(noise(224))
    assert responses["conv2"].min() < 0
    for name, kept in (("conv2", 4), ("pool5", 13)):
        assert_close(responses[name], reference.features[:kept](IMAGENET(noise(224))).flatten(1))
    with pytest.raises(InputError, match=r"reaches past model\.cut"):
        Torchvision("alexnet", path, cut="conv3", layers=["conv4"])


def test_he_normal_weights_and_zero_biases():
    layer = Torchvision("alexnet", "random", layers=["conv3"], init="he_normal").body.features[6]
    assert layer.weight.std().item() == pytest.approx((2 / (192 * 9)) ** 0.5, rel=0.01)
    assert not layer.bias.any()


@pytest.mark.parametrize(
    "make",
    [
        lambda: Torchvision("alexnet", "random", 67, cut="relu1"),
        lambda: Torchvision("resnet18", "random", 67, cut="bn1"),
        lambda: SceneNet(size=67, cut="relu1"),
    ],
    ids=["padded", "without a bias", "unpadded"],
)
def test_a_grey_image_gives_the_features_and_gradients_of_its_three_copies(make):
    model, grey = make(), noise(67)[:, :1]
    (stem,) = (layer for layer in model.modules() if isinstance(layer, GreyStem))
    features = model(grey), model(grey.repeat(1, 3, 1, 1))
    assert_close(*features)
    gradients = (torch.autograd.grad(f.square().sum(), [*stem.parameters()]) for f in features)
    for found, expected in zip(*gradients, strict=True):
        assert_close(found, expected)


@pytest.mark.parametrize(
    ("channels", "kernel", "stride", "groups", "exact"),
    [
        *((3, 3, 2, 3, True), (3, 5, 1, 3, True), (1, 6, 6, 1, True)),
        *((3, 3, 1, 3, False), (3, 5, 2, 1, False), (1, 5, 2, 1, False)),
    ],
)
def test_only_slow_layers_train_in_float32_under_bf16(channels, kernel, stride, groups, exact):
    layer, maps = nn.Conv2d(channels, 6, kernel, stride, groups=groups), noise(20)[:, :channels]
    (expected,) = torch.autograd.grad(layer(maps).sum(), layer.weight)
    keep_slow_layers_in_float32(layer)
    with torch.autocast("cpu"):
        output = layer(maps)
    assert output.dtype == torch.bfloat16
    (found,) = torch.autograd.grad(output.sum(), layer.weight)
    assert torch.allclose(found, expected, rtol=0.02)
    assert torch.equal(found, expected) == exact


@given(st.integers(4, 21), st.integers(4, 21))
def test_the_search_network_shrinks_a_display_as_average_pooling_does(height, width):
    generator = torch.Generator().manual_seed(height * width)
    pixels = torch.randint(256, (2, height, width), dtype=torch.uint8, generator=generator)
    assert torch.equal(_quarter(pixels), functional.avg_pool2d(pixels.float(), 4) / 255)


def test_a_frozen_winograd_layer_follows_new_weights():
    layer, maps = nn.Conv2d(128, 128, 3).requires_grad_(False), torch.rand(1, 128, 32, 32)
    use_winograd(layer)
    for change in (
        lambda: None,
        lambda: layer.weight[5].zero_(),
        lambda: layer.weight.data.mul_(2),
    ):
        change()
        assert_close(layer(maps), functional.conv2d(maps, layer.weight, layer.bias))


def test_layers_that_a_file_lacks_and_no_pass_uses_are_zero(tmp_path):
    state = Torchvision("googlenet", "random", 32).body.state_dict()
    torch.save({k: v for k, v in state.items() if not k.startswith("aux")}, tmp_path / "w.pt")
    assert not Torchvision("googlenet", tmp_path / "w.pt", 32).body.aux1.fc1.weight.any()
