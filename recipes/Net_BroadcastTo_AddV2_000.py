"""ADD broadcasts by itself, so the BroadcastTo goes too."""

from tflopt.recipes import Sketch

EXPECT = "ADD=1 CUSTOM(BroadcastTo)=0 CUSTOM(AddV2)=0"


def build(m: Sketch):
    small, large = m.input((4,)), m.input((2, 3, 4))
    (spread,) = m.custom("BroadcastTo", small, [2, 3, 4], results=[large])
    return m.custom("AddV2", spread, large)
