"""Machines take turns to be trained, so that the others are still scored."""

import threading

TRAINING = threading.Lock()
