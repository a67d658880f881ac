"""The PyTorch twins of the nets that compare.py times, with random inputs and labels."""

import importlib
from dataclasses import dataclass
from typing import Any

import torch
import torchvision
from torch import nn

_ONE_HEAD = {"aux_logits": False, "init_weights": False}
# An exported model drops nothing, so neither does its twin.
_OPTIONS: dict[str, dict[str, Any]] = {
    "googlenet": _ONE_HEAD,
    "inception_v3": _ONE_HEAD,
    "convnext_tiny": {"stochastic_depth_prob": 0.0},
}


@dataclass(frozen=True)
class Twin:
    """A module that gives scores with the classes on axis 1, and what to feed it."""

    net: Any
    inputs: Any
    labels: Any


def _convolution_pair(inputs: int, outputs: int) -> Any:
    layers = []
    for channels in (inputs, outputs):
        layers.append(nn.Conv3d(channels, outputs, 3, padding=1, bias=False))
        layers.append(nn.BatchNorm3d(outputs))
        layers.append(nn.ReLU(inplace=True))
    return nn.Sequential(*layers)


class _UNetLevel(nn.Module):  # type: ignore[misc]
    """One resolution of a 3-D U-Net, around `levels_below` coarser ones."""

    def __init__(self, inputs: int, channels: int, levels_below: int) -> None:
        super().__init__()
        self.encode = _convolution_pair(inputs, channels)
        if levels_below > 1:
            below = _UNetLevel(channels, 2 * channels, levels_below - 1)
        else:
            below = _convolution_pair(channels, 2 * channels)
        self.detour = nn.Sequential(
            nn.MaxPool3d(2), below, nn.ConvTranspose3d(2 * channels, channels, 2, stride=2)
        )
        self.decode = _convolution_pair(2 * channels, channels)

    def forward(self, volumes: Any) -> Any:
        features = self.encode(volumes)
        return self.decode(torch.cat([features, self.detour(features)], dim=1))


class _LanguageModel(nn.Module):  # type: ignore[misc]
    """Two LSTM layers between an embedding and the scores of the next word."""

    def __init__(self, words: int, units: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, units)
        self.recurrence = nn.LSTM(units, units, num_layers=2)
        self.classifier = nn.Linear(units, words)

    def forward(self, words: Any) -> Any:
        states, _ = self.recurrence(self.embedding(words))
        return self.classifier(states).flatten(0, 1)


class _Bert(nn.Module):  # type: ignore[misc]
    """BERT-base without dropout, which puts a sequence into one of two classes."""

    def __init__(self) -> None:
        super().__init__()
        # Only this net needs the package.
        transformers = importlib.import_module("transformers")
        settings = transformers.BertConfig(
            num_labels=2, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        )
        self.classifier = transformers.BertForSequenceClassification(settings)

    def forward(self, words: Any) -> Any:
        return self.classifier(words).logits


def make_twin(name: str, first_axis: int, channels_last: bool) -> Twin:
    """Builds `unet3d`, `lstm`, `bert_base` or a net of torchvision's on the default device."""
    if name == "bert_base":
        text = torch.randint(30000, (first_axis, 128))
        return Twin(_Bert(), text, torch.randint(2, (first_axis,)))

    if name == "lstm":
        words, streams = 32000, 64
        text = torch.randint(words, (first_axis, streams))
        return Twin(_LanguageModel(words, 1024), text, torch.randint(words, (text.numel(),)))

    if name == "unet3d":
        net = nn.Sequential(_UNetLevel(1, 32, levels_below=3), nn.Conv3d(32, 4, 1))
        inputs = torch.randn(first_axis, 1, 96, 96, 96)
        labels = torch.randint(4, (first_axis, 96, 96, 96))
        layout = torch.channels_last_3d
    else:
        size = 299 if name == "inception_v3" else 224
        net = getattr(torchvision.models, name)(**_OPTIONS.get(name, {}))
        inputs = torch.randn(first_axis, 3, size, size)
        labels = torch.randint(1000, (first_axis,))
        layout = torch.channels_last
    if channels_last:
        net, inputs = net.to(memory_format=layout), inputs.to(memory_format=layout)
    return Twin(net, inputs, labels)
