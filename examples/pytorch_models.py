"""Trains a small model and runs distilgpt2 with PyTorch/XLA, and checks both against eager PyTorch.

Nothing in it knows of hlod. docs/frameworks.md tells how to install and start it.
"""

import argparse
import copy
import sys
from typing import Any

import torch
import torch_xla
from transformers import AutoModelForCausalLM, AutoTokenizer

TOLERANCE = 1e-4  # Of the largest element.


def train(model: Any, images: Any, labels: Any, device: Any) -> Any:
    """Returns the loss of each step."""
    model = copy.deepcopy(model).to(device)
    images, labels = images.to(device), labels.to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    losses = []
    for _ in range(30):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        torch_xla.sync()
        losses.append(loss.item())
    return torch.tensor(losses)


def generate(model: Any, prompt: Any, count: int, device: Any) -> tuple[Any, Any]:
    """Returns the tokens and each step's logits. The length is fixed, so one program serves all."""
    model = copy.deepcopy(model).to(device)
    tokens = torch.cat([prompt, prompt.new_zeros(1, count)], 1)
    steps = []
    for length in range(prompt.shape[1], tokens.shape[1]):
        with torch.no_grad():
            logits = model(tokens.to(device), use_cache=False).logits.cpu()[0, length - 1]
        tokens[0, length] = logits.argmax()
        steps.append(logits)
    return tokens[0], torch.stack(steps)


def agrees(what: str, ours: Any, eager: Any) -> bool:
    error = float((ours - eager).abs().max() / eager.abs().max())
    print(f"{what} differ from eager PyTorch's by {error:.1e} of the largest")
    return error <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="Once upon a time")
    parser.add_argument("--tokens", type=int, default=20)
    options = parser.parse_args()
    devices = torch_xla.device(), "cpu"

    torch.manual_seed(0)
    nn = torch.nn
    network = nn.Sequential(
        nn.Conv2d(1, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(200, 4),
    )
    images = torch.randn(64, 1, 12, 12)
    labels = images.reshape(64, 4, -1).sum(2).argmax(1)
    losses = [train(network, images, labels, device) for device in devices]
    print(f"The loss fell from {losses[0][0]:.3f} to {losses[0][-1]:.3f}")

    name = "distilbert/distilgpt2"
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager").eval()
    prompt = tokenizer(options.prompt, return_tensors="pt").input_ids
    ours, eager = (generate(model, prompt, options.tokens, device) for device in devices)
    print(tokenizer.decode(ours[0]))
    checks = [agrees("The losses", *losses), agrees("The logits", ours[1], eager[1])]
    return 0 if all(checks) and ours[0].equal(eager[0]) else 1


if __name__ == "__main__":
    sys.exit(main())
