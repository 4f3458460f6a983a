"""The files that only a model of pictures has. Every descendant of one keeps them as they are."""

ENCODER, DESCRIBER, GALLERY = "encoder.onnx", "describer.safetensors", "gallery.json"
PICTURE_FILES = ENCODER, DESCRIBER, GALLERY
