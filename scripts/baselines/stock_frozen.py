"""A frozen timm network's features in a stock float32 loop, and scikit-learn's ridge read-out.

Usage: stock_frozen.py NAME ROOT. Prints its accuracy on a fifth of the images as JSON.
"""

import json
import sys

import timm
import torch
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import train_test_split
from torch.utils.data import DataLoader
from torchvision import datasets
from torchvision.transforms import v2

sized = {"img_size": 224} if sys.argv[1].startswith("vit") else {}
network = timm.create_model(sys.argv[1], pretrained=True, num_classes=0, **sized).eval()
normalise = v2.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
steps = [v2.Resize((224, 224)), v2.ToImage(), v2.ToDtype(torch.float32, scale=True), normalise]
folder = datasets.ImageFolder(sys.argv[2], v2.Compose(steps))
with torch.inference_mode():
    features = torch.cat([network(images) for images, _ in DataLoader(folder, 16, num_workers=2)])
train, test, taught, truth = train_test_split(
    features.numpy(), folder.targets, test_size=0.2, stratify=folder.targets, random_state=0
)
readout = RidgeClassifierCV([0.1, 1, 10, 100, 1000]).fit(train, taught)
print(json.dumps([readout.score(test, truth)]))
