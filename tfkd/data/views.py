"""Augmentation. A view of a face is always the same picture, so a guide's answer to it can be cached."""

import cv2
import numpy as np

VIEWS_VERSION = 1  # part of every guide cache's fingerprint
PLAIN, MIRROR, ALTERED_MIRROR = 0, 1, 3
_DEGREES, _ZOOM, _SHIFT = 8.0, 0.08, 5.0
_LIGHT = 0.2
_BLURRED_SHARE = 0.15


def apply_view(face: np.ndarray, index: int, view: int) -> np.ndarray:
    """View 0 is the face and view 1 its mirror. The rest are also turned, moved and lit anew; odd ones mirror."""
    if view % 2:
        face = cv2.flip(face, 1)
    if view <= MIRROR:
        return face
    turn, zoom, right, down, contrast, brightness, blur = np.random.default_rng([index, view]).uniform(-1, 1, 7)
    size = face.shape[:2]
    transform = cv2.getRotationMatrix2D(((size[1] - 1) / 2, (size[0] - 1) / 2), _DEGREES * turn, 1 + _ZOOM * zoom)
    transform[:, 2] += _SHIFT * right, _SHIFT * down
    face = cv2.warpAffine(face, transform, size, borderMode=cv2.BORDER_REPLICATE)
    if abs(blur) < _BLURRED_SHARE:
        face = cv2.GaussianBlur(face, (0, 0), 1.25 + 0.5 * blur / _BLURRED_SHARE)
    return relight(face, _LIGHT * contrast, _LIGHT * brightness)


def relight(face: np.ndarray, contrast: float, brightness: float) -> np.ndarray:
    """Changes contrast and brightness by the given shares; zeros change nothing."""
    return cv2.addWeighted(face, 1 + contrast, face, 0, 128 * (brightness - contrast))
