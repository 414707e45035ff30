"""A pretend GPU. Its tensors say that they are on "meta", hold real values, and refuse to mix with the CPU's.

It runs the code that CUDA would, and counts the operations and the waits for the device. It says nothing of CUDA's own
kernels, rounding or speed.
"""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = "meta"
aten = torch.ops.aten
INDEXING = {aten.index.Tensor, aten.index_put.default, aten.index_put_.default, aten._index_put_impl_.default}
WAITING = {"_local_scalar_dense", "nonzero", "equal", "_unique2", "bincount", "masked_select", "is_nonzero"}


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        shape = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=DEVICE, **shape)
        tensor.held = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise RuntimeError("A tensor of the pretend GPU was used outside its block.")

    def __repr__(self):
        return f"OnGpu({self.held})"

    def __deepcopy__(self, memo):
        copy = OnGpu(self.held.clone()).requires_grad_(self.requires_grad)
        copy._is_param = getattr(self, "_is_param", False)
        return copy

    def __reduce_ex__(self, protocol):
        return self.held.__reduce_ex__(protocol)

    def data_ptr(self):
        return self.held.data_ptr()

    def tolist(self):
        return self.cpu().tolist()

    def new_tensor(self, data):
        return torch.tensor(data, dtype=self.dtype).to(DEVICE)

    @property
    def data(self):
        return self.detach()

    @data.setter
    def data(self, other):
        torch.Tensor.data.__set__(self, other)
        self.held = other.held


class Gpu(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = self.waits = self.uploads = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        ours = {id(tensor.held): tensor for tensor in tensors if isinstance(tensor, OnGpu)}
        target = kwargs.get("device")
        result_is_ours = bool(ours) if target is None else target.type == DEVICE
        if not (ours or result_is_ours):
            return function(*args, **kwargs)

        if function is aten.copy_.default:
            result_is_ours = isinstance(args[0], OnGpu)
            self._count_copy(args[1], result_is_ours, kwargs)
        elif function is aten._to_copy.default:
            self._count_copy(args[0], result_is_ours, kwargs)
        elif target is None:
            _require_one_device(function, args, tensors)
        name = function.overloadpacket.__name__
        by_mask = function in INDEXING and any(index is not None and index.dtype == torch.bool for index in args[1])
        self.waits += name in WAITING or by_mask
        self.operations += not (function.is_view or "empty" in name)

        if target is not None:
            kwargs = kwargs | {"device": torch.device("cpu")}
        args, kwargs = tree_map(lambda leaf: leaf.held if isinstance(leaf, OnGpu) else leaf, (args, kwargs))

        def wrapped(leaf):
            if not (result_is_ours and isinstance(leaf, torch.Tensor)):
                return leaf
            return ours[id(leaf)] if function._schema.is_mutable and id(leaf) in ours else OnGpu(leaf)

        return tree_map(wrapped, function(*args, **kwargs))

    def _count_copy(self, source, arrives_here, kwargs):
        if isinstance(source, OnGpu) != arrives_here:
            self.uploads += arrives_here
            self.waits += not kwargs.get("non_blocking")


def _require_one_device(function, args, tensors):
    """As on CUDA, a single number may stay on the CPU, and so may the indices into a tensor of the GPU."""
    if function in INDEXING and isinstance(args[0], OnGpu):
        tensors = [args[0], *args[2:3]]
    if any(not isinstance(tensor, OnGpu) and tensor.dim() for tensor in tensors):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {function}")


@contextmanager
def pretend_gpu():
    """Inside this block, the device "meta" is the pretend GPU. A few of PyTorch's functions go round the dispatcher."""
    tensor, one_hot = torch.tensor, torch.nn.functional.one_hot

    def made_on_the_cpu(data, device=None, **options):
        return tensor(data, **options).to(device)

    def by_comparison(y, classes):
        return (y.unsqueeze(-1) == torch.arange(classes, device=y.device)).long() if y.is_meta else one_hot(y, classes)

    with (
        mock.patch("torch.tensor", made_on_the_cpu),
        mock.patch("torch.nn.functional.one_hot", by_comparison),
        mock.patch("torch.optim.adam._device_dtype_check_for_fused"),
        mock.patch("torch.cuda.synchronize"),
        mock.patch("torch.cuda.get_device_name", return_value="a pretend GPU"),
        Gpu() as gpu,
    ):
        yield gpu
