"""Turns the name that a user gives a layer into the module's own."""

from torch import nn

from tachisto.errors import InputError, unknown
from tachisto.models.backbones.trace import Call


class LayerNames:
    def __init__(self, body: nn.Module, calls: dict[str, Call], textbook: str | None) -> None:
        """`textbook` is "alexnet" or "vgg" for networks that also answer to those names."""
        self._calls = calls
        leaves = {n: m for n in calls if not any((m := body.get_submodule(n)).children())}
        self._aliases = _textbook_names(leaves, textbook) if textbook else {}
        self._cut_aliases = dict(self._aliases)
        # A VGG block, such as conv5, is cut before its first layer and frozen through its last.
        for name, path in list(self._aliases.items()):
            if "_" in name:
                block = name.partition("_")[0]
                self._aliases[block] = path
                self._cut_aliases.setdefault(block, path)
        if "fc6" in self._aliases:
            # torchvision's AlexNet puts fc6's dropout before fc6, where the textbook has none.
            order = list(leaves)
            before = order[order.index(self._aliases["fc6"]) - 1]
            if isinstance(leaves[before], nn.Dropout):
                self._cut_aliases["fc6"] = before

    def find(self, name: str | int, setting: str) -> str:
        aliases = self._cut_aliases if setting == "cut" else self._aliases
        found = aliases.get(str(name).lower(), str(name))
        if found not in self._calls:
            raise unknown("layer", name, self.choices(), limit=1000, setting=setting)
        if self._calls[found].times > 1:
            raise InputError(f"Layer '{name}' runs more than once a pass. Name one beside it.")
        return found

    def paths(self) -> dict[str, str]:
        return {name: self._aliases.get(name, name) for name in self.choices()}

    def choices(self) -> list[str]:
        return [*self._aliases, *(n for n, call in self._calls.items() if n and call.times == 1)]


def _textbook_names(leaves: dict[str, nn.Module], family: str) -> dict[str, str]:
    names, convolutions, pools, in_block, dense, latest = {}, 0, 0, 0, 5, ""
    for path, module in leaves.items():
        weighted = isinstance(module, nn.Conv2d | nn.Linear)
        if weighted and "pool5" in names:  # timm writes fc6 and fc7 as convolutions
            dense += 1
            latest = str(dense)
            names[f"fc{latest}"] = path
        elif weighted:
            convolutions, in_block = convolutions + 1, in_block + 1
            latest = f"{pools + 1}_{in_block}" if family == "vgg" else str(convolutions)
            names[f"conv{latest}"] = path
        elif isinstance(module, nn.ReLU):
            names[f"relu{latest}"] = path
        elif isinstance(module, nn.MaxPool2d):
            pools, in_block = pools + 1, 0
            names[f"pool{pools if family == 'vgg' else convolutions}"] = path
    return names
