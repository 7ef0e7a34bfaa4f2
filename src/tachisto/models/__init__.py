"""Plain torch modules. Stored configs use the names exported here."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "classifier": ["Classifier"],
        "detectors": ["Detector", "HuggingFaceDetector", "Predictions", "TorchvisionDetector"],
        "hubs": ["from_huggingface", "from_torchvision"],
        "searchers": ["SearchNet"],
        "captioners": ["Candidates", "RandomCaption", "TypicalCaption"],
        "descriptors": ["GIST", "HOG"],
        "neighbours": ["nearest"],
        "learners": ["ExemplarModel", "PrototypeModel"],
        "encoder": ["Encoder"],
        "network": ["Network"],
        "pixels": ["Pixels", "PixelStatistics", "TanTriggs"],
        "small": ["DotNet", "FaceNet", "PatternNet", "SceneNet", "TutorialNet"],
        "subspace": ["Eigenfaces", "Fisherfaces"],
        "zoo": ["Custom", "HuggingFace", "Timm", "Torchvision"],
    },
)
