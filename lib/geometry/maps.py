"""A map f from latent points to images, with the products Jv and Jᵀu of its Jacobian J.

A PyTorch module gives each product for about the cost of f itself, so J is never formed where a
product will do. A plain function is differentiated by differences.
"""

import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lib.geometry.arrays import Field, evaluate, slices
from lib.geometry.differences import partial_derivatives
from lib.geometry.errors import InputError

Pull = Callable[[np.ndarray], np.ndarray]  # u ↦ Jᵀu, from shape (N, D) to (N, d)

# A network's hidden layers hold many times its output, so both of these bound the memory.
_MOST_ENTRIES, _MOST_ROWS = 2**21, 2048
_SAME_ANSWER = 1e-4  # relative; single precision rounds differently in batches of other sizes
_TELLING_BATCH = 64  # rows; a function that answers alike in so large a batch is trusted


class Map(ABC):
    """From points (N, d) to flat images (N, D), which need not be finite.

    An image may be made of several arrays. Once the map has been called, `shapes` has the shape of
    each for one point, and `is_single` says whether any came in single precision.
    """

    is_network = False  # whether it has derivatives of its own
    is_single = False
    shapes: list[tuple[int, ...]]

    @abstractmethod
    def __call__(self, z: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def push(self, z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The images, and Jv."""

    @abstractmethod
    def linearize(self, z: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, Pull]:
        """The images, and u ↦ Jᵀu. If J needs differences, they are over `steps`, (N, d)."""

    def jacobian(self, z: np.ndarray) -> np.ndarray:
        """Jᵀ, of shape (N, d, D)."""
        axes = np.eye(z.shape[1])
        return np.stack([self.push(z, np.tile(axis, (len(z), 1)))[1] for axis in axes], axis=1)

    def secants(self, z: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Jᵀ by central differences over `steps`, which are too long to notice kinks or noise."""
        shifts = steps[:, :, None] * np.eye(z.shape[1])
        nearby = np.stack([z[:, None] + shifts, z[:, None] - shifts])
        ahead, behind = self(nearby.reshape(-1, z.shape[1])).reshape(*nearby.shape[:-1], -1)
        return (ahead - behind) / (2 * steps[:, :, None]).astype(ahead.dtype)

    def batches(self, z: np.ndarray, rows_each: int = 1) -> list[slice]:
        """Slices of `z` that fit in memory, if each of its entries needs so many images."""
        if not hasattr(self, "shapes"):
            self(z.reshape(-1, z.shape[-1])[:1])
        width = sum(int(np.prod(shape)) for shape in self.shapes)
        return slices(len(z), min(_MOST_ROWS, _MOST_ENTRIES // width) // rows_each)

    def in_batches(self, z: np.ndarray) -> np.ndarray:
        return np.concatenate([self(z[rows]) for rows in self.batches(z)])


def as_map(decoder: Any, name: str, *, jacobian: Field | None = None, form: str = "array") -> Map:
    """A function of arrays, a PyTorch module, or a method of one, as a `Map`.

    For N points it returns an `"array"` (N, ...). With the form `"scalar"`, that may be (N,), and
    with `"pair"` it returns two such arrays, of which the second broadcasts to the first.
    """
    if isinstance(decoder, Map):
        return decoder
    if not callable(decoder):
        raise InputError(f"{name} must be a function (N, d) -> (N, D), got {type(decoder)}")
    torch = sys.modules.get("torch")  # whoever has a module has imported it
    if torch and isinstance(getattr(decoder, "__self__", decoder), torch.nn.Module):
        return NetworkMap(decoder, name, form)
    return FunctionMap(decoder, name, form, jacobian)


class _SingleMap(Map):
    """One function or module, whose answers are checked."""

    def __init__(self, function: Any, name: str, form: str) -> None:
        self._function, self._name, self._form = function, name, form
        self._is_trusted = False

    @abstractmethod
    def _images(self, z: np.ndarray) -> np.ndarray: ...

    def __call__(self, z: np.ndarray) -> np.ndarray:
        images = self._images(z)
        if not self._is_trusted:
            self._require_repeatable(z, images)
        return images

    def _require_repeatable(self, z: np.ndarray, images: np.ndarray) -> None:
        with np.errstate(all="ignore"):
            change = abs(self._images(z[[0, 0]]) - images[0]).max()
        if change > _SAME_ANSWER * abs(images).max():
            raise InputError(
                f"{self._name} gave two answers for the point {z[0].tolist()}: it is random, or "
                "depends on the rest of the batch. Fix its random draws, and switch off dropout "
                "and batch statistics. A PyTorch module can be passed as it is"
            )
        self._is_trusted = len(z) >= _TELLING_BATCH

    def _flat_parts(self, output: Any, z: np.ndarray, convert: Any, broadcast: Any) -> list[Any]:
        """Each array of the function's `output`, in shape (N, size)."""
        if self._form != "pair":
            parts = [convert(output)]
        elif isinstance(output, tuple | list) and len(output) == 2:
            parts = [convert(part) for part in output]
        else:
            raise InputError(f"{self._name} must return a pair of arrays, got {type(output)}")
        shape = tuple(parts[0].shape)
        if shape[:1] != (len(z),) or 0 in shape or (len(shape) == 1 and self._form == "array"):
            raise InputError(
                f"{self._name} must map points of shape {z.shape} to shape ({len(z)}, D), "
                f"got shape {shape}"
            )
        try:
            parts[1:] = [broadcast(part, shape) for part in parts[1:]]
        except (ValueError, RuntimeError):
            shapes = f"{shape} and {tuple(parts[1].shape)}"
            raise InputError(f"{self._name} gave shapes {shapes}, which do not match") from None
        self.shapes = [shape[1:]] * len(parts)
        return [part.reshape(len(z), -1) for part in parts]


class FunctionMap(_SingleMap):
    """A function of NumPy arrays. Its `jacobian`, if given, has shape (N, D, d)."""

    def __init__(self, function: Field, name: str, form: str, jacobian: Field | None) -> None:
        super().__init__(function, name, form)
        self._jacobian = jacobian

    def _images(self, z: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # what is not finite gets an error of its own
            parts = self._flat_parts(self._function(z), z, self._as_array, np.broadcast_to)
        self.is_single = any(part.dtype == np.float32 for part in parts)
        images = parts[0] if len(parts) == 1 else np.hstack(parts)
        return images.astype(np.float32 if self.is_single else float, copy=False)

    def _as_array(self, output: Any) -> np.ndarray:
        try:
            array = np.asarray(output)
            return array if array.dtype == np.float32 else array.astype(float, copy=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self._name} must return an array of numbers: {error}") from None

    def push(self, z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self(z), (v[:, None] @ self.jacobian(z))[:, 0]

    def linearize(self, z: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, Pull]:
        def pull(u: np.ndarray) -> np.ndarray:
            products = [
                self.secants(z[rows], steps[rows]) @ u[rows, :, None]
                for rows in self.batches(z, z.shape[1])
            ]
            return np.concatenate(products)[..., 0]

        return self(z), pull

    def jacobian(self, z: np.ndarray) -> np.ndarray:
        if self._jacobian:
            return evaluate(self._jacobian, z, "jacobian", (None, z.shape[1])).mT
        if not hasattr(self, "shapes"):
            self(z[:1])
        return partial_derivatives(self, z, single=self.is_single).mT


class NetworkMap(_SingleMap):
    """A frozen copy of a PyTorch module, in evaluation mode. The original is never touched."""

    is_network = True

    def __init__(self, network: Any, name: str, form: str) -> None:
        import torch

        # A module may have kept a result of its last training step, and that cannot be copied.
        detached = {
            id(value): value.detach().clone()
            for layer in getattr(network, "__self__", network).modules()
            for value in (*vars(layer).values(), *layer.buffers(recurse=False))
            if isinstance(value, torch.Tensor) and not value.is_leaf
        }
        super().__init__(copy.deepcopy(network, detached), name, form)
        self.module = getattr(self._function, "__self__", self._function).eval()
        for parameter in self.module.parameters():
            parameter.requires_grad_(False).grad = None
        tensors = *self.module.parameters(), *self.module.buffers()
        like = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))
        self.is_single = like.dtype != torch.float64
        if like.dtype in (torch.float16, torch.bfloat16):  # too few digits for a short side
            self.module.float()
        dtype = torch.float32 if self.is_single else like.dtype
        self._options: dict[str, Any] = {"dtype": dtype, "device": like.device}

    def _tensor(self, array: np.ndarray) -> Any:
        import torch

        return torch.as_tensor(np.require(array, requirements=["C", "W"]), **self._options)

    def _forward(self, z: Any) -> Any:
        import torch

        def as_tensor(output: Any) -> Any:
            if not isinstance(output, torch.Tensor | float | int):
                raise InputError(f"{self._name} must return a tensor, got {type(output)}")
            return torch.as_tensor(output, **self._options)

        try:
            output = self._function(z.clone())  # its first layer may work in place
        except RuntimeError as error:
            message = f"{self._name} failed on points of shape {tuple(z.shape)}: {error}"
            raise InputError(message) from error
        parts = self._flat_parts(output, z, as_tensor, torch.broadcast_to)
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def _images(self, z: np.ndarray) -> np.ndarray:
        return self._forward(self._tensor(z)).detach().cpu().numpy()

    def push(self, z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        import torch

        if not self._is_trusted:
            self(z)
        # Jᵀu is linear in u, and its derivative there is J: any layer with a backward pass will do.
        with torch.inference_mode(False), torch.enable_grad():
            points, images = self._traced(z)
            u = torch.zeros_like(images, requires_grad=True)
            (pulled,) = torch.autograd.grad(images, points, u, create_graph=True)
            (pushed,) = torch.autograd.grad(pulled, u, self._tensor(v))
        return images.detach().cpu().numpy(), pushed.cpu().numpy()

    def _traced(self, z: np.ndarray) -> tuple[Any, Any]:
        points = self._tensor(z).requires_grad_()
        images = self._forward(points)
        if not images.requires_grad:
            raise InputError(f"{self._name} has no derivatives: it detaches, or uses no_grad")
        return points, images

    def linearize(self, z: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, Pull]:
        import torch

        with torch.inference_mode(False), torch.enable_grad():
            points, images = self._traced(z)

        def pull(u: np.ndarray) -> np.ndarray:
            return torch.autograd.grad(images, points, self._tensor(u))[0].cpu().numpy()

        return images.detach().cpu().numpy(), pull


class Stack(Map):
    """Several maps of the same points, with their images side by side."""

    def __init__(self, maps: Sequence[Map]) -> None:
        self.maps = maps
        self.is_network = all(each.is_network for each in maps)

    def _joined(self, images: Sequence[np.ndarray]) -> np.ndarray:
        self.shapes = [shape for each in self.maps for shape in each.shapes]
        self.is_single = any(each.is_single for each in self.maps)
        return np.concatenate(images, axis=1, dtype=np.float32 if self.is_single else float)

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return self._joined([each(z) for each in self.maps])

    def push(self, z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        images, velocities = zip(*(each.push(z, v) for each in self.maps), strict=True)
        return self._joined(images), np.hstack(velocities)

    def linearize(self, z: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, Pull]:
        images, pulls = zip(*(each.linearize(z, steps) for each in self.maps), strict=True)
        cuts = np.cumsum([part.shape[1] for part in images])[:-1]

        def pull(u: np.ndarray) -> np.ndarray:
            parts = zip(pulls, np.split(u, cuts, axis=1), strict=True)
            return np.sum([each(part) for each, part in parts], axis=0)

        return self._joined(images), pull

    def jacobian(self, z: np.ndarray) -> np.ndarray:
        return np.concatenate([each.jacobian(z) for each in self.maps], axis=2)
