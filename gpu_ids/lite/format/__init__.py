"""The contents of a lite model, and its file and ONNX forms."""
