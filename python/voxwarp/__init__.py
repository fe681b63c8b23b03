"""Registration of 3D medical images, by optimisation or with trained networks.

Positions are LPS millimetres, and a transform takes fixed points to moving points. The operators
for PyTorch are in `voxwarp.torch`.
"""

from voxwarp import _core, _programs
from voxwarp._errors import InputError, RunError, VoxwarpWarning
from voxwarp._image import Image
from voxwarp._registration import Model, Result, register, score
from voxwarp._studies import Study, correct_motion, segment, template, warp
from voxwarp._training import Run, train
from voxwarp._transform import Transform

__all__ = [
    "Image",
    "InputError",
    "Model",
    "Result",
    "Run",
    "RunError",
    "Study",
    "Transform",
    "VoxwarpWarning",
    "correct_motion",
    "register",
    "score",
    "segment",
    "template",
    "train",
    "warp",
]
__version__: str = _core.version

_core.locate(_programs.PACKAGE, _programs.nvidia_folders())
