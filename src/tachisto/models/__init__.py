"""Plain torch modules. Stored configs use the names exported here."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "classifier": ["Classifier"],
        "detectors": ["Detector", "HuggingFaceDetector", "Predictions", "TorchvisionDetector"],
        "backbones.hubs": ["from_huggingface", "from_torchvision"],
        "searchers": ["SearchNet"],
        "captioners": ["Candidates", "RandomCaption", "TypicalCaption"],
        "classical.descriptors": ["GIST", "HOG"],
        "neighbours": ["nearest"],
        "learners": ["ExemplarModel", "PrototypeModel"],
        "encoder": ["Encoder"],
        "backbones.network": ["Network"],
        "classical.pixels": ["Pixels", "PixelStatistics", "TanTriggs"],
        "backbones.small": ["DotNet", "FaceNet", "PatternNet", "SceneNet", "TutorialNet"],
        "classical.subspace": ["Eigenfaces", "Fisherfaces"],
        "backbones.zoo": ["Custom", "Timm", "Torchvision"],
        "backbones.huggingface": ["HuggingFace"],
    },
)
