"""What retrieval takes as a model, beside a single descriptor."""

from torch import nn

from tachisto.fingerprints import fingerprint
from tachisto.models.encoder import Encoder
from tachisto.settings import checked


class RandomCaption(nn.Module):
    """The first caption of a gallery image that is drawn at random."""

    weights_fingerprint = ""


class TypicalCaption(nn.Module):
    """The one gallery caption that is most like all the others, whatever the image."""

    weights_fingerprint = ""


class Candidates(nn.Module):
    """Descriptors by name, among which validation is to choose."""

    @checked
    def __init__(self, descriptors: dict[str, Encoder | None]) -> None:
        super().__init__()
        given = {name: encoder for name, encoder in descriptors.items() if encoder is not None}
        self.descriptors = nn.ModuleDict(given)
        # A network with random weights must be built anew for each seed.
        settled = all(e.weights_fingerprint or not e.state_dict() for e in given.values())
        weights = [encoder.weights_fingerprint for encoder in given.values()]
        self.weights_fingerprint = fingerprint(weights) if settled and any(weights) else ""
