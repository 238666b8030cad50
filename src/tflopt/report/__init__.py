"""What tflopt tells its user."""
