"""Tensors in safetensors files, which unlike torch's own format hold no code."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..base.errors import InputError
from ..base.outputs.scratch import publish
from ..data.dosages import Standardisation
from .auto.attention import PairAttention
from .auto.background import Background
from .auto.burdens import BurdenEffects
from .auto.fill import Fill
from .auto.model import AutoVader, Epistasis
from .auto.pathways import Pathways
from .auto.terms import ONE, Features, Terms
from .auto.version1 import WithTransformer, converted
from .settings import Architecture
from .vader import Vader


def write_tensors(path: Path, tensors: Mapping[str, Tensor], notes: dict[str, str] | None = None) -> None:
    """Replace `path` whole or not at all."""
    built = path.with_suffix(".tmp")
    try:
        built.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, notes))
        publish(built, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        built.unlink(missing_ok=True)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the notes of a file."""
    try:
        with safe_open(path, framework="pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except SafetensorError as error:
        raise InputError(path, f"is cut off or damaged ({error}). Copy it again, or train again.") from error


@torch.inference_mode(False)
def read_network(
    path: Path,
    shape: Architecture,
    patch_sizes: Sequence[int],
    standardisation: Standardisation,
    n_covariates: int,
) -> Vader | AutoVader:
    """The model whose weights are at `path`, frozen and in evaluation mode."""
    tensors = read_tensors(path)[0]
    model: Vader | AutoVader
    with belonging(path):
        if "regression.fill.tags" in tensors:
            tensors = converted(tensors, len(standardisation.mean))
        if "fill.tags" in tensors:
            model = auto_network(tensors, patch_sizes, standardisation, n_covariates)
            if "seen" in tensors:
                model = WithTransformer(model, tensors["seen"], shape, patch_sizes, standardisation)
        else:
            with torch.device("meta"):  # takes no memory until the file bears out the shape
                model = Vader(shape, patch_sizes, standardisation)
        model.load_state_dict(tensors, assign=True)
    if not all(torch.isfinite(tensor).all() for tensor in tensors.values()):
        raise InputError(path, "holds values that are not finite. Copy it again, or train again.")
    return model.requires_grad_(False).eval()


def auto_network(
    tensors: Mapping[str, Tensor],
    patch_sizes: Sequence[int],
    standardisation: Standardisation,
    n_covariates: int,
) -> AutoVader:
    """An empty default model of the size that `tensors` have, if all their indices lead somewhere."""
    size = {name: len(values) for name, values in tensors.items() if values.ndim}
    leading, tokens = size["epistasis.variants"], size["attention.patches"]
    ends = dict.fromkeys(
        ["fill.variants", "fill.tags", "attention.variants", "epistasis.variants"], sum(patch_sizes)
    )
    ends |= {"attention.token": tokens, "attention.patches": len(patch_sizes)}
    ends |= {"attention.pairs": 1 + n_covariates + tokens, "epistasis.pathways.variants": leading}
    ends |= {"burdens.variants": sum(patch_sizes)} if "burdens.variants" in size else {}
    for name, end in (ends | {"epistasis.terms.factors": 2 * leading}).items():
        if not ((tensors[name] >= (0 if name in ends else ONE)) & (tensors[name] < end)).all():
            raise IndexError(name)
    epistasis = Epistasis(
        Features(leading),
        Terms(size["epistasis.terms.weight"]),
        Pathways(*tensors["epistasis.pathways.weight"].shape),
        Background(leading, size["epistasis.background.linear"]),
    )
    attention = PairAttention(n_covariates, tokens, size["attention.key"], size["attention.weight"])
    fill = Fill(standardisation, size["fill.variants"])
    model = AutoVader(patch_sizes, standardisation, fill, attention, epistasis)
    model.burdens = BurdenEffects(size["burdens.variants"]) if "burdens.variants" in size else None
    return model


@contextmanager
def belonging(path: Path) -> Iterator[None]:
    """Explains a failure to put the tensors of `path` into a model."""
    try:
        yield
    except (RuntimeError, LookupError) as error:
        raise InputError(
            path, "does not belong with the files beside it. Copy the whole run again."
        ) from error
