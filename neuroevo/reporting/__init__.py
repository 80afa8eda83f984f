"""TensorBoard, figures and tables."""
