"""An encoder's file gives what the model itself gives under its own preprocessor."""

import numpy as np
import onnx
import pytest
from onnx import helper

from demur.errors import InvalidInput
from demur.pictures.encoder import Encoder
from demur.training.options import PictureOptions
from demur.training.pictures.cache import Encodings
from demur.training.pictures.encoders import load_encoder
from tests.drawn import plate, tiny_encoder

PICTURE = plate(True, 0).convert("RGB").point([*range(256), *range(255, -1, -1), *[90] * 256])
LAYERS = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
VISION = LAYERS | {"image_size": 64, "patch_size": 16}
TEXT = LAYERS | {"vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}


def load(path, **options):
    return load_encoder(PictureOptions(encoder=str(path), **options), path.parent / "cache")


def save_model(kind, folder):
    import torch
    import transformers

    torch.manual_seed(0)
    both = {"vision_config": VISION, "text_config": TEXT}
    config = transformers.AutoConfig.for_model(kind, **(VISION if "vit" in kind else both))
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(folder)
    return model


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["vit_mae", "clip", "siglip"])
def test_a_model_is_exported_with_its_own_mean_deviation_and_size(kind, tmp_path):
    import torch

    model, mean, deviation = save_model(kind, tmp_path / "model"), [0.2, 0.5, 0.7], [0.5, 0.1, 0.3]
    (tmp_path / "model" / "preprocessor_config.json").write_text(
        f'{{"image_processor_type": "ViTImageProcessor", "size": 64, "image_mean": {mean}, '
        f'"image_std": {deviation}}}'
    )
    found = load(tmp_path / "model")
    assert found.notices == ()
    values = ((np.asarray(PICTURE) / 255 - mean) / deviation).transpose(2, 0, 1)[None]
    with torch.no_grad():
        if kind == "vit_mae":
            model.config.mask_ratio = 0.0
            output = model(torch.tensor(values).float())
            tokens = output.last_hidden_state[0, 1:][output.ids_restore[0]]
        else:
            tokens = model.vision_model(torch.tensor(values).float()).last_hidden_state[0, -16:]
    patches = Encoder(found.onnx, 224).encode(PICTURE).patches
    np.testing.assert_allclose(patches, tokens.reshape(4, 4, -1), atol=1e-3)


@pytest.mark.slow
def test_a_bare_model_takes_another_size_and_one_that_lacks_weights_is_refused(tmp_path):
    save_model("vit", tmp_path / "model")
    found = load(tmp_path / "model", image_size=96)
    assert Encoder(found.onnx, 96).encode(PICTURE).patches.shape == (6, 6, 16)
    assert "no preprocessor_config.json" in found.notices[0]
    config = tmp_path / "model" / "config.json"
    config.write_text(config.read_text().replace('layers": 1', 'layers": 2'))
    with pytest.raises(InvalidInput, match="features would be random"):
        load(tmp_path / "model")


def test_weights_beside_an_onnx_file_are_taken_in(tmp_path):
    whole, path = tiny_encoder(tmp_path / "whole.onnx"), tmp_path / "split.onnx"
    onnx.save(onnx.load(whole), path, save_as_external_data=True, location="weights")
    assert path.stat().st_size < 1000
    found = load(path).onnx
    (tmp_path / "weights").unlink()
    ours, theirs = (
        Encoder(each, 64).encode(PICTURE).patches for each in (found, whole.read_bytes())
    )
    assert np.array_equal(ours, theirs)
    with pytest.raises(InvalidInput, match="weights"):
        load(path)


def test_an_encoder_of_random_features_is_refused(tmp_path):
    model = onnx.load(tiny_encoder(tmp_path / "tiny.onnx"))
    model.graph.node.append(helper.make_node("RandomNormalLike", ["map"], ["noise"]))
    model.graph.output[0].name = "noise"
    PICTURE.save(tmp_path / "a.png")
    with pytest.raises(InvalidInput, match="other features each time"):
        Encodings(model.SerializeToString(), 64, {}, tmp_path, gpu=False).add(tmp_path / "a.png")
