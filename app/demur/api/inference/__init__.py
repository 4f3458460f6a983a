"""The Open Inference Protocol's REST form, with Triton's extension for binary tensors."""

PREFIX = "/v2"
MODEL_NAME = "demur"
MODEL_PATH = f"{PREFIX}/models/{MODEL_NAME}"


def is_inference(path: str) -> bool:
    return path == PREFIX or path.startswith(f"{PREFIX}/")
