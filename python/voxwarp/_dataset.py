from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from voxwarp import _core, _image
from voxwarp._arguments import Assignments, Config, as_assignments, as_recipe, as_whole
from voxwarp._errors import InputError
from voxwarp._transform import Chain, Transform

SIDES = ("moving", "fixed")


class PairDataset(Dataset[dict[str, Any]]):
    """The pairs of a config's split: placed, scaled and augmented as `train` does it.

    In order, the training split's items are the samples of `train`'s batches in one epoch. An item
    has "id", and for each of "moving" and "fixed":

    - that key: the image as the network sees it, [C, I, J, K];
    - "_label": [1, I, J, K], with n + 1 for `label_ids[n]` as int64, or else a soft mask;
    - "_has_label": False if the scan has none, and its label is zeros;
    - "_mask": [1, I, J, K], 1 where included;
    - "_points": [P, 3] in voxels, filled up with NaN;
    - "_plain": the image before its appearance was augmented, for the image loss.

    All items have the same keys. Those that no scan or augmentation gives are left out.

    Args:
        config: YAML files or a dict. It needs a section "dataset". "train" may give
            `preprocess`, `seed` and `steps_per_epoch`.
        set: Changes to it, such as {"train.seed": 1}.
    """

    __module__ = "voxwarp.torch"

    def __init__(
        self,
        config: Config,
        split: Literal["train", "valid", "test"] = "train",
        *,
        set: Assignments = (),
    ) -> None:
        if config is None:
            raise InputError("config is None, where YAML files or a dict are expected")
        # Shared, so that workers which persist see set_epoch().
        epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # type: ignore[no-untyped-call]
        self.__setstate__((config, str(split), as_assignments(set), epoch))

    def __getstate__(self) -> tuple[Config, str, list[str], Tensor]:
        return self._config, self._split, self._assignments, self._epoch

    def __setstate__(self, state: tuple[Config, str, list[str], Tensor]) -> None:
        self._config, self._split, self._assignments, self._epoch = state
        self._samples = _core.Samples.open(as_recipe(self._config, self._assignments), self._split)
        self._listed = (0, self._samples.items(0))

    @property
    def label_ids(self) -> list[int]:
        """The files' id for each class of a label map, from class 1 on."""
        return self._samples.label_ids

    def set_epoch(self, epoch: int) -> None:
        """Chooses the pairs and the augmentation of that epoch, counted from 0."""
        if as_whole(epoch, "epoch") < 0:
            raise InputError(f"epoch is {epoch}, and they are counted from 0")
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        return len(self._listed[1])

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> dict[str, Any]:
        pair = self._item(index)
        item: dict[str, Any] = {"id": self._samples.pair_id(pair)}
        for side, placed in zip(SIDES, self._samples.load(pair), strict=True):
            item |= {side + suffix: part for suffix, part in self._parts_of(placed).items()}
        return item

    def transform(self, index: int, ddf: Tensor) -> Transform:
        """A field for that item, [3, I, J, K] in voxels, as a Transform between the pair's files.

        It undoes the placing and any augmentation.
        """
        if not isinstance(ddf, Tensor) or ddf.dim() != 4 or len(ddf) != 3:
            found = list(ddf.shape) if isinstance(ddf, Tensor) else f"a {type(ddf).__name__}"
            raise InputError(f"ddf is {found}, where one field of [3, I, J, K] is expected")
        vectors = ddf.detach().float().cpu().permute(1, 2, 3, 0).numpy()
        if not np.isfinite(vectors).all():
            raise InputError("ddf has values that are NaN or infinite")
        volume = _image.to_volume(_image.Image(vectors, np.eye(4)), "ddf")
        native, moving, fixed = self._samples.transform(self._item(index), volume)
        return Transform(Chain(native, fixed, moving, fixed.axes))

    def files(self, index: int) -> dict[str, Any]:
        """That item's files, as the keywords of `voxwarp.score` and `voxwarp.register`."""
        files: dict[str, Any] = {"points_space": self._samples.points_space}
        for side, (channels, *parts) in zip(
            SIDES, self._samples.files(self._item(index)), strict=True
        ):
            files[side] = channels[0] if len(channels) == 1 else channels
            named = zip(("label", "mask", "points"), parts, strict=True)
            files |= {f"{side}_{name}": path for name, path in named if path is not None}
        return files

    def _item(self, index: int) -> _core.PairItem:
        epoch = int(self._epoch)
        if self._listed[0] != epoch:
            self._listed = (epoch, self._samples.items(epoch))
        position = as_whole(int(index) if isinstance(index, Tensor) else index, "index")
        if not -len(self) <= position < len(self):
            raise IndexError(f"there is no pair {position}: the split has {len(self)}")
        return self._listed[1][position]

    def _parts_of(self, placed: "_core.Placed") -> dict[str, Any]:
        samples = self._samples
        image, label, mask, seen = (
            None if one is None else torch.from_numpy(np.moveaxis(one.array, 3, 0).copy())
            for one in placed[0]
        )
        assert image is not None
        parts: dict[str, Any] = {"": image if seen is None else seen}
        if samples.changes_appearance:
            parts["_plain"] = image
        if samples.has_labels:
            ids = torch.zeros_like(image[:1]) if label is None else label
            parts["_label"] = ids.long() if samples.label_ids else ids
            parts["_has_label"] = label is not None
        if samples.has_masks:
            parts["_mask"] = torch.ones_like(image[:1]) if mask is None else mask
        if samples.most_points:
            parts["_points"] = torch.full((samples.most_points, 3), torch.nan)
            parts["_points"][: len(placed[1])] = torch.tensor(placed[1]).reshape(-1, 3)
        return parts
