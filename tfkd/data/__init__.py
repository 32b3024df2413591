"""Training data: readers, splits and augmentation."""
