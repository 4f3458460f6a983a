from demur.shapes import Shape as Shape
