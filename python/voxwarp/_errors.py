class InputError(ValueError):
    """The input is wrong. The message names the cause and the way out."""

    __module__ = "voxwarp"


class RunError(RuntimeError):
    """The input was sound, but the work could not be finished."""

    __module__ = "voxwarp"


class VoxwarpWarning(UserWarning):
    """What the commands print as a warning, such as a doubtful result."""

    __module__ = "voxwarp"
