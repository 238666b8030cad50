"""TensorFlow operators that a converter left as custom or Flex ones."""
